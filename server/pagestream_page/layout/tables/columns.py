"""Finds a table's columns, by a vote of its lines on each place where white runs down it."""

from bisect import bisect, bisect_left
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.layout.lines import bounds, group_runs, space_ems
from pagestream_page.layout.ruling import TOUCH_POINTS, Ruling
from pagestream_page.layout.tables.phrases import Phrase, PrintedLine, height_of

# Where rules part the columns, a border without one needs this many lines for each against it.
_ODDS_AMONG_RULES = 4
# A gap of this many spaces that falls on a border parts two cells, though it would not elsewhere.
_TIGHT_GAP_SPACES = 1.4
# So does any gap before a figure that ends this near the right of its column.
_FLUSH_EMS = 0.6


@dataclass(eq=False)
class _Border:
    x: float
    # The phrases that run across it.
    crossings: int = 0
    width: float = 0
    # The share of the lines in which it is a rule.
    ruled: float = 0


@dataclass(frozen=True)
class Column:
    """Holds how far a column's own phrases reach, and what they are."""

    left: float
    right: float
    has_figures: bool
    # A rule runs down its left side in most lines.
    is_walled: bool

    @property
    def width(self) -> float:
        """The distance from its left edge to its right."""
        return self.right - self.left

    @property
    def centre(self) -> float:
        """The middle of its width."""
        return (self.left + self.right) / 2


class _Vote:
    """Weighs the places where columns may part against the phrases of all the lines."""

    def __init__(self, lines: list[PrintedLine], ruling: Ruling) -> None:
        self._lines, self._ruling = lines, ruling
        phrases = [phrase for line in lines for phrase in line]
        self._left, _, self._right, _ = np.array([phrase.box for phrase in phrases]).T
        self._line = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
        self._is_figure = np.array([phrase.is_figure for phrase in phrases])
        # A phrase may touch a rule without crossing it.
        self._slack = np.minimum(TOUCH_POINTS / 2, (self._right - self._left) / 4)

    def _valleys(self) -> list[_Border]:
        """Return each stretch where a phrase has just ended and the next is about to begin."""
        edges = np.concatenate([self._left, self._right])
        order = edges.argsort(kind="stable")
        steps = np.where(order < len(self._left), 1, -1)
        depth, edges = steps.cumsum(), edges[order]
        starts = np.array([line[0].box.left for line in self._lines])
        ends = np.array([line[-1].box.right for line in self._lines])
        valleys = []
        for index in np.flatnonzero((steps[:-1] < 0) & (steps[1:] > 0)):
            x = (edges[index] + edges[index + 1]) / 2
            if 2 * depth[index] <= np.count_nonzero((starts < x) & (x < ends)):
                valleys.append(_Border(x, depth[index], edges[index + 1] - edges[index]))
        return valleys

    def _walls(self) -> list[_Border]:
        places = sorted(
            (x, number)
            for number, line in enumerate(self._lines)
            for x in self._ruling.walls_at(height_of(line))
        )
        walls = []
        for run in group_runs(places, lambda run, place: place[0] - run[-1][0] < TOUCH_POINTS):
            x, count = median(x for x, _ in run), len({number for _, number in run})
            crosses = (self._left + self._slack < x) & (x < self._right - self._slack)
            if count >= (crossings := np.count_nonzero(crosses)) or count > len(self._lines) / 3:
                walls.append(_Border(x, int(crossings), ruled=count / len(self._lines)))
        return walls

    def _weakest(self, borders: list[_Border]) -> _Border | None:
        """Return the border that the phrases speak most against, or None if they bear all out."""
        places = [border.x for border in borders]
        first = np.searchsorted(places, self._left + self._slack)
        last = np.searchsorted(places, self._right - self._slack)
        is_own = first == last
        own = np.bincount(first[is_own], minlength=len(borders) + 1)
        for empty in np.flatnonzero(own == 0).tolist():
            sides = borders[max(empty - 1, 0) : empty + 1]
            return min(sides, key=lambda b: (b.ruled, -b.crossings, b.width), default=None)
        figures = np.bincount(first[is_own & self._is_figure], minlength=len(own))
        pairs = (np.diff(self._line) == 0) & (np.diff(first) == 1) & is_own[1:] & is_own[:-1]
        parted = np.bincount(first[:-1][pairs], minlength=len(own))
        pairs &= self._is_figure[1:] & self._is_figure[:-1]
        parted_figures = np.bincount(first[:-1][pairs], minlength=len(own))
        # A phrase that runs over three columns or more is a heading, and has no vote.
        against = np.bincount(first[last == first + 1], minlength=len(own))
        is_ruled = any(border.ruled > 0.5 for border in borders)

        def margin(index: int) -> float:
            sides = slice(index, index + 2)
            if not parted[index]:
                # Debits and credits are never in one line.
                are_figures = (2 * figures > own)[sides].all() and not borders[index].crossings
                return 0 if are_figures else -1 - int(against[index])
            # Among rules, a gap in the words of a few lines is only a space in justified text.
            if is_ruled and not parted_figures[index] and 2 * parted[index] < own[sides].max():
                return -1 - int(against[index])
            return float(parted[index] - (_ODDS_AMONG_RULES if is_ruled else 1) * against[index])

        unruled = [index for index, border in enumerate(borders) if not border.ruled]
        weakest = min(unruled, key=lambda i: (margin(i), borders[i].width), default=None)
        return borders[weakest] if weakest is not None and margin(weakest) < 0 else None

    def borders(self) -> list[_Border]:
        """Return the borders between the columns, from left to right."""
        borders = sorted(self._valleys() + self._walls(), key=lambda border: border.x)
        while weakest := self._weakest(borders):
            borders.remove(weakest)
        return borders


