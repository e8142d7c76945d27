"""Writes a document as hOCR 1.2, in XHTML that an HTML parser reads alike."""

import asyncio
import html
import re
from collections.abc import AsyncIterator
from importlib.metadata import version
from urllib.parse import quote
from xml.etree.ElementTree import Element

from pagestream.labels import FIGURES
from pagestream_server.document.export.positioned import Block, Line, Page, Pixels, positioned_pages
from pagestream_server.document.export.source import Document
from pagestream_server.document.export.xml_text import allowed, child, serialized

_OPENING = """\
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
 <head>
  <meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
  <title>{title}</title>
  <meta name="ocr-system" content="pagestream {version}"/>
  <meta name="ocr-capabilities" content="{capabilities}"/>
 </head>
 <body>
"""
_CLOSING = b" </body>\n</html>\n"
_CAPABILITIES = (
    "ocr_page ocr_carea ocr_table ocr_photo ocr_par ocr_line ocrx_word ocrp_wconf ocrp_dir"
)
# These would end a property's value, and a file's name could then add properties of its own.
_DELIMITERS = re.compile(r'[";\\]')
# About this share of a line's height lies below its baseline.
_DESCENT = 0.2


def _bbox(box: Pixels) -> str:
    return f"bbox {box.left} {box.top} {box.right} {box.bottom}"


def _quoted(text: str) -> str:
    return '"' + _DELIMITERS.sub(lambda found: quote(found[0]), text) + '"'


def _direction(line: Line, page: Page) -> str:
    """Say how a line lies, since its box alone would make it level."""
    if page.text_angle:
        return f"textangle {page.text_angle}"
    (left, left_y), (right, right_y) = line.lower_edge
    slope = (right_y - left_y) / max(right - left, 1)
    offset = left_y - _DESCENT * line.height - line.box.bottom
    return f"baseline {round(slope, 3) + 0.0:g} {round(offset)}"


def _add_block(parent: Element, block: Block, page: Page, name: str) -> None:
    kind = "ocr_table" if block.label == "table" else "ocr_carea"
    if block.label in FIGURES and not block.lines:
        kind = "ocr_photo"
    area = child(parent, "div", {"class": kind, "id": f"block_{name}", "title": _bbox(block.box)})
    if not block.lines:
        return
    direction = "rtl" if block.runs_backward else None
    paragraph = child(area, "p", {"class": "ocr_par", "title": _bbox(block.box), "dir": direction})
    for line in block.lines:
        title = f"{_bbox(line.box)}; {_direction(line, page)}"
        element = child(paragraph, "span", {"class": "ocr_line", "title": title})
        for word in line.words:
            place = word.box and f"{_bbox(word.box)}; x_wconf {round(100 * word.confidence)}"
            child(element, "span", {"class": "ocrx_word", "title": place}).text = word.text


def _page(page: Page) -> bytes:
    properties = [_bbox(Pixels(0, 0, page.width, page.height)), f"ppageno {page.position - 1}"]
    if page.dpi:
        properties.append(f"scan_res {page.dpi} {page.dpi}")
    if page.file_name:
        properties.append(f"image {_quoted(page.file_name)}")
    if page.doubt:
        properties.append(f"x_flagged {_quoted(page.doubt)}")
    title = "; ".join(properties)
    element = Element("div", {"class": "ocr_page", "id": f"page_{page.position}", "title": title})
    for number, block in enumerate(page.blocks, 1):
        _add_block(element, block, page, f"{page.position}_{number}")
    return serialized(element, level=2, as_html=True)


async def write(document: Document) -> AsyncIterator[bytes]:
    """Yield the hOCR file, a page at a time."""
    title = html.escape(allowed(document.session))
    yield _OPENING.format(
        title=title, version=version("pagestream"), capabilities=_CAPABILITIES
    ).encode()
    async for page in positioned_pages(document):
        yield await asyncio.to_thread(_page, page)
    yield _CLOSING
