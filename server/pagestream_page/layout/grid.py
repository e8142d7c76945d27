"""Finds tables, and their rows, columns and cells."""

import re
from bisect import bisect, bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median

import numpy as np

from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout.lines import bounds, flatten, font_size, group_lines, group_rows
from pagestream_page.layout.regions import centred_in, region_of, words_outside

# The layout model's time grows with the square of a table's cells, so it is given no longer table.
LONG_TABLE_CELLS = 200
_NUMBER = re.compile(r"[^\w\s]{0,2}\d[\d.,\xb2\xb3\xb9\u2070-\u207b]*[^\w\s]?")
# Rules that come this near each other meet, and twice this is too narrow for a cell.
_TOUCH_POINTS = 3
# Two rows are about as far apart as the table's others, and further than a cell's own lines.
_ROW_GAP_RATIO = 0.8
_ROW_GAP_EMS = 0.3
# A chart's grid has few cells filled, or lies on a picture and has few words.
_MIN_FILLED_CELLS = 3
_MIN_FILLED_SHARE = 0.2
_MIN_TEXT_SHARE = 0.1
_CHART_PICTURE_SHARE = 0.25
# Rules around more words than this frame a column of text.
_MAX_CELL_WORDS = 120
# A table with so few rules across sets off only its head and its totals.
_MAX_HEAD_RULES = 2
# The labels of rows, where they stand outside the rules, are short and near.
_MAX_LABEL_WORDS = 3
_LABEL_GAP_EMS = 3
# Columns without rules are parted by more than a space.
_GUTTER_EMS = 0.7
# Columns of prose have long lines, and those of an index are few and begin with words.
_MAX_WORDS_PER_CELL = 3
_MAX_INDEX_COLUMNS = 5
_MIN_NUMERIC_SHARE = 0.25


@dataclass(eq=False)
class Cell:
    """Holds the words of a table cell, and how many rows and columns it spans."""

    words: list[Word] = field(default_factory=list)
    row_span: int = 1
    column_span: int = 1


def split_rows(table: Region) -> None:
    """Add the lines that are missing between a table's rows to its `row_lines`.

    A missing one shows as a gap that a cell's own lines never leave.
    """
    by_row = defaultdict(list)
    for word in sorted(table.words, key=lambda word: word.box.top):
        by_row[bisect(table.row_lines, word.box.centre[1])].append(word)
    rows = [row for _, row in sorted(by_row.items())]
    gaps = [bounds(below).top - bounds(above).bottom for above, below in pairwise(rows)]
    min_gap = _ROW_GAP_RATIO * median(gaps or [0])

    def columns(words: list[Word]) -> set[int]:
        return {bisect(table.column_lines, word.box.centre[0]) for word in words}

    def numeric(words: list[Word]) -> set[int]:
        return columns(words) - columns([w for w in words if not _NUMBER.fullmatch(w.text)])

    for row in rows:
        start, bottom = 0, row[0].box.bottom
        for index, word in enumerate(row):
            middle, gap = word.box.centre[1], word.box.top - bottom
            if middle > bottom:
                above = row[start:index]
                below = [other for other in row[index:] if other.box.top < middle]
                is_full = len(columns(above) & columns(below)) > max(1, len(columns(row)) / 2)
                is_spaced = gap >= min_gap and (gap >= _ROW_GAP_EMS * word.size or numeric(below))
                # A number does not run on to a second line.
                if is_full and (is_spaced or numeric(above) & numeric(below)):
                    insort(table.row_lines, bottom + gap / 2)
                    start = index
            bottom = max(bottom, word.box.bottom)


def _filled_cells(table: Region) -> dict[tuple[int, int], list[Word]]:
    """Return a table's words by their row and column."""
    filled = defaultdict(list)
    for word in table.words:
        x, y = word.box.centre
        filled[bisect(table.row_lines, y), bisect(table.column_lines, x)].append(word)
    return filled


