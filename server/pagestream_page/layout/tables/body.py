"""Joins the lines of a table's body into rows, since a cell's text can wrap."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from pagestream_page.layout.lines import group_runs
from pagestream_page.layout.tables.grid import Area, Grid
from pagestream_page.layout.tables.phrases import Phrase

# Lines that are closer than this are those of cells which are centred beside each other.
_INTERLEAVED_EMS = 0.8
# The lines of one cell are no further apart than this, and an empty line makes them at least this.
_LEADING_EMS = 1.6
_BLANK_LINE_EMS = 1.9
# Rows that are set apart have this many times the distance of a cell's own lines.
_ROW_SPACING_RATIO = 1.2
_INDENT_EMS = 0.4
_PRICE = re.compile(r"\d[.,]\d\d\b(?![.,]\d)")
_OPEN_END = re.compile(r"(?:[^\W\d][-/]|[,&]|\b(?:and|or|of|for|in|to|the|with|by))$")

# The indexes of the lines that make a row.
_Row = list[int]


def _goes_on(above: Phrase, phrase: Phrase) -> bool:
    """Return whether the wording shows that a phrase goes on from the one above it."""
    if above.is_value:
        return False
    is_aside = phrase.text[0] == "(" and above.text[0] != "("
    return phrase.text[0].islower() or is_aside or bool(_OPEN_END.search(above.text))


class _Body:
    def __init__(self, grid: Grid, start: int) -> None:
        self._grid, self._indexes = grid, range(start, len(grid.lines))
        self._values = [
            {p.first for p in line if p.is_value and grid.columns[p.first].has_figures}
            for line in grid.lines
        ]
        steps = sorted(self._grid.step(i) for i in self._indexes[1:] if self._is_surely_a_row(i))
        # The lower quartile leaves out the gaps between groups of rows.
        self._row_step = steps[len(steps) // 4] if steps else 0
        stubs = [stub.text[0] for stub in map(grid.stub, self._indexes) if stub]
        self._has_capitals = bool(stubs) and not stubs[0].islower()

    def _is_surely_a_row(self, index: int) -> bool:
        stub = self._grid.stub(index)
        has_name = stub and not stub.text[0].islower()
        return bool(has_name and len(self._grid.lines[index]) > 1)

    def _is_full(self, above: Phrase, phrase: Phrase) -> bool:
        """Return whether a phrase's first word had no room at the end of the one above it."""
        column = self._grid.columns[above.last]
        room = column.right - max(above.box.right, column.left)
        return room < phrase.words[0].box.width + phrase.size

    def _hangs(self, above: Phrase, index: int) -> bool:
        """Return whether a row's name goes on, indented, in this line, and in no later one."""
        stub = self._grid.lines[index][0]
        later = next(
            filter(None, map(self._grid.stub, self._indexes[index + 1 - self._indexes.start :])),
            None,
        )
        indent = _INDENT_EMS * stub.size
        is_alone = later is None or later.box.left < stub.box.left - indent
        return stub.box.left > above.box.left + indent and is_alone and self._is_full(above, stub)

    def _is_set_close(self, row: _Row, index: int) -> bool:
        """Return whether a line is nearer to a row than the table's rows are to each other."""
        line = self._grid.lines[index]
        left = self._grid.lines[row[0]][0].box.left - _INDENT_EMS * line[0].size
        is_whole_row = self._is_surely_a_row(index) and len(line) == len(self._grid.columns) > 2
        is_close = self._grid.step(index) * _ROW_SPACING_RATIO < self._row_step
        return is_close and line[0].box.left > left and not is_whole_row

    def _wraps(self, row: _Row, index: int) -> bool:
        """Return whether a line reads as the rest of a row's cells."""
        line = self._grid.lines[index]
        lowest = {phrase.first: phrase for earlier in row for phrase in self._grid.lines[earlier]}
        pairs = [(lowest[phrase.first], phrase) for phrase in line if phrase.first in lowest]
        are_full = [self._is_full(*pair) for pair in pairs]
        if not (stub := self._grid.stub(index)):
            # A line that fills the other columns afresh shares only the name of the row above.
            return len(pairs) < 2 or all(are_full) or any(_goes_on(*pair) for pair in pairs)
        if 0 not in lowest or lowest[0].text.endswith(":") or stub.is_value:
            return False
        if self._hangs(lowest[0], index):
            return True
        if not all(are_full[1:]):
            return False
        if self._has_capitals and _goes_on(lowest[0], stub):
            return are_full[0] or len(line) == 1 or not any(self._values[n] for n in row)
        # A name can wrap to a capital, but then a sentence goes on beside it.
        opening, rest = self._grid.lines[row[0]][-1], line[-1]
        is_sentence = len(opening.words) > 2 and not opening.text[0].islower()
        return len(pairs) > 1 and is_sentence and rest.text[0].islower()

    def _continues(self, row: _Row, index: int) -> bool:
        """Return whether a line belongs to the row above it, where no rule decides that."""
        above, own = set[int]().union(*(self._values[n] for n in row)), self._values[index]
        if above & own:
            return False
        if (step := self._grid.step(index)) < _INTERLEAVED_EMS:
            return True
        if step > _LEADING_EMS or (above - {0} and own - {0}):
            return False
        return self._is_set_close(row, index) or self._wraps(row, index)

    def _has_several_rows(self, band: _Row) -> bool:
        """Return whether the lines between two rules are more than one row."""
        if len(band) > max(len(self._indexes) / 2, 2) and sum(map(self._is_surely_a_row, band)) > 1:
            return True
        records = [index for index in band if self._values[index] - {0}]
        for above, below in pairwise(records):
            shared = self._values[above] & self._values[below]
            own = [p for p in self._grid.lines[below] if p.first in shared and p.text[0] != "("]
            are_named = self._grid.stub(above) and self._grid.stub(below)
            is_priced = len(self._grid.lines[below]) > 1 and any(_PRICE.search(p.text) for p in own)
            if len(own) > 1 or (own and are_named) or is_priced:
                return True
        return any(
            self._grid.step(i) > _BLANK_LINE_EMS and self._is_surely_a_row(i) for i in band[1:]
        )

    def rows(self) -> list[_Row]:
        bands = group_runs(self._indexes, lambda _, index: not self._grid.ruled_above[index])
        rows = []
        for band in bands:
            is_one_row = len(bands) > 1 and not self._has_several_rows(band)
            rows += [band] if is_one_row else group_runs(band, self._continues)
        return rows


