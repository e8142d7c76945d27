"""Answers what a page's ruling lines keep apart."""

from bisect import bisect
from collections.abc import Iterator

import numpy as np

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout.lines import group_runs

# Rules that come this near each other meet.
TOUCH_POINTS = 3
# The pieces of one rule are this level and this close. Rules over two groups are further apart.
_LEVEL_POINTS = 2
_BREAK_POINTS = 2
# A word's box may reach this far over the rule beside it.
_OVERHANG_EMS = 0.3


class Walls(list[float]):
    """Holds where vertical rules cross one height of the page, from left to right."""

    def part(self, before: Word, word: Word) -> bool:
        """Return whether a rule passes between two words."""
        slack = _OVERHANG_EMS * word.size
        start = max(before.box.right - slack, before.box.centre[0])
        end = min(word.box.left + slack, word.box.centre[0])
        return bisect(self, start) < bisect(self, end)


def _joined(horizontal: list[Rect]) -> list[Rect]:
    """Join the pieces into which a scan breaks a faint rule."""
    by_height = sorted(horizontal, key=lambda rule: rule.centre[1])
    joined: list[Rect] = []
    for level in group_runs(
        by_height, lambda run, r: r.centre[1] - run[0].centre[1] < _LEVEL_POINTS
    ):
        pieces = group_runs(
            sorted(level), lambda run, r: r.left - max(p.right for p in run) < _BREAK_POINTS
        )
        joined += map(Rect.around, pieces)
    return sorted(joined, key=lambda rule: rule.centre[1])


class Ruling:
    """Holds some ruling lines, sorted so that those at any height are quick to find."""

    def __init__(self, rules: list[Rect]) -> None:
        self.rules = rules
        self.horizontal = _joined([rule for rule in rules if rule.height <= rule.width])
        self.vertical = sorted((r for r in rules if r.height > r.width), key=lambda r: r.centre[0])
        self._heights = [rule.centre[1] for rule in self.horizontal]

    def walls_at(self, y: float) -> Walls:
        """Return the vertical rules that reach this height."""
        return Walls(rule.centre[0] for rule in self.vertical if rule.top <= y <= rule.bottom)

    def between(self, top: float, bottom: float) -> list[Rect]:
        """Return the horizontal rules between two heights."""
        return self.horizontal[bisect(self._heights, top) : bisect(self._heights, bottom)]

    def connected(self) -> Iterator["Ruling"]:
        """Yield each group of rules that meet."""
        left, top, right, bottom = np.array(self.rules).reshape(-1, 4).T
        labels = np.arange(len(self.rules))
        for index, rule in enumerate(self.rules):
            meets = (left <= rule.right + TOUCH_POINTS) & (right >= rule.left - TOUCH_POINTS)
            meets &= (top <= rule.bottom + TOUCH_POINTS) & (bottom >= rule.top - TOUCH_POINTS)
            labels[np.isin(labels, labels[meets])] = index
        for label in np.unique(labels):
            yield Ruling([self.rules[index] for index in np.flatnonzero(labels == label)])