def _by_direction(rules: list[Rect]) -> tuple[list[Rect], list[Rect]]:
    """Return the horizontal rules and the vertical ones."""
    return [r for r in rules if r.height <= r.width], [r for r in rules if r.height > r.width]


def _spans(cell: Cell, words: list[Word], rules: list[Rect], x: float, y: float) -> bool:
    """Return whether a cell extends over the next one's words, across a border through (x, y)."""
    # A faint rule can be missed, so two cells that each have a text of their own stay two.
    if words and cell.words and words[0].line not in {word.line for word in cell.words}:
        return False
    return not any(
        rule.left - _TOUCH_POINTS <= x <= rule.right + _TOUCH_POINTS
        and rule.top - _TOUCH_POINTS <= y <= rule.bottom + _TOUCH_POINTS
        for rule in rules
    )


def cells(table: Region) -> list[list[Cell]]:
    """Return the cells that start in each row. A ruled cell spans where a rule stops."""
    filled = _filled_cells(table)
    columns = sorted({column for _, column in filled})
    xs = [table.box.left, *table.column_lines, table.box.right]
    ys = [table.box.top, *table.row_lines, table.box.bottom]
    horizontal, vertical = _by_direction(table.rules)
    horizontal.sort(key=lambda rule: rule.centre[1])
    heights = [rule.centre[1] for rule in horizontal]
    left_rules = [[r for r in vertical if abs(r.centre[0] - x) <= 2 * _TOUCH_POINTS] for x in xs]
    result = []
    above: dict[int, Cell] = {}
    for row in sorted({row for row, _ in filled}):
        top, middle = ys[row], (ys[row] + ys[row + 1]) / 2
        first = bisect_left(heights, top - _TOUCH_POINTS)
        top_rules = horizontal[first : bisect_left(heights, top + _TOUCH_POINTS)]
        starting: list[Cell] = []
        left = None
        for column in columns:
            words, upper = filled[row, column], above.get(column)
            centre = (xs[column] + xs[column + 1]) / 2
            may_span_down = top_rules and upper and upper.column_span == 1
            if left and vertical and _spans(left, words, left_rules[column], xs[column], middle):
                left.column_span += 1
                above[column] = left
            elif upper and may_span_down and _spans(upper, words, top_rules, centre, top):
                upper.row_span += 1
                left = None
            else:
                left = above[column] = Cell()
                starting.append(left)
            above[column].words += words
        result.append(starting)
    return result


def _connected_rules(rules: list[Rect]) -> Iterator[list[Rect]]:
    left, top, right, bottom = np.array(rules).reshape(-1, 4).T
    labels = np.arange(len(rules))
    for index, rule in enumerate(rules):
        meets = (left <= rule.right + _TOUCH_POINTS) & (right >= rule.left - _TOUCH_POINTS)
        meets &= (top <= rule.bottom + _TOUCH_POINTS) & (bottom >= rule.top - _TOUCH_POINTS)
        labels[np.isin(labels, labels[meets])] = index
    for label in np.unique(labels):
        yield [rules[index] for index in np.flatnonzero(labels == label)]


def _inner_lines(positions: list[float], start: float, end: float) -> list[float]:
    """Return the positions of rules in order, without the frame and the second of a double rule."""
    inside = sorted(position for position in positions if position < end - 2 * _TOUCH_POINTS)
    return [b for a, b in pairwise([start, *inside]) if b - a > 2 * _TOUCH_POINTS]


def _add_row_labels(table: Region, lines: list[Line]) -> None:
    """Add the short lines beside a table's rules as a column, if most rows have one."""
    box = table.box
    level = [line for line in lines if box.top < line[0].box.centre[1] < box.bottom]
    left_gaps = [box.left - bounds(line).right for line in level]
    right_gaps = [bounds(line).left - box.right for line in level]
    for edge, gaps in (box.left, left_gaps), (box.right, right_gaps):
        beside = zip(level, gaps, strict=True)
        labels = [line for line, gap in beside if 0 < gap < _LABEL_GAP_EMS * line[0].size]
        if 2 * len(labels) > len(table.row_lines) + 1 and max(map(len, labels)) <= _MAX_LABEL_WORDS:
            table.words += flatten(labels)
            table.box = Rect.around([table.box, bounds(table.words)])
            insort(table.column_lines, edge)


