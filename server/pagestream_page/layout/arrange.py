"""Groups words into regions in reading order, from the words, rules and pictures alone."""

from typing import Any

from msgspec.structs import replace
from PIL import Image

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import gutters, listings, markings, mixed
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.line_breaks import mark_line_breaks
from pagestream_page.layout.lines import bounds, font_size, group_lines, group_rows, text_of
from pagestream_page.layout.prose import Column
from pagestream_page.layout.regions import centred_in, lies_in, region_of, words_outside
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import aligned, checks, ruled, totals

# A page that is this much longer than wide is a till roll, which is read row by row.
_TILL_ROLL_ASPECT = 2.5
# So is a shorter one that is narrower than any sheet, and has enough rows with figures in them.
_TILL_ROLL_EMS = 34
_TILL_ROLL_MARGIN_RATIO = 1.4
_SPECK_LETTERS = 3
_TILL_ROLL_ROWS = 12
_FIGURE_ROWS_SHARE = 0.4
# A receipt has this share of rows in one piece, such as its address. A cutting of a table has not.
_PLAIN_ROWS_SHARE = 0.2
# With wide margins it takes more, since a narrow table on a sheet has a title and notes.
_PLAIN_ROWS_ON_GLASS_SHARE = 0.35
# The layout model's time grows with the square of a table's cells, so it is given no longer table.
_LONG_TABLE_CELLS = 200
# The model would take the few words between long tables for a table too.
_TABLE_PAGE_WORD_RATIO = 8


def _is_till_roll(words: list[Word], paper: Rect) -> bool:
    if paper.height > _TILL_ROLL_ASPECT * paper.width:
        return True
    # A receipt may lie on a scanner's glass, with specks around it.
    box = bounds([word for word in words if len(word.text) > _SPECK_LETTERS] or words)
    if box.width > min(_TILL_ROLL_EMS * font_size(words), box.height):
        return False
    rows = group_rows(words)
    with_figures = sum(any(map(str.isdigit, text_of(row))) for row in rows)
    plain = sum(len(group_lines(row)) == 1 for row in rows)
    min_plain = (
        _PLAIN_ROWS_SHARE
        if paper.width < _TILL_ROLL_MARGIN_RATIO * box.width
        else _PLAIN_ROWS_ON_GLASS_SHARE
    )
    return (
        len(rows) >= _TILL_ROLL_ROWS
        and with_figures >= _FIGURE_ROWS_SHARE * len(rows)
        and plain >= min_plain * len(rows)
    )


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
    is_till_roll = bool(words) and not page and _is_till_roll(words, paper)
    if len(words) >= _LONG_TABLE_CELLS and not is_till_roll:
        tables += aligned.find(words, ruling, _LONG_TABLE_CELLS)
    if sum(map(checks.cell_count, tables)) >= _LONG_TABLE_CELLS:
        page = None
    rules = [r for r in rules if not any(r in t.rules or centred_in(r, t.box) for t in tables)]
    pictures = [box for box in pictures if not any(lies_in(box, table.box) for table in tables)]
    known = tables + ([] if page or is_till_roll else listings.find(words_outside(tables, words)))
    words = words_outside(known, words)

    if is_till_roll or not words:
        rows = [region_of("text", row) for row in group_rows(words)]
        return _from_the_top([*known, *rows, *(Region(box, "picture") for box in pictures)], paper)
    ruling = Ruling(rules)
    words = gutters.with_true_lines(words, ruling)
    if not (page or pictures):
        column = Column(words, paper)
        known_words = sum(len(region.words) for region in known)
        is_tables = known_words > max(_LONG_TABLE_CELLS, _TABLE_PAGE_WORD_RATIO * len(words))
        if is_tables or column.is_whole_page(rules):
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
    for region in regions:
        totals.check(region)
    if margin:
        regions.append(region_of("line-numbers", margin))
    return regions, direction
