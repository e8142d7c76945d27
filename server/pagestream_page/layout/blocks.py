"""Writes a page's regions out as blocks, and their words as lines."""

import re
import statistics
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain

from pagestream.v1 import document_pb2 as pb
from pagestream_page import hyphens
from pagestream_page.doubts import least_sure
from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout import grid
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.lines import flatten, font_size, group_rows, paragraph_text, text_of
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
_SECTION_NUMBER = re.compile(r"(\d{1,3}|[A-Z](?=\.\d))((?:\.\d{1,3})*)\.? ")
# A chapter's heading is much larger than the text, and a section's a little.
_CHAPTER_SIZE_RATIO = 1.7
_SECTION_SIZE_RATIO = 1.15
_DEEPEST_LEVEL = 6
# A recogniser gives most of its right words about 0.95.
_DOUBTFUL_CONFIDENCE = 0.85
# One word without confidence must not bring its block's down to nothing.
_MIN_CONFIDENCE = 0.01
# On a page that is nearly all monospaced, that is no sign of code.
_TYPEWRITTEN_SHARE = 0.9
# The layout model takes some small tables for formulas, but a formula has few whole words.
_WHOLE_WORD_LETTERS = 4
_MAX_FORMULA_WORDS = 2


def _heading_level(region: Region, text: str, body_size: float) -> int:
    """Judge a level from this page alone, so that it is the same whichever pages are read."""
    if number := _SECTION_NUMBER.match(text):
        return min(2 + number[2].count("."), _DEEPEST_LEVEL)
    size = max(word.size for word in region.words)
    if region.kind == "title" or size >= _CHAPTER_SIZE_RATIO * body_size:
        return 1
    return 2 if size > _SECTION_SIZE_RATIO * body_size else 3


def _table(rows: list[list[grid.Cell]], vocabulary: Container[str]) -> pb.Block:
    block = pb.Block(label="table")
    for cells in rows:
        row = block.rows.add()
        for cell in cells:
            text = paragraph_text(cell.words, vocabulary)
            row.cells.add(text=text, row_span=cell.row_span, column_span=cell.column_span)
    block.text = "\n".join("\t".join(cell.text for cell in row.cells) for row in block.rows)
    return block


def _is_garbled_formula(words: list[Word]) -> bool:
    """Return whether a formula is more than the one plain line that a recogniser can read."""
    confidences = [word.confidence for word in words if not word.is_exact]
    whole_words = sum(w.text.isalpha() and len(w.text) >= _WHOLE_WORD_LETTERS for w in words)
    if not confidences or whole_words > _MAX_FORMULA_WORDS:
        return False
    return min(confidences) < _DOUBTFUL_CONFIDENCE or len(group_rows(words)) > 1


def _block(
    region: Region, vocabulary: Container[str], body_size: float, is_typewritten: bool
) -> pb.Block:
    label = _LABELS.get(region.kind, "text")
    if region.kind == "formula" and _is_garbled_formula(region.words):
        return pb.Block(label="formula")
    # A recogniser's monospaced lines may be a typewriter's, and `listings` has looked at them.
    is_monospaced = all(word.monospaced and word.is_exact for word in region.words)
    if label == "code" or (label == "text" and is_monospaced and not is_typewritten):
        return pb.Block(label="code", text=listing_text(region.words))
    if region.kind in ("picture", "formula"):
        return pb.Block(label=label, text="\n".join(map(text_of, group_rows(region.words))))
    text = paragraph_text(region.words, vocabulary)
    if label in ("header", "footer") and _PAGE_NUMBER.fullmatch(text):
        label = "page_number"
    level = _heading_level(region, text, body_size) if label == "title" else 0
    return pb.Block(label=label, text=text, level=level)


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
) -> pb.Page:
    """Build a page with only blocks and lines. Their boxes are turned clockwise by `turn`.

    The regions have been levelled by `direction`. `nearby_words` show how broken words are spelt.
    """

    def place(box: Rect) -> pb.Box:
        left, top, right, bottom = on_page(direction.as_printed(box, paper), paper, turn)
        return pb.Box(left=left, top=top, right=right, bottom=bottom)

    words = flatten(region.words for region in regions)
    vocabulary = hyphens.vocabulary(text_of(words)).union(nearby_words)
    body_size = font_size(words) if words else 0
    is_typewritten = sum(word.monospaced for word in words) > _TYPEWRITTEN_SHARE * len(words)
    page = pb.Page()
    for index, region in enumerate(regions):
        if region.kind == "table":
            cells = grid.cells(region)
            block = _table(cells, vocabulary)
            rows = [row for cell in chain(*cells) for row in group_rows(cell.words)]
        else:
            block = _block(region, vocabulary, body_size, is_typewritten)
            rows = group_rows(region.words) if block.text else []
        block.box.CopyFrom(place(region.box))
        lines = list(_lines(rows, block.text, place))
        if confidence and lines:
            _add_confidence(block, [word for line in lines for word in line.words])
        page.blocks.append(block)
        page.lines.extend(pb.Line(block=index, words=line.words) for line in lines)
    return page
