"""Groups words into regions in reading order, from the words, rules and pictures alone."""

from itertools import pairwise
from typing import Any

from msgspec.structs import replace
from PIL import Image

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import gutters, listings, markings, mixed, receipts, sideways, zones
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.line_breaks import mark_line_breaks
from pagestream_page.layout.lines import group_rows
from pagestream_page.layout.prose import Column
from pagestream_page.layout.regions import centred_in, lies_in, region_of, words_outside
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import aligned, checks, ruled, totals

# The layout model's time grows with the square of a table's cells, so it is given no longer table.
_LONG_TABLE_CELLS = 200
# A wider gap than this may part two cells.
_CELL_GAP_EMS = 0.7
# The model would take the few words between long tables for a table too.
_TABLE_PAGE_WORD_RATIO = 8


def _phrase_count(words: list[Word]) -> int:
    """Estimate how many cells the words could make, so that prose is not searched for tables."""
    return sum(
        word.line != before.line or word.box.left - before.box.right > _CELL_GAP_EMS * word.size
        for before, word in pairwise(words)
    ) + bool(words)


def _has_columns(words: list[Word], ruling: Ruling) -> bool:
    return zones.side_by_side([zone.box for zone in zones.find(words, ruling) if zone.is_prose])


def _from_the_top(regions: list[Region], paper: Rect) -> list[Region]:
    ends = {"page-header": 0, "page-footer": paper.height}
    return sorted(regions, key=lambda region: ends.get(region.kind, region.box.top))


def _regions(
    image: Image.Image,
    paper: Rect,
    words: list[Word],
    rules: list[Rect],
    pictures: list[Rect],
    page: Any,
) -> list[Region]:
    ruling = Ruling(rules)
    tables = ruled.find(words, ruling, pictures)
    words = words_outside(tables, words)
    is_till_roll = bool(words) and not page and receipts.is_till_roll(words, paper)
    if _phrase_count(words) >= _LONG_TABLE_CELLS and not is_till_roll:
        tables += aligned.find(words, ruling, _LONG_TABLE_CELLS)
    if sum(map(checks.cell_count, tables)) >= _LONG_TABLE_CELLS:
        page = None
    rules = [r for r in rules if not any(r in t.rules or centred_in(r, t.box) for t in tables)]
    pictures = [box for box in pictures if not any(lies_in(box, table.box) for table in tables)]
    known: list[Region] = tables + (
        [] if page or is_till_roll else listings.find(words_outside(tables, words))
    )
    turned = sideways.blocks(words_outside(known, words))
    words = words_outside(known + turned, words)
    known += map(sideways.as_one_line, turned)

    if is_till_roll or not words:
        rows = [region_of("text", row) for row in group_rows(words)]
        return _from_the_top([*known, *rows, *(Region(box, "picture") for box in pictures)], paper)
    ruling = Ruling(rules)
    words = gutters.with_true_lines(words, ruling)
    if not (page or pictures):
        column = Column(words, paper)
        known_words = sum(len(region.words) for region in known)
        is_tables = known_words > max(_LONG_TABLE_CELLS, _TABLE_PAGE_WORD_RATIO * len(words))
        if (is_tables and not _has_columns(words, ruling)) or column.is_whole_page(rules):
            return _from_the_top(column.regions(page_is_full=is_tables) + known, paper)
    return mixed.regions(image, paper, words, ruling, pictures, known, page)


def arrange(
    image: Image.Image,
    paper: Rect,
    words: list[Word],
    rules: list[Rect],
    pictures: list[Rect],
    page: Any = None,
) -> tuple[list[Region], Direction]:
    """Return the regions in reading order, and the direction by which they have been levelled.

    Each word is in exactly one region. `page` is PyMuPDF's, if one shows just these words.
    """
    direction = Direction.of(words)
    numbers = set(markings.line_numbers(words))
    margin = [replace(w, box=direction.level(w.box, paper)) for w in words if w in numbers]
    if margin:
        words, page = [word for word in words if word not in numbers], None
    if direction is not Direction.RIGHTWARD:
        words = [replace(word, box=direction.level(word.box, paper)) for word in words]
        rules = [direction.level(rule, paper) for rule in rules]
        pictures = [direction.level(picture, paper) for picture in pictures]
        image, paper, page = direction.level_image(image), direction.level(paper, paper), None
    regions = _regions(image, paper, words, rules, pictures, page)
    mark_line_breaks(regions)
    totals.check(regions)
    if margin:
        regions.append(region_of("line-numbers", margin))
    return regions, direction