def _is_chart_or_frame(table: Region, pictures: list[Rect]) -> bool:
    filled, area = _filled_cells(table).values(), table.box.area
    cell_count = (len(table.row_lines) + 1) * (len(table.column_lines) + 1)
    is_sparse = sum(word.box.area for word in table.words) < _MIN_TEXT_SHARE * area
    return (
        len(filled) < max(_MIN_FILLED_SHARE * cell_count, _MIN_FILLED_CELLS)
        or max(map(len, filled)) > _MAX_CELL_WORDS
        or (is_sparse and any(p.overlap(table.box) > _CHART_PICTURE_SHARE * area for p in pictures))
    )


def _ruled_tables(words: list[Word], rules: list[Rect], pictures: list[Rect]) -> Iterator[Region]:
    lines = group_lines(words)
    for connected in _connected_rules(rules):
        box = Rect.around(connected)
        horizontal, vertical = _by_direction(connected)
        row_lines = _inner_lines([rule.centre[1] for rule in horizontal], box.top, box.bottom)
        column_lines = _inner_lines([rule.centre[0] for rule in vertical], box.left, box.right)
        if not (row_lines and column_lines):
            continue
        inside = flatten(line for line in lines if centred_in(bounds(line), box))
        table = Region(box, "table", inside, row_lines, column_lines, connected)
        if not _is_chart_or_frame(table, pictures):
            if len(row_lines) <= _MAX_HEAD_RULES:
                split_rows(table)
            _add_row_labels(table, lines)
            yield table


def _gutters(words: list[Word]) -> list[float]:
    """Return the middle of each gap that runs from top to bottom between the words."""
    min_width = _GUTTER_EMS * font_size(words)
    boxes = sorted(word.box for word in words)
    gutters, right = [], boxes[0].right
    for box in boxes[1:]:
        if box.left - right > min_width:
            gutters.append((right + box.left) / 2)
        right = max(right, box.right)
    return gutters


def _long_unruled_tables(words: list[Word]) -> Iterator[Region]:
    if len(words) < LONG_TABLE_CELLS:
        return
    for has_columns, group in groupby(group_rows(words), lambda row: len(_gutters(row)) > 1):
        rows = list(group)
        table = region_of("table", flatten(rows))
        if not has_columns or len(table.words) < LONG_TABLE_CELLS:
            continue
        table.column_lines = _gutters(table.words)
        table.row_lines = [(a.centre[1] + b.centre[1]) / 2 for a, b in pairwise(map(bounds, rows))]
        filled, column_count = _filled_cells(table).values(), len(table.column_lines) + 1
        numeric = sum(not any(map(str.isalpha, cell[0].text)) for cell in filled)
        is_index = column_count <= _MAX_INDEX_COLUMNS and numeric < _MIN_NUMERIC_SHARE * len(filled)
        is_prose = len(table.words) > _MAX_WORDS_PER_CELL * len(filled)
        if len(filled) >= LONG_TABLE_CELLS and column_count > 2 and not (is_index or is_prose):
            yield table


def find_tables(words: list[Word], rules: list[Rect], pictures: list[Rect]) -> list[Region]:
    """Return the tables that need no layout model: those with rules, and the long ones without."""
    ruled = list(_ruled_tables(words, rules, pictures))
    return [*ruled, *_long_unruled_tables(words_outside(ruled, words))]


def has_long_table(words: list[Word], tables: list[Region]) -> bool:
    """Return whether a page with these words and tables has too many cells for the layout model."""
    if sum(len(_filled_cells(table)) for table in tables) >= LONG_TABLE_CELLS:
        return True
    # A long table with a rule after every few rows has few ruled cells.
    return bool(tables) and any(_long_unruled_tables(words))