def _columns(lines: list[PrintedLine], borders: list[_Border]) -> list[Column]:
    places = [border.x for border in borders]
    own: list[list[Phrase]] = [[] for _ in range(len(borders) + 1)]
    for phrase in (phrase for line in lines for phrase in line):
        slack = min(TOUCH_POINTS / 2, phrase.box.width / 4)
        first = bisect_left(places, phrase.box.left + slack)
        if first == bisect_left(places, phrase.box.right - slack):
            own[first].append(phrase)
    columns = []
    for phrases, ruled in zip(own, [0, *(border.ruled for border in borders)], strict=True):
        box = Rect.around(phrase.box for phrase in phrases)
        kinds = Counter(phrase.is_value for phrase in phrases)
        has_figures = kinds[True] >= kinds[False] and any(p.is_figure for p in phrases)
        columns.append(Column(box.left, box.right, has_figures, ruled > 0.5))
    return columns


class Columns(list[Column]):
    """Holds a table's columns from left to right."""

    @classmethod
    def of(cls, lines: list[PrintedLine], ruling: Ruling) -> "Columns":
        """Find the columns that these lines make."""
        return cls(_columns(lines, _Vote(lines, ruling).borders()))

    def under(self, box: Rect) -> tuple[int, int]:
        """Return the first and the last column that a box reaches into, or else the nearest."""
        first = bisect(self, box.left, key=lambda column: column.right - TOUCH_POINTS / 2)
        last = bisect(self, box.right, key=lambda column: column.left + TOUCH_POINTS / 2) - 1
        if first <= last:
            return first, last
        near = range(max(last, 0), min(first + 1, len(self)))
        nearest = min(near, key=lambda index: abs(self[index].centre - box.centre[0]))
        return nearest, nearest

    def _are_in_line(self, boxes: list[Rect]) -> bool:
        """Return whether each box is flush with the right of one column, or each is centred."""
        spans = list(map(self.under, boxes))
        pairs = [(box, self[first]) for box, (first, _) in zip(boxes, spans, strict=True)]
        offsets = ((box.right - c.right, box.centre[0] - c.centre) for box, c in pairs)
        worst = min(max(map(abs, side)) for side in zip(*offsets, strict=True))
        return worst < TOUCH_POINTS and all(first == last for first, last in spans)

    def _cut(self, phrase: Phrase, tight_gap_ems: float) -> list[Phrase]:
        """Cut a phrase where two cells are set so close that they passed for one."""

        def continues(run: Line, word: Word) -> bool:
            before = run[-1]
            if self.under(before.box)[1] >= (column := self.under(word.box)[0]):
                return True
            is_wide = word.box.left - before.box.right > tight_gap_ems * word.size
            is_flush = abs(word.box.right - self[column].right) < _FLUSH_EMS * word.size
            return not (is_wide or (is_flush and any(map(str.isdigit, word.text))))

        first, last = self.under(phrase.box)
        if first == last:
            return [phrase]
        runs = group_runs(
            phrase.words, lambda run, w: self.under(run[-1].box)[1] >= self.under(w.box)[0]
        )
        if not (runs[1:] and self._are_in_line(list(map(bounds, runs)))):
            runs = group_runs(phrase.words, continues)
        return list(map(Phrase, runs)) if runs[1:] else [phrase]

    def placed(self, lines: list[PrintedLine]) -> list[PrintedLine]:
        """Return the lines with each phrase in its columns."""
        rows = [phrase.words for line in lines for phrase in line]
        tight_gap_ems = _TIGHT_GAP_SPACES * space_ems(rows)
        lines = [[p for whole in line for p in self._cut(whole, tight_gap_ems)] for line in lines]
        for line in lines:
            for phrase in line:
                phrase.first, phrase.last = self.under(phrase.box)
            # A long phrase may reach into a column whose own phrase is short.
            for before, phrase in pairwise(line):
                if before.first < phrase.first == before.last:
                    before.last -= 1
                elif before.last == phrase.first < phrase.last:
                    phrase.first += 1
        return lines
