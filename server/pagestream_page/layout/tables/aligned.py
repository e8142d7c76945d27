"""Finds tables without a grid of rules, from the figures that line up in them.

A record is a line with a figure after its first phrase. A run of records is the seed of a table,
which then grows up through its header, and down through the last row's wrapped cells.
"""

from collections.abc import Iterator
from statistics import median

from pagestream_page.geometry import Region, Word
from pagestream_page.layout.lines import group_runs
from pagestream_page.layout.regions import centred_in, share_a_column
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import checks
from pagestream_page.layout.tables.columns import Columns
from pagestream_page.layout.tables.phrases import (
    PrintedLine,
    height_of,
    printed_lines,
    words_behind,
)
from pagestream_page.layout.tables.totals import names_a_total

# It takes this many records to make a table, more if it has two columns, and one under a header.
_MIN_RECORDS = 3
_MIN_PAIRS = 5
_MIN_NAMED_COLUMNS = 4
# So many phrases in a line are cells, whatever they say.
_MANY_CELLS = 6
# Between two records there can be this many other lines, and this much white.
_MAX_LINES_BETWEEN = 4
_MAX_STEP_EMS = 4.5
# A header is no further than this above its first row, and the lines of a cell are closer still.
_HEADER_STEP_EMS = 3
_LEADING_EMS = 1.6
# A phrase that runs out of the first column with more words than this is not a cell.
_MAX_SPANNING_WORDS = 2


def _is_record(line: PrintedLine) -> bool:
    return any(phrase.is_figure for phrase in line[1:]) or len(line) >= _MANY_CELLS


class _Search:
    def __init__(self, words: list[Word], lines: list[PrintedLine], ruling: Ruling) -> None:
        self._words, self._lines, self._ruling = words, lines, ruling

    def _step(self, index: int) -> float:
        """Return how far a line is under the one before it, in ems."""
        above, line = self._lines[index - 1 : index + 1]
        return (height_of(line) - height_of(above)) / (median(p.size for p in above + line) or 1)

    def _is_ruled_off(self, index: int, columns: Columns) -> bool:
        """Return whether a rule runs across all the columns just above a line."""
        rules = self._ruling.between(*map(height_of, self._lines[index - 1 : index + 1]))
        return any(r.left < columns[0].centre and r.right > columns[-1].centre for r in rules)

    def _is_total_of(self, run: list[int], line: PrintedLine) -> bool:
        figures = [p.box for index in run for p in self._lines[index] if p.is_figure]
        is_under = any(p.is_figure and share_a_column(p.box, box) for p in line for box in figures)
        return is_under and any(names_a_total(phrase.text) for phrase in line)

    def _continues(self, run: list[int], index: int) -> bool:
        """Return whether a record is in the same table as those before it."""
        last, between = self._lines[run[-1]], range(run[-1] + 1, index)
        longest_step = max(map(self._step, [*between, index]))
        if len(between) > _MAX_LINES_BETWEEN or longest_step > _MAX_STEP_EMS:
            # An invoice's total can stand far below its items.
            return not between and self._is_total_of(run, self._lines[index])
        edge = next((phrase for phrase in last[1:] if phrase.is_figure), last[1]).box.left
        for number in between:
            line = self._lines[number]
            is_text = len(line) == 1 and line[0].box.left < last[0].box.right
            is_header = len(line) > 1 and self._step(number) > _LEADING_EMS
            # A line that reaches in among the figures is not the name of a row.
            if line[-1].box.right > edge and (
                is_text or is_header or longest_step > _HEADER_STEP_EMS
            ):
                return False
        return True

    def _start(self, first: int, columns: Columns, limit: int) -> int:
        """Return the index of the highest line above the records that is in their table."""
        start, has_names = first, False
        for index in reversed(range(limit, first)):
            line, step = self._lines[index], self._step(index + 1)
            is_ruled_off = self._is_ruled_off(index + 1, columns)
            first_column, last_column = columns.under(line[0].box)
            is_text = first_column == 0 < last_column and len(line[0].words) > _MAX_SPANNING_WORDS
            is_beside = line[-1].box.right < columns[0].left or line[0].box.left > columns[-1].right
            if step > _HEADER_STEP_EMS + is_ruled_off or is_beside or checks.is_caption(line):
                break
            has_rule = self._ruling.between(height_of(line), height_of(self._lines[index + 1]))
            is_apart = (is_ruled_off and len(line) == 1) or (step > _LEADING_EMS and not has_rule)
            if has_names and (is_text or is_apart):
                break
            if is_text and (len(line) > 1 or last_column == len(columns) - 1):
                break
            is_wrapped_name = index + 1 == start and self._lines[start][0].text[0].islower()
            # A line with only a first column is a section's heading, if a header is above it.
            if columns.under(line[-1].box)[0] > 0 or is_wrapped_name:
                start = index
                has_names |= len(line) > 1
        return start

    def _stop(self, last: int, columns: Columns) -> int:
        """Return the index after a table's last line, which may be the rest of a wrapped cell."""
        for index in range(last + 1, len(self._lines)):
            line = self._lines[index]
            spans = [columns.under(phrase.box) for phrase in line]
            is_cells = all(first == last for first, last in spans)
            is_wrapped = spans[-1][0] > 0 or line[0].text[0].islower()
            is_ruled_off = len(line) == 1 and self._is_ruled_off(index, columns)
            if self._step(index) > _LEADING_EMS or is_ruled_off or not (is_cells and is_wrapped):
                return index
        return len(self._lines)

    def tables(self, min_cells: int) -> Iterator[Region]:
        indexes = (index for index, line in enumerate(self._lines) if _is_record(line))
        end = 0
        for run in group_runs(indexes, self._continues):
            records = [self._lines[index] for index in run if index >= end]
            if not records or sum(map(len, records)) < min_cells:
                continue
            columns = Columns.of(records, self._ruling)
            first = run[-len(records)]
            start, stop = self._start(first, columns, end), self._stop(run[-1], columns)
            lines = self._lines[start:stop]
            if _is_enough(records, columns, self._lines[start:first]) and not checks.has_address(
                lines
            ):
                words = words_behind(lines, self._words)
                if table := checks.as_table(words, lines, self._ruling):
                    yield table
                    end = stop


def _is_enough(records: list[PrintedLine], columns: Columns, header: list[PrintedLine]) -> bool:
    if not any(column.has_figures for column in columns[1:]):
        return len(columns) >= _MANY_CELLS and len(records) >= _MIN_RECORDS
    if min(len(columns), max(map(len, header), default=0)) >= _MIN_NAMED_COLUMNS:
        return True
    return len(records) >= (_MIN_RECORDS if len(columns) > 2 else _MIN_PAIRS)


def find(words: list[Word], ruling: Ruling, min_cells: int = 0) -> list[Region]:
    """Return the tables that show by their columns of figures, and have at least so many cells."""
    lines = printed_lines(words, ruling)
    if sum(len(line) for line in lines if _is_record(line)) <= min_cells:
        return []
    # A column of prose beside a table would pass for one of its columns.
    zones = [z for z in checks.prose_among(lines, ruling) if len(z.rows) > _MAX_LINES_BETWEEN]
    if prose := {word.box for zone in zones for word in zone.words}:
        words = [word for word in words if word.box not in prose]
        lines = printed_lines(words, ruling)
    tables = _Search(words, lines, ruling).tables(min_cells)
    return [table for table in tables if not any(centred_in(box, table.box) for box in prose)]
