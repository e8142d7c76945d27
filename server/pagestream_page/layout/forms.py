"""Lays out a form row by row, so that each value and check box stays beside its label.

The layout model takes a form's frames for a table, and then cuts its sentences into cells.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean

from pagestream_page.decode.source import Field
from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout import grid, lists, markers
from pagestream_page.layout.headings import Style
from pagestream_page.layout.lines import bounds, flatten, font_size, group_rows, group_runs, text_of
from pagestream_page.layout.markers import CHECK_BOXES
from pagestream_page.layout.regions import region_of, share_a_column

# A page with more words than this for each field and check box is prose with a few blanks.
_MAX_WORDS_PER_FIELD = 60
# A wider gap parts two phrases of a row, unless it follows a marker.
_PHRASE_GAP_EMS = 1.2
_MARKER_GAP_EMS = 3
# The rows of a paragraph are closer than this, and so are their left edges.
_LINE_GAP_EMS = 0.7
_ALIGNED_EMS = 0.6
# A caption is this near to the field under it.
_CAPTION_GAP_EMS = 1.2
# A row with fewer words is a label, which does not run on into a capital.
_WRAPPED_WORDS = 4
# Two paragraphs of so many such rows, side by side, are columns of prose.
_COLUMN_ROWS = 5
_HEADING_SIZE_RATIO = 1.15
_MAX_HEADING_ROWS = 2
# On a page with more bold words than this, bold is no sign of a heading.
_BOLD_SHARE = 0.8
# Headers and footers lie within this share of the top or the bottom.
_MARGIN_SHARE = 0.06
# A table without rules has at least so many rows and columns.
_MIN_TABLE_SIDE = 3
# A field's frame lies this near to its box, and so does a table's to its outermost rules.
_FRAME_POINTS = 3


@dataclass(eq=False)
class _Passage:
    """Holds a label, a value or a paragraph: one phrase, and those that it runs on in."""

    rows: list[Line]
    # The field whose value it is, or ends with.
    field: Field | None = None
    # How far right its last row could have gone, and whether anything stands there.
    limit: float = 0
    is_hemmed_in: bool = False

    @property
    def words(self) -> list[Word]:
        return flatten(self.rows)

    @property
    def box(self) -> Rect:
        return bounds(self.words)


def _is_check_box(word: Word) -> bool:
    return word.text in CHECK_BOXES


def _continues_phrase(phrase: Line, word: Word) -> bool:
    last = phrase[-1]
    gap = (word.box.left - last.box.right) / word.size
    if _is_check_box(last) and _is_check_box(word):
        return False
    is_marker = len(phrase) == 1 and markers.parse(last.text)
    # A check box has been put into the line of its label.
    is_labelled = last.line == word.line and (_is_check_box(word) or _is_check_box(last))
    return gap < (_MARKER_GAP_EMS if is_marker or is_labelled else _PHRASE_GAP_EMS)


def _runs_on(above: _Passage, below: _Passage) -> bool:
    last, row = above.rows[-1], below.rows[0]
    first, size = row[0], row[0].size
    starts = above.rows[0][:2] if lists.begins_item(above.rows[0]) else above.rows[0][:1]
    is_aligned = any(abs(word.box.left - first.box.left) < _ALIGNED_EMS * size for word in starts)
    is_prose = len(last) >= _WRAPPED_WORDS
    gap = first.box.top - bounds(last).bottom
    if not (-size / 2 < gap < _LINE_GAP_EMS * size and share_a_column(bounds(last), first.box)):
        return False
    if (
        _is_check_box(first)
        or _is_check_box(last[-1])
        or (above.is_hemmed_in and below.is_hemmed_in and not is_prose)
    ):
        return False
    if first.text[0].islower() and not lists.begins_item(row):
        return True
    is_alike = abs(last[-1].size - size) < size / 20 and last[-1].bold == first.bold
    is_full = is_prose and not lists.had_room(last, row, above.limit)
    are_labels = above.is_hemmed_in and below.is_hemmed_in
    is_hanging = len(above.rows) > 1 or len(starts) > 1 or not last[-1].text.endswith((".", ":"))
    return (
        is_alike
        and is_full
        and (is_aligned or is_hanging)
        and not (are_labels or lists.begins_item(row))
    )


def _printed(words: list[Word], fields: list[Field]) -> list[_Passage]:
    """Return the labels and the paragraphs, from top to bottom."""
    right = max((word.box.right for word in words), default=0)
    boxes = [*(word.box for word in words), *(field.box for field in fields)]
    passages: list[_Passage] = []
    for row in group_rows(words):
        phrases = group_runs(row, _continues_phrase)
        level = bounds(row)._replace(left=0, right=math.inf)
        beside = [box for box in boxes if box.overlap(level) > box.width * level.height / 4]
        earlier = list(reversed(passages))
        for phrase in phrases:
            end = phrase[-1].box.right
            obstacles = [box.left for box in beside if box.left > end - 1]
            passage = _Passage([phrase], None, min(obstacles, default=right), bool(obstacles))
            if above := next((one for one in earlier if _runs_on(one, passage)), None):
                above.rows.append(phrase)
                above.limit, above.is_hemmed_in = passage.limit, passage.is_hemmed_in
            else:
                passages.append(passage)
    return passages


def _caption_of(field: Field, printed: list[_Passage], fields: list[Field]) -> _Passage | None:
    """Return the label above a field, if none stands before it in its row."""
    box, first = field.box, field.words[0]
    row = Rect(0, box.top, box.left, box.bottom)
    start = max((other.box.right for other in fields if other.box.overlap(row)), default=0)
    if any(passage.box.overlap(row._replace(left=start)) for passage in printed):
        return None
    reach = _CAPTION_GAP_EMS * first.size
    for passage in printed:
        is_above = box.top - reach < passage.box.bottom < first.box.centre[1]
        if is_above and abs(passage.box.left - box.left) < reach and not passage.field:
            return passage
    return None


def _passages(words: list[Word], fields: list[Field]) -> list[_Passage]:
    values = {word for field in fields for word in field.words}
    printed = _printed([word for word in words if word not in values], fields)
    passages, present = list(printed), set(words)
    for field in fields:
        if rows := group_rows(word for word in field.words if word in present):
            caption = _caption_of(field, printed, fields)
            if caption and len(caption.rows) == len(rows) == 1:
                caption.rows += rows
                caption.field = field
            else:
                passages.append(_Passage(rows, field))
    return passages


def _bands(passages: list[_Passage]) -> list[list[_Passage]]:
    """Group the passages that stand side by side. Each group runs from left to right."""

    def is_beside(band: list[_Passage], passage: _Passage) -> bool:
        # Labels follow each other down the side of a tall field.
        bottom = max(bounds(one.rows[0] if one.field else one.words).bottom for one in band)
        is_free = not any(share_a_column(one.box, passage.box) for one in band if len(one.rows) > 1)
        return is_free and bounds(passage.rows[0]).centre[1] < bottom + passage.rows[0][0].size / 4

    bands = group_runs(sorted(passages, key=lambda passage: passage.box.top), is_beside)
    return [sorted(band, key=lambda passage: passage.box.left) for band in bands]


def _has_columns_of_prose(passages: list[_Passage]) -> bool:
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
    for table in grid.find_tables(words, rules, []):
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
        yield from grid.find_tables(inside, clipped, []) if inside else []


def _is_row_of_cells(band: list[_Passage]) -> bool:
    has_options = any(len(one.words) > 1 and any(map(_is_check_box, one.words)) for one in band)
    has_captions = any(one.field and len(one.rows) > 1 for one in band)
    return len(band) >= _MIN_TABLE_SIDE and not (has_options or has_captions)


def _unruled_table(bands: list[list[_Passage]]) -> Region | None:
    """Return the table that these rows are, if their passages stand in columns."""
    boxes = sorted(passage.box for band in bands for passage in band)
    runs = group_runs(boxes, lambda column, box: box.left < Rect.around(column).right)
    if len(bands) < _MIN_TABLE_SIDE or len(runs) != max(map(len, bands)):
        return None
    table = region_of("table", flatten(passage.words for band in bands for passage in band))
    rows = [Rect.around(passage.box for passage in band) for band in bands]
    table.row_lines = [(above.bottom + below.top) / 2 for above, below in pairwise(rows)]
    table.column_lines = [(a.right + b.left) / 2 for a, b in pairwise(map(Rect.around, runs))]
    return table


def _is_heading(passage: _Passage, body: Style) -> bool:
    words = passage.words
    is_larger = font_size(words) > _HEADING_SIZE_RATIO * body.size
    is_bolder = all(word.bold for word in words) and not body.bold and words[0].size >= body.size
    is_name = len(passage.rows) <= _MAX_HEADING_ROWS and text_of(words)[-1] not in ".:"
    is_plain = not (passage.field or passage.is_hemmed_in or any(map(_is_check_box, words)))
    return (is_larger or is_bolder) and is_name and is_plain


def _regions_of(band: list[_Passage], body: Style, paper: Rect) -> Iterator[Region]:
    box, margin = Rect.around(passage.box for passage in band), _MARGIN_SHARE * paper.height
    is_print = not any(one.field or any(map(_is_check_box, one.words)) for one in band)
    if len(band) == 1 and _is_heading(band[0], body):
        yield region_of("section-header", band[0].words)
        return
    if is_print and (box.bottom < margin or box.top > paper.bottom - margin):
        kind = "page-header" if box.bottom < margin else "page-footer"
        yield from (region_of(kind, passage.words) for passage in band)
        return

    def shares_a_row(run: list[_Passage], passage: _Passage) -> bool:
        is_next_option = _is_check_box(run[0].words[0]) and lists.begins_item(passage.rows[0])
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
    if len(words) > _MAX_WORDS_PER_FIELD * (len(fields) + check_boxes):
        return False
    return not _has_columns_of_prose(_passages(words, fields))


def regions(
    words: list[Word], fields: list[Field], rules: list[Rect], pictures: list[Rect], paper: Rect
) -> list[Region]:
    """Return the regions of a form, in reading order."""
    tables = list(_ruled_tables(words, rules, fields))
    in_tables = {word for table in tables for word in table.words}
    body = Style(font_size(words), fmean(word.bold for word in words) > _BOLD_SHARE)
    bands = _bands(_passages([word for word in words if word not in in_tables], fields))
    rows = [[region] for region in (*tables, *(Region(box, "picture") for box in pictures))]
    for has_cells, group in groupby(bands, _is_row_of_cells):
        run = list(group)
        table = _unruled_table(run) if has_cells else None
        rows += [[table]] if table else [list(_regions_of(band, body, paper)) for band in run]
    rows.sort(key=lambda row: min(region.box.top for region in row))
    return [region for row in rows for region in row]
