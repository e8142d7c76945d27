"""Puts a page's parts in reading order, by recursive XY cuts.

Columns of prose are read down, even where white happens to run across them all. Everything else,
such as the blocks of an invoice, is read across, band by band.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.layout.lines import group_runs

T = TypeVar("T")

# Neighbours' boxes may overlap by this much.
_SLACK_POINTS = 2
# A part that is lower than this is one line.
_LINE_POINTS = 24
# A heading is nearer than this to its text.
_MASTHEAD_GAP_POINTS = 30


@dataclass(frozen=True, eq=False)
class Part(Generic[T]):
    """Holds something that is read as a whole, and how many words of prose it has."""

    content: T
    box: Rect
    prose: int = 0

    @cached_property
    def core(self) -> Rect:
        """Its box without the rim that a neighbour may overlap."""
        left, top, right, bottom = self.box
        across = min(_SLACK_POINTS, self.box.width / 4)
        down = min(_SLACK_POINTS, self.box.height / 4)
        return Rect(left + across, top + down, right - across, bottom - down)


def _split(parts: list[Part[T]], start: int) -> list[list[Part[T]]]:
    """Split parts wherever white runs between them. `start` is the index of an edge in a Rect."""
    groups: list[list[Part[T]]] = []
    reach = -np.inf
    for core, part in sorted(((part.core, part) for part in parts), key=lambda p: p[0][start]):
        if core[start] >= reach:
            groups.append([])
        groups[-1].append(part)
        reach = max(reach, core[start + 2])
    return groups


def _bands(parts: list[Part[T]]) -> list[list[Part[T]]]:
    return _split(parts, 1)


def _columns(parts: list[Part[T]]) -> list[list[Part[T]]]:
    return _split(parts, 0)


def _crossings(parts: list[Part[T]]) -> Iterator[list[Part[T]]]:
    """Yield what stands across each gutter that has more prose than that on both its sides."""
    prose = [part for part in parts if part.prose]
    for x in sorted({part.core.right for part in prose}):
        across = [part for part in parts if part.core.left < x < part.core.right]
        before = sum(part.prose for part in prose if part.core.right <= x)
        after = sum(part.prose for part in prose if part.core.left >= x)
        if sum(part.prose for part in across) < min(before, after):
            yield across


def _weight(parts: list[Part[T]]) -> int:
    return sum(part.prose + 1 for part in parts)


def _has_insets(parts: list[Part[T]]) -> bool:
    """Return whether only things with prose beside them, such as pull quotes, cross a gutter."""

    def is_inset(one: Part[T], across: list[Part[T]]) -> bool:
        beside = (part.core for part in parts if part.prose and part not in across)
        return any(box.top < one.box.centre[1] < box.bottom for box in beside)

    return any(all(is_inset(one, across) for one in across) for across in _crossings(parts))


def _has_gutter(parts: list[Part[T]]) -> bool:
    return len(_columns(parts)) > 1 or _has_insets(parts)


def _has_prose_columns(parts: list[Part[T]]) -> bool:
    columns = _columns(parts)
    return sum(any(part.prose for part in column) for column in columns) > 1 or _has_insets(parts)


def _sections(bands: list[list[Part[T]]]) -> Iterator[list[Part[T]]]:
    """Join the bands that the same columns of prose run through."""

    def joined(run: list[list[Part[T]]]) -> list[Part[T]]:
        return [part for band in run for part in band]

    def continues(run: list[list[Part[T]]], band: list[Part[T]]) -> bool:
        above, below = (Rect.around(part.box for part in parts) for parts in (run[-1], band))
        # A masthead can happen to leave the gutters clear.
        if below.top - above.bottom > _MASTHEAD_GAP_POINTS and not any(
            p.prose for p in joined(run)
        ):
            return False
        keeps = _has_prose_columns if _has_prose_columns(joined(run)) else _has_gutter
        return keeps(joined([*run, band]))

    for run in group_runs(bands, continues):
        if not _has_prose_columns(joined(run)):
            yield from run
            continue
        # A title that stands above where the first column begins is read before that.
        first_column = _columns(joined(run))[0]
        while not any(part.prose or part in first_column for part in run[0]):
            yield run.pop(0)
        # A line under all the columns is a page number, or the heading of what comes next.
        if len(run) > 1 and _is_lone_line(*run[-2:]):
            yield from (joined(run[:-1]), run[-1])
        else:
            yield joined(run)


def _is_lone_line(above: list[Part[T]], band: list[Part[T]]) -> bool:
    upper, box = (Rect.around(part.box for part in parts) for parts in (above, band))
    return box.height < _LINE_POINTS and box.top - upper.bottom > box.height / 2


def in_order(parts: list[Part[T]]) -> list[Part[T]]:
    """Return the parts in the order in which they are read."""
    if len(parts) < 2:
        return parts
    groups = list(_sections(_bands(parts)))
    if len(groups) == 1:
        groups = _columns(parts)
    if len(groups) == 1 and (insets := min(_crossings(parts), key=_weight, default=None)):
        rest = [part for part in parts if part not in insets]
        top = min(part.box.top for part in rest if part.prose)
        # What stands at the head of the columns introduces them. The rest must not cut them.
        first = [part for part in insets if part.box.top < top + _LINE_POINTS]
        groups = [first, rest, [part for part in insets if part not in first]]
    if len(groups) == 1:
        return sorted(parts, key=lambda part: (part.box.top // _LINE_POINTS, part.box.left))
    return [part for group in groups for part in in_order(group)]
