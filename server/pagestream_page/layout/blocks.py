"""Writes a page's regions out as blocks, and their words as lines."""

import re
import statistics
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain

from pagestream.v1 import document_pb2 as pb
from pagestream_page import hyphens
from pagestream_page.doubts import least_sure
from pagestream_page.geometry import Cell, Line, Rect, Region
from pagestream_page.layout import formulas, headings, lists
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.lines import flatten, group_rows, paragraph_text, text_of
from pagestream_page.layout.listings import listing_text

_LABELS = {
    "title": "title",
    "section-header": "title",
    "list-item": "list",
    "page-header": "header",
    "page-footer": "footer",
    "footnote": "page_footnote",
    "caption": "image_caption",
    "picture": "image",
    "code": "code",
}
_PAGE_NUMBER = re.compile(
    r"(page )?[-\u2013 ]*(\d{1,5}|[ivxlc]{1,7})[-\u2013 ]*((of|/) ?\d+)?", re.IGNORECASE
)
# A recogniser gives most of its right words about 0.95.
_DOUBTFUL_CONFIDENCE = 0.85
# One word without confidence must not bring its block's down to nothing.
_MIN_CONFIDENCE = 0.01
# On a page that is nearly all monospaced, that is no sign of code.
_TYPEWRITTEN_SHARE = 0.9


def _table(rows: list[list[Cell]], vocabulary: Container[str]) -> pb.Block:
    block = pb.Block(label="table")
    for cells in rows:
        row = block.rows.add()
        for cell in cells:
            text = paragraph_text(cell.words, vocabulary)
            row.cells.add(text=text, row_span=cell.row_span, column_span=cell.column_span)
    block.text = "\n".join("\t".join(cell.text for cell in row.cells) for row in block.rows)
    return block


def _block(region: Region, vocabulary: Container[str], is_typewritten: bool) -> pb.Block:
    if region.kind == "formula":
        return formulas.block_of(region.words)
    if region.kind == "line-numbers":
        return pb.Block(label="line_numbers")
    label = _LABELS.get(region.kind, "text")
    # A recogniser's monospaced lines may be a typewriter's, and `listings` has looked at them.
    is_monospaced = all(word.monospaced and word.is_exact for word in region.words)
    if label == "code" or (label == "text" and is_monospaced and not is_typewritten):
        return pb.Block(label="code", text=listing_text(region.words))
    if region.kind == "picture" or region.keeps_lines:
        return pb.Block(label=label, text="\n".join(map(text_of, group_rows(region.words))))
    text = paragraph_text(region.words, vocabulary)
    if label in ("header", "footer") and _PAGE_NUMBER.fullmatch(text):
        label = "page_number"
    return pb.Block(label=label, text=text)


def _lines(rows: list[Line], text: str, place: Callable[[Rect], pb.Box]) -> Iterator[pb.Line]:
    """Convert a block's rows, and give each word its offset in the block's text."""
    end = 0
    for row in rows:
        line = pb.Line()
        for word in row:
            stem = word.text.rstrip("-\N{SOFT HYPHEN}") or word.text
            offset = max(text.find(stem, end), end)
            end = offset + len(stem)
            confidence = round(word.confidence, 4)
            line.words.add(
                text=word.text, offset=offset, confidence=confidence, box=place(word.box)
            )
        yield line


def _add_confidence(block: pb.Block, words: list[pb.Word]) -> None:
    confidences = [max(word.confidence, _MIN_CONFIDENCE) for word in words]
    block.confidence = round(statistics.geometric_mean(confidences), 6)
    block.doubtful.extend(least_sure(words, _DOUBTFUL_CONFIDENCE))


def on_page(box: Rect, paper: Rect, turn: int) -> Rect:
    """Return a box of the paper from 0 to 1, once that is turned by `turn` degrees clockwise."""
    edges = zip(box, (paper.width, paper.height) * 2, strict=True)
    left, top, right, bottom = (min(max(edge / side, 0), 1) for edge, side in edges)
    for _ in range(turn // 90):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return Rect(round(left, 4), round(top, 4), round(right, 4), round(bottom, 4))


def write(
    regions: list[Region],
    paper: Rect,
    direction: Direction,
    turn: int = 0,
    confidence: bool = False,
    nearby_words: Iterable[str] = (),
    sample: headings.Sample | None = None,
) -> pb.Page:
    """Build a page with only blocks and lines. Their boxes are turned clockwise by `turn`.

    The regions have been levelled by `direction`. `nearby_words` show how broken words are spelt,
    and a `sample` of the document shows the styles of its headings.
    """

    def place(box: Rect) -> pb.Box:
        left, top, right, bottom = on_page(direction.as_printed(box, paper), paper, turn)
        return pb.Box(left=left, top=top, right=right, bottom=bottom)

    words = flatten(region.words for region in regions)
    vocabulary = hyphens.vocabulary(text_of(words)).union(nearby_words)
    regions = lists.with_items_apart(regions)
    is_typewritten = sum(word.monospaced for word in words) > _TYPEWRITTEN_SHARE * len(words)
    page = pb.Page()
    for index, region in enumerate(regions):
        if region.kind == "table":
            block = _table(region.rows, vocabulary)
            rows = [row for cell in chain(*region.rows) for row in group_rows(cell.words)]
        else:
            block = _block(region, vocabulary, is_typewritten)
            rows = group_rows(region.words)
        block.box.CopyFrom(place(region.box))
        lines = list(_lines(rows, block.text, place))
        if confidence and lines and block.text:
            _add_confidence(block, [word for line in lines for word in line.words])
        page.blocks.append(block)
        page.lines.extend(pb.Line(block=index, words=line.words) for line in lines)
    written = list(zip(page.blocks, regions, strict=True))
    lists.set_levels(written)
    headings.set_levels(written, paper, sample)
    return page
