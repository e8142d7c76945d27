"""Holds a table's lines of print in their columns, with the rules that part them."""

import re
from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from pagestream_page.geometry import Rect
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables.columns import Column, Columns
from pagestream_page.layout.tables.phrases import Phrase, PrintedLine, height_of

# An underline ends with the words above it, and a table's rule runs on.
_UNDERLINE_OVERRUN_EMS = 0.25
# A scan can lose the rest of a rule.
_RULED_SHARE = 0.4
_BROKEN_RANGE = re.compile(r"\d[-\u2013]$")


@dataclass(eq=False)
class Area:
    """Holds the phrases of one cell, and its first and last column and row."""

    first: int
    last: int
    top: int
    bottom: int
    phrases: list[Phrase] = field(default_factory=list)

    @property
    def columns(self) -> range:
        """The indexes of its columns."""
        return range(self.first, self.last + 1)


def _underlines(rule: Rect, phrase: Phrase) -> bool:
    slack = _UNDERLINE_OVERRUN_EMS * phrase.size
    is_within = phrase.box.left - slack < rule.left and rule.right < phrase.box.right + slack
    return is_within and rule.centre[1] < phrase.box.bottom + slack


class Grid:
    """Places a table's phrases in columns, and finds where rules run between its lines."""

    def __init__(self, lines: list[PrintedLine], ruling: Ruling) -> None:
        self.columns = Columns.of(lines, ruling)
        self.lines = self.columns.placed(lines)
        self.heights = [height_of(line) for line in lines]
        # For each line, the rules between it and the one above, and the columns that they cover.
        self.rules_above: list[list[Rect]] = [[]]
        for above, (top, bottom) in zip(self.lines, pairwise(self.heights), strict=False):
            rules = ruling.between(top, bottom)
            self.rules_above.append([r for r in rules if not any(_underlines(r, p) for p in above)])
        self.ruled_above = list(map(self.covered_by, self.rules_above))
        for line, height in zip(self.lines, self.heights, strict=True):
            if walls := ruling.walls_at(height):
                self._widen_to_walls(line, walls)

    def covered_by(self, rules: list[Rect]) -> set[int]:
        """Return the columns that some horizontal rules run across, for the most part."""

        def length(column: Column) -> float:
            return sum(max(min(r.right, column.right) - max(r.left, column.left), 0) for r in rules)

        columns = enumerate(self.columns if rules else ())
        return {n for n, column in columns if length(column) > _RULED_SHARE * column.width}

    def _widen_to_walls(self, line: PrintedLine, walls: list[float]) -> None:
        """Give a phrase that is alone between two rules all the columns between them."""

        def is_open(column: int) -> bool:
            """Whether the rule that is usually on a column's left is absent from this line."""
            if not (0 < column < len(self.columns) and self.columns[column].is_walled):
                return False
            before, own = self.columns[column - 1 : column + 1]
            return bisect(walls, before.centre) == bisect(walls, own.centre)

        taken = {column for phrase in line for column in phrase.columns}
        for phrase in line:
            if phrase.is_data:
                continue
            first, last = phrase.first, phrase.last
            while is_open(first):
                first -= 1
            while is_open(last + 1):
                last += 1
            if taken.intersection(range(first, last + 1)) <= set(phrase.columns):
                phrase.first, phrase.last = first, last

    def is_record(self, index: int) -> bool:
        """Return whether a line has figures in the columns for them, as a header has not."""
        above = self.lines[index - 1] if index else []
        # A range in a header can be broken after its dash.
        ranges = {phrase.first for phrase in above if _BROKEN_RANGE.search(phrase.text)}
        phrases = [
            phrase
            for phrase in self.lines[index]
            if phrase.first and self.columns[phrase.first].has_figures
        ]
        values = [phrase for phrase in phrases if phrase.is_value and phrase.first not in ranges]
        return 2 * len(values) >= len(phrases) and any(phrase.is_data for phrase in values)

    def stub(self, index: int) -> Phrase | None:
        """Return what a line has in the first column, which names the rows."""
        phrase = self.lines[index][0]
        return None if phrase.first else phrase

    def step(self, index: int) -> float:
        """Return how far a line is under the one before it, in ems."""
        size = median(phrase.size for phrase in self.lines[index]) or 1
        return (self.heights[index] - self.heights[index - 1]) / size
