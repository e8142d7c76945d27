"""Fills in a page's result from the model's text."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1 import document_pb2 as pb
from pagestream_engine import loops
from pagestream_engine.protocol import Grammar, PageText
from pagestream_page.geometry import Rect
from pagestream_page.layout.regions import share_a_column
from pagestream_page.results import GlyphStatistics, Reading, Rendered, rect_of
from pagestream_server.document import plausibility
from pagestream_server.document.blocks import Parsed, Parser
from pagestream_server.document.confidence import Confidence
from pagestream_server.document.export import markdown
from pagestream_server.document.parse.doctags import DocTagsParser
from pagestream_server.document.parse.markdown import MarkdownParser
from pagestream_server.document.parse.regions import RegionParser
from pagestream_server.document.parse.unlimited_ocr import V1Parser, V2Parser
from pagestream_server.document.status import fail

log = logging.getLogger(__name__)

PARSERS: dict[Grammar, type[Parser]] = {
    "unlimited-ocr-2": V2Parser,
    "unlimited-ocr": V1Parser,
    "doctags": DocTagsParser,
    "regions": RegionParser,
    "markdown": MarkdownParser,
}


@contextmanager
def _failing_alone(page: pb.Page) -> Iterator[None]:
    """Fail a page whose text raises an error, since reading it again would raise it for ever."""
    try:
        yield
    except Exception:
        log.exception("the text of page %d could not be made into a result", page.number)
        del page.blocks[:], page.lines[:]
        page.markdown = ""
        fail(page, "unreadable", "its text raised an error in the server, whose log has the cause")


def _parse(read: PageText, grammar: Grammar) -> list[Parsed]:
    text = read.text[: loops.onset(read.text)] if read.looped else read.text
    return PARSERS[grammar].parse(text, cut_off=read.truncated or read.looped)


def _set_blocks(page: pb.Page, blocks: Iterable[pb.Block]) -> None:
    page.blocks.extend(blocks)
    for block in page.blocks:
        block.page = page.number
    page.markdown = markdown.render(page.blocks)


def fill(page: pb.Page, read: PageText, grammar: Grammar, confidence: bool = True) -> None:
    """Set a page's raw text, blocks, Markdown and status from what the model wrote."""
    with _failing_alone(page):
        _fill(page, read, grammar, confidence)


def _fill(page: pb.Page, read: PageText, grammar: Grammar, confidence: bool) -> None:
    page.raw, page.kv_tokens = read.text, read.kv_tokens
    parsed = _parse(read, grammar)
    if confidence and read.logprobs:
        marker = Confidence(read.logprobs)
        for one in parsed:
            marker.mark(one)
    _set_blocks(page, [one.block for one in parsed])
    if read.error:
        fail(page, "engine", read.error)
    elif read.looped:
        page.status, page.reason = pb.PAGE_STATUS_LOOPED, "loop"
        page.detail = "the model began to repeat itself, so the rest of the page was not read"
    elif read.surplus:
        page.status, page.reason = pb.PAGE_STATUS_LOOPED, "surplus"
        page.detail = "the model wrote more pages than it was given; their text is on this one"
    elif read.truncated:
        page.status, page.reason = pb.PAGE_STATUS_TRUNCATED, "cap"
        page.detail = read.cut_off_by or "the text was cut off at the limit of tokens for a page"
    elif not any(block.text.strip() or block.label in FIGURES for block in page.blocks):
        fail(page, "empty", "the page is not blank, but the model wrote nothing")
    elif any(block.label == "table" and not (block.rows or block.text) for block in page.blocks):
        page.status, page.reason = pb.PAGE_STATUS_TRUNCATED, "empty_table"
        page.detail = "the model found a table, but wrote none of its cells"
    else:
        page.status = pb.PAGE_STATUS_OK


def fill_from_parts(
    page: pb.Page, reads: list[PageText], edges: Sequence[float], grammar: Grammar, confidence: bool
) -> None:
    """Fill in a strip from the readings of its parts, which lie between `edges` from 0 to 1.

    It takes the status of the first part that is flagged.
    """
    parts = [pb.Page() for _ in reads]
    for part, read, (top, bottom) in zip(parts, reads, pairwise(edges), strict=True):
        fill(part, read, grammar, confidence)
        for box in (block.box for block in part.blocks if block.HasField("box")):
            box.top, box.bottom = (
                round(top + y * (bottom - top), 4) for y in (box.top, box.bottom)
            )
        for block in (block for block in part.blocks if block.label in MARGINS):
            block.label = "text"
    page.raw, page.kv_tokens = "".join(p.raw for p in parts), max(p.kv_tokens for p in parts)
    _set_blocks(page, [block for part in parts for block in part.blocks])
    worst = next((part for part in parts if part.status != pb.PAGE_STATUS_OK), parts[0])
    page.status, page.reason, page.detail = worst.status, worst.reason, worst.detail
    if worst.status == pb.PAGE_STATUS_FAILED and page.blocks and worst.reason == "empty":
        page.status, page.detail = (
            pb.PAGE_STATUS_TRUNCATED,
            "the model wrote nothing for a part of it",
        )


