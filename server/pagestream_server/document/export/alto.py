"""Writes a document as ALTO 4.2, with all its pages in one file."""

import asyncio
from collections.abc import AsyncIterator
from importlib.metadata import version
from xml.etree.ElementTree import Element

from pagestream.labels import FIGURES
from pagestream_server.document.export.positioned import Block, Line, Page, Pixels, positioned_pages
from pagestream_server.document.export.source import Document
from pagestream_server.document.export.xml_text import child, serialized

# The structure tags, by the labels of the blocks that refer to them.
_TAGS = {
    "title": "heading",
    "list": "list item",
    "header": "header",
    "footer": "footer",
    "page_number": "page number",
    "page_footnote": "footnote",
    "image_caption": "caption",
}
_OPENING = """\
<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#" SCHEMAVERSION="4.2"
      xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
      xsi:schemaLocation="http://www.loc.gov/standards/alto/ns-v4# \
http://www.loc.gov/standards/alto/v4/alto-4-2.xsd">
"""
_CLOSING = b" </Layout>\n</alto>\n"


def _place(box: Pixels) -> dict[str, object]:
    width, height = box.right - box.left, box.bottom - box.top
    return {"HPOS": box.left, "VPOS": box.top, "WIDTH": width, "HEIGHT": height}


def _opening(file_name: str) -> bytes:
    description = Element("Description")
    child(description, "MeasurementUnit", {}).text = "pixel"
    if file_name:
        child(child(description, "sourceImageInformation", {}), "fileName", {}).text = file_name
    software = child(child(description, "Processing", {"ID": "ocr"}), "processingSoftware", {})
    child(software, "softwareName", {}).text = "Pagestream"
    child(software, "softwareVersion", {}).text = version("pagestream")
    tags = Element("Tags")
    for label, name in _TAGS.items():
        child(tags, "StructureTag", {"ID": f"tag_{label}", "LABEL": name})
    return _OPENING.encode() + serialized(description, 1) + serialized(tags, 1) + b" <Layout>\n"


def _add_line(parent: Element, line: Line) -> None:
    element = child(parent, "TextLine", _place(line.box))
    for index, word in enumerate(line.words):
        if index:
            child(element, "SP", {})
        place = {**_place(word.box), "WC": round(word.confidence, 2)} if word.box else {}
        text = word.text[:-1] if word.half == 1 else word.text
        string = child(element, "String", {"CONTENT": text, **place})
        if word.half:
            string.attrib |= {"SUBS_TYPE": f"HypPart{word.half}", "SUBS_CONTENT": word.whole}
        if word.half == 1:
            child(element, "HYP", {"CONTENT": word.text[-1]})


def _add_block(parent: Element, block: Block, name: str, text_angle: int) -> None:
    place = _place(block.box)
    if block.label in FIGURES and not block.lines:
        child(parent, "Illustration", {"ID": name, **place, "TYPE": block.label})
        return
    if block.label == "table":
        parent = child(parent, "ComposedBlock", {"ID": f"{name}_table", **place, "TYPE": "table"})
    tag = f"tag_{block.label}" if block.label in _TAGS else None
    attributes = {"ID": name, **place, "TAGREFS": tag, "ROTATION": text_angle or None}
    element = child(parent, "TextBlock", attributes)
    for line in block.lines:
        _add_line(element, line)


def _page(page: Page) -> bytes:
    number, size = str(page.position), {"WIDTH": str(page.width), "HEIGHT": str(page.height)}
    element = Element("Page", {"ID": f"page_{number}", "PHYSICAL_IMG_NR": number, **size})
    if page.is_blank:
        element.set("PAGECLASS", "blank")
    if page.doubt:
        element.set("QUALITY_DETAIL", page.doubt)
    space = child(element, "PrintSpace", _place(Pixels(0, 0, page.width, page.height)))
    for index, block in enumerate(page.blocks, 1):
        _add_block(space, block, f"block_{number}_{index}", page.text_angle)
    return serialized(element, level=2)


async def write(document: Document) -> AsyncIterator[bytes]:
    """Yield the ALTO file, a page at a time. It names the file that its first page came from."""
    pages = positioned_pages(document)
    page = await anext(pages, None)
    yield _opening(page.file_name if page else "")
    while page:
        yield await asyncio.to_thread(_page, page)
        page = await anext(pages, None)
    yield _CLOSING
