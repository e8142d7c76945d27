"""Lays out a form row by row, so that each value and check box stays beside its label.

The layout model takes a form's frames for a table, and then cuts its sentences into cells.
"""

from collections.abc import Iterator
from itertools import groupby
from statistics import fmean

from msgspec.structs import replace

from pagestream_page.decode.source import Field
from pagestream_page.geometry import Cell, Rect, Region, Word
from pagestream_page.layout import lists
from pagestream_page.layout.headings import Style
from pagestream_page.layout.lines import flatten, font_size, group_rows, group_runs, text_of
from pagestream_page.layout.passages import Passage, group_bands, is_check_box, passages_of
from pagestream_page.layout.regions import region_of
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import ruled

# A page with so many words for each field and check box is prose with a few blanks.
_MAX_WORDS_PER_FIELD = 60
# Two paragraphs of so many rows, side by side, are columns of prose.
_COLUMN_ROWS = 5
_HEADING_SIZE_RATIO = 1.15
_MAX_HEADING_ROWS = 2
# What is this much larger than the text is no running head.
_TITLE_SIZE_RATIO = 1.3
# On a page with more bold words than this, bold is no sign of a heading.
_BOLD_SHARE = 0.8
# Headers and footers lie within this share of the top or the bottom.
_MARGIN_SHARE = 0.08
# A table without rules has at least so many rows and columns.
_MIN_TABLE_SIDE = 3
# A field's frame lies this near to its box, and so does a table's to its outermost rules.
_FRAME_POINTS = 3


def _has_columns_of_prose(passages: list[Passage]) -> bool:
    long = [one.box for one in passages if len(one.rows) >= _COLUMN_ROWS and not one.field]
    return any(
        a.right < b.left and a.top < b.bottom and b.top < a.bottom for a in long for b in long
    )


def _ruled_tables(words: list[Word], rules: list[Rect], fields: list[Field]) -> Iterator[Region]:
    """Yield the ruled tables, without the headings and the notes that share their frames."""
    margin = _FRAME_POINTS
    frames = [
        Rect(b.left - margin, b.top - margin, b.right + margin, b.bottom + margin)
        for b, *_ in fields
    ]
    rules = [r for r in rules if not any(Rect.around([r, frame]) == frame for frame in frames)]
    for table in ruled.find(words, Ruling(rules), []):
        box = table.box
        walls = [
            r
            for r in table.rules
            if r.height > r.width and box.left + margin < r.left < box.right - margin
        ]
        if not walls:
            yield table
            continue
        _, top, _, bottom = Rect.around(walls)
        level = [r for r in table.rules if r.bottom > top - margin and r.top < bottom + margin]
        clipped = [
            r._replace(top=max(r.top, top), bottom=min(r.bottom, bottom))
            if r.height > r.width
            else r
            for r in level
        ]
        inside = [word for word in table.words if top < word.box.centre[1] < bottom]
        yield from ruled.find(inside, Ruling(clipped), []) if inside else []


def _is_row_of_cells(band: list[Passage]) -> bool:
    has_options = any(len(one.words) > 1 and any(map(is_check_box, one.words)) for one in band)
    has_captions = any(one.field and len(one.rows) > 1 for one in band)
    return len(band) >= _MIN_TABLE_SIDE and not (has_options or has_captions)


def _unruled_table(bands: list[list[Passage]]) -> Region | None:
    """Return the table that these rows are, if their passages stand in columns."""
    boxes = sorted(passage.box for band in bands for passage in band)
    runs = group_runs(boxes, lambda column, box: box.left < Rect.around(column).right)
    if len(bands) < _MIN_TABLE_SIDE or len(runs) != max(map(len, bands)):
        return None
    table = region_of("table", flatten(passage.words for band in bands for passage in band))
    table.rows = [
        [Cell(flatten(one.words for one in band if one.box in run)) for run in runs]
        for band in bands
    ]
    return table


def _is_heading(passage: Passage, body: Style) -> bool:
    words = passage.words
    is_larger = font_size(words) > _HEADING_SIZE_RATIO * body.size
    is_bolder = all(word.bold for word in words) and not body.bold and words[0].size >= body.size
    is_name = len(passage.rows) <= _MAX_HEADING_ROWS and text_of(words)[-1] not in ".:"
    is_plain = not (passage.field or passage.is_hemmed_in or any(map(is_check_box, words)))
    return (is_larger or is_bolder) and is_name and is_plain


def _regions_of(band: list[Passage], body: Style, paper: Rect) -> Iterator[Region]:
    box, margin = Rect.around(passage.box for passage in band), _MARGIN_SHARE * paper.height
    is_print = not any(one.field or any(map(is_check_box, one.words)) for one in band)
    is_title = font_size(band[0].words) > _TITLE_SIZE_RATIO * body.size
    if is_print and not is_title and (box.bottom < margin or box.top > paper.bottom - margin):
        kind = "page-header" if box.bottom < margin else "page-footer"
        yield from (region_of(kind, passage.words) for passage in band)
        return
    if len(band) == 1 and _is_heading(band[0], body):
        yield region_of("section-header", band[0].words)
        return

    def shares_a_row(run: list[Passage], passage: Passage) -> bool:
        is_next_option = is_check_box(run[0].words[0]) and lists.begins_item(passage.rows[0])
        words = flatten(one.words for one in (*run, passage))
        rows = group_rows(words)
        # The rows of a label would be mixed with what stands after it.
        return flatten(rows) == words and not is_next_option

    for run in group_runs(band, shares_a_row):
        region = region_of("text", flatten(passage.words for passage in run))
        region.keeps_lines = any(one.field and one.field.has_line_breaks for one in run)
        yield region


def is_form(words: list[Word], fields: list[Field], check_boxes: int) -> bool:
    """Return whether a page is mostly blanks to fill in, with their labels."""
    if len(words) >= _MAX_WORDS_PER_FIELD * (len(fields) + check_boxes):
        return False
    return not _has_columns_of_prose(passages_of(words, fields))


def regions(
    words: list[Word], fields: list[Field], rules: list[Rect], pictures: list[Rect], paper: Rect
) -> list[Region]:
    """Return the regions of a form, in reading order."""
    # What is typed into a form is no code, whatever its font.
    words = [replace(word, monospaced=False) for word in words]
    tables = list(_ruled_tables(words, rules, fields))
    in_tables = {word for table in tables for word in table.words}
    body = Style(font_size(words), fmean(word.bold for word in words) > _BOLD_SHARE)
    bands = group_bands(passages_of([word for word in words if word not in in_tables], fields))
    rows = [[region] for region in (*tables, *(Region(box, "picture") for box in pictures))]
    for has_cells, group in groupby(bands, _is_row_of_cells):
        run = list(group)
        table = _unruled_table(run) if has_cells else None
        rows += [[table]] if table else [list(_regions_of(band, body, paper)) for band in run]
    rows.sort(key=lambda row: min(region.box.top for region in row))
    return [region for row in rows for region in row]