def _areas(grid: Grid, row: _Row, number: int) -> list[Area]:
    phrases = sorted((p for index in row for p in grid.lines[index]), key=lambda p: p.first)
    areas: list[Area] = []
    for phrase in phrases:
        if not areas or phrase.first > areas[-1].last:
            areas.append(Area(phrase.first, phrase.last, number, number))
        areas[-1].phrases.append(phrase)
        areas[-1].last = max(areas[-1].last, phrase.last)
    return areas


def _are_one_cell(above: Area, below: Area, row_step: float) -> bool:
    """A faint rule can be missed, so cells that each have a text of their own stay apart."""
    last, first = above.phrases[-1], below.phrases[0]
    is_close = (first.box.centre[1] - last.box.centre[1]) * _ROW_SPACING_RATIO < row_step
    return not (last.is_value or first.is_value) and (is_close or _goes_on(last, first))


def _spanned_down(grid: Grid, rows: list[_Row], areas: list[Area], column: int) -> list[Area]:
    """Merge the cells of a column where the rule between two rows stops short of it."""
    ruled = [grid.ruled_above[row[0]] for row in rows]
    # A column that no rule crosses has no cells to go by.
    if not any(column in columns for columns in ruled):
        return areas
    result = []
    by_row = {area.top: area for area in areas}
    for run in group_runs(range(len(rows)), lambda _, n: bool(ruled[n]) and column not in ruled[n]):
        own = [by_row[number] for number in run if number in by_row]
        phrases = [phrase for area in own for phrase in area.phrases]
        height = grid.heights[rows[run[-1]][-1]] - grid.heights[rows[run[0]][0]]
        is_one = all(_are_one_cell(*pair, height / (len(run) - 1)) for pair in pairwise(own))
        if own and is_one and not (column and phrases[0].is_data):
            own = [Area(column, column, run[0], run[-1], phrases)]
        result += own
    return result


def cells(grid: Grid, start: int, first_row: int) -> list[Area]:
    """Return the cells of the lines from `start`, in rows that are numbered from `first_row`."""
    rows = _Body(grid, start).rows()
    by_column = defaultdict(list)
    for number, row in enumerate(rows):
        for area in _areas(grid, row, number):
            by_column[area.first, area.last].append(area)
    areas = [area for (first, last), own in by_column.items() if first < last for area in own]
    taken = {(area.top, column) for area in areas for column in area.columns}
    for column in range(len(grid.columns)):
        own = by_column[column, column]
        merged = _spanned_down(grid, rows, own, column)
        places = {(row, column) for area in merged for row in range(area.top, area.bottom + 1)}
        areas += merged if taken.isdisjoint(places) else own
    return [replace(a, top=a.top + first_row, bottom=a.bottom + first_row) for a in areas]