def check(page: pb.Page, glyphs: GlyphStatistics, retry: PageText | None = None) -> None:
    """Flag a whole reading that is unlikely to be true. `retry` is given if it was one."""
    # Print that is the wrong way round is also print that a recogniser cannot read.
    is_explained = page.status == pb.PAGE_STATUS_SUSPECT and glyphs.is_misplaced
    if page.status == pb.PAGE_STATUS_OK or is_explained:
        doubt = plausibility.against_print(page.blocks, glyphs)
        if retry and not doubt:
            doubt = plausibility.against_retry(page.blocks, retry.logprobs)
        if doubt:
            page.status, (page.reason, page.detail) = pb.PAGE_STATUS_SUSPECT, doubt


def _set_content(page: pb.Page, content: pb.Page) -> None:
    page.status = pb.PAGE_STATUS_OK
    with _failing_alone(page):
        page.lines.extend(content.lines)
        _set_blocks(page, content.blocks)
    if any(block.label == "formula" and not block.text for block in page.blocks):
        page.reason = "formula"
        page.detail = "it has formulas, which are kept as pictures and not transcribed"


def _mark_unread(page: pb.Page, places: Iterable[Rect]) -> None:
    """Add an empty block for each place, after the last one above it, for a person to fill in."""
    for place in places:
        boxes = enumerate(rect_of(block.box) for block in page.blocks)
        above = [i for i, box in boxes if box.top <= place.centre[1] and share_a_column(box, place)]
        index = max(above, default=-1) + 1
        left, top, right, bottom = (round(min(max(edge, 0), 1), 4) for edge in place)
        box = pb.Box(left=left, top=top, right=right, bottom=bottom)
        page.blocks.insert(index, pb.Block(label="unread", box=box, page=page.number))
        for line in page.lines:
            line.block += 1 if line.block >= index else 0


def describe(page: pb.Page, rendered: Rendered) -> None:
    """Set what is known of a page once it is rendered, with a status if it needs no reading."""
    page.width, page.height, page.dpi = rendered.width, rendered.height, rendered.dpi
    rendered.placement.store(page)
    page.born_digital = rendered.born_digital
    page.barcodes[:], page.beside_barcodes = rendered.barcodes, rendered.beside_barcodes
    if rendered.content is not None:
        page.source, page.raw = pb.PAGE_SOURCE_TEXT_LAYER, rendered.content.raw
        _set_content(page, rendered.content)
        if rendered.missing_language:
            page.status = pb.PAGE_STATUS_SUSPECT
            page.reason, page.detail = plausibility.of_language(rendered.missing_language)
        elif rendered.unread:
            page.status = pb.PAGE_STATUS_SUSPECT
            page.reason, page.detail = plausibility.of_unread(len(rendered.unread))
            _mark_unread(page, rendered.unread)
    elif rendered.blank:
        page.status = pb.PAGE_STATUS_BLANK
    elif rendered.black:
        fail(page, "black", "the page is black; check the scanner's lamp and cover")


def fill_from_reading(page: pb.Page, reading: Reading) -> None:
    """Fill in a page from what the recognisers read, and set its status."""
    recognition = reading.recognition
    assert recognition is not None
    assert reading.content is not None
    page.raw, page.language = recognition.text, "+".join(recognition.languages)
    _set_content(page, reading.content)
    if page.status == pb.PAGE_STATUS_FAILED:
        return
    unread = plausibility.unread_print(page, recognition)
    if doubt := plausibility.against_recognition(page, recognition, unread):
        page.status, (page.reason, page.detail) = pb.PAGE_STATUS_SUSPECT, doubt
    elif not page.blocks:
        fail(page, "empty", "the page is not blank, but no print was found on it")
    if page.reason == "unread":
        _mark_unread(page, unread)
    # Letters may hang in some type, and upside down they would not have been read surely.
    check(page, replace(reading.rendered.glyphs, hangs=False))
