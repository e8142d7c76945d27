"""Joins a photo's straight edges into the outlines that a sheet of paper may have.

An outline has all the print inside it, and its edges end where they meet. So it cuts no print off,
and the edge of a banner, a fold or a shadow is not taken for a side.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.image.edges import STRAY, Edges, Line, distances
from pagestream_page.image.warp import Points

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)

_LINES_PER_SIDE = 3
# An edge runs along at least this share of a side, since a thumb or a clip may hide the rest.
_SEEN = 0.75
# In the thumbnail's pixels. An edge that goes on this far beyond a corner has not ended there.
_OVERSHOOT = 24
# A step that is this many times weaker than another is a crease, a shadow or the desk's pattern.
_WEAKER = 5
# As shares of the image. A smaller sheet is a label in a picture, and a larger one gains nothing.
_SMALLEST, _LARGEST = 0.05, 0.9
# As a share of the image. A banner or a side bar leaves more than this of its page.
_MOST_OF_PAGE = 0.5
# In degrees. An outline that is open on one side and further from square may be a shadow's.
_SLANT = 18
# In degrees. Sides that are this near to square, and skewed by less, may be printed on a scan.
_SQUARE = 0.6
_SCAN_SKEW = 10
# A step in the logarithm of brightness that is more than the grain of cardboard.
_DETAIL = 0.08
# A background is plain if at most this share of its pixels have such a step.
_PLAIN = 0.004


def _clipped(polygon: Points, line: Line) -> Points:
    """Return the part of a convex polygon that a line faces."""
    depths, kept = distances(polygon, line), []
    for index, (point, depth) in enumerate(zip(polygon, depths, strict=True)):
        last, last_depth = polygon[index - 1], depths[index - 1]
        if depth * last_depth < 0:
            kept.append(last + (point - last) * last_depth / (last_depth - depth))
        if depth >= 0:
            kept.append(point)
    return np.array(kept).reshape(-1, 2)


@dataclass(frozen=True)
class Outline:
    """Holds the lines that may be a sheet's sides, in the pixels of the edges' thumbnail."""

    edges: Edges
    # The top, right, bottom and left, each facing inwards. None for one that is beyond the frame.
    sides: Sequence[Line | None]

    @cached_property
    def seen(self) -> list[Line]:
        """The sides that are in the frame."""
        return [side for side in self.sides if side is not None]

    @cached_property
    def polygon(self) -> Points:
        """The part of the frame that is inside."""
        polygon = UNIT_SQUARE * self.edges.size
        for side in self.seen:
            polygon = _clipped(polygon, side)
        return polygon

    @cached_property
    def share(self) -> float:
        """The share of the frame that is inside."""
        shares = (self.polygon / self.edges.size).astype(np.float32)
        return cv2.contourArea(shares) if len(shares) else 0

    @cached_property
    def tilts(self) -> NDArray[np.float64]:
        """The degrees by which each side that is seen is from level or plumb."""
        return np.array([(np.degrees(np.arctan2(b, a)) + 45) % 90 - 45 for a, b, _ in self.seen])

    @property
    def slant(self) -> float:
        """The most degrees by which two sides miss being parallel or at right angles."""
        return float(np.abs((self.tilts[:, None] - self.tilts + 45) % 90 - 45).max())

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """How much brighter it is inside each side than outside, or 0 if no edge fits the side."""
        return np.array([self._step(side) for side in self.seen])

    def extent(self, side: Line) -> tuple[float, float]:
        """Return the places along a side at which it starts and ends."""
        ends = self.polygon[np.abs(distances(self.polygon, side)) < 0.001] @ [side[1], -side[0]]
        return (ends.min(), ends.max()) if len(ends) else (0, 0)

    def _step(self, side: Line) -> float:
        start, end = self.extent(side)
        is_on = self.edges.on(side)
        places = self.edges.points[is_on] @ [side[1], -side[0]]
        steps = self.edges.steps[is_on] @ side[:2]
        is_within = (places > start) & (places < end)
        if end - start < _OVERSHOOT or not is_within.any():
            return 0
        step = float(np.median(steps[is_within]))

        def covered(start: float, end: float, is_counted: Any) -> float:
            seen = places[is_counted & (places >= start) & (places < end)]
            # A slanting edge has a pixel only in every second step along it.
            return len(np.unique(seen // 2)) * 2 / (end - start)

        # Beyond a corner, the desk's pattern may happen to run on, but it is fainter.
        is_bold = np.abs(steps) > abs(step) / 2
        beyond = max(covered(at, at + _OVERSHOOT, is_bold) for at in (start - _OVERSHOOT, end))
        within = covered(start, end, steps * step > step**2 / _WEAKER)
        return step if within >= _SEEN > beyond else 0

    @property
    def is_closed(self) -> bool:
        """Whether edges of like strength enclose an area that is worth cutting out."""
        is_seen = np.array([side is not None for side in self.sides])
        has_corner = (is_seen & np.roll(is_seen, 1)).any()
        if not _SMALLEST < self.share < (_LARGEST if has_corner else _MOST_OF_PAGE):
            return False
        if not is_seen.all() and self.slant > _SLANT:
            return False
        return bool(np.abs(self.steps).min() > np.abs(self.steps).max() / _WEAKER)

    @property
    def is_even(self) -> bool:
        """Whether it is brighter inside all of its sides, or darker inside all."""
        return not self.steps.min() < 0 < self.steps.max()

    def _is_plain_outside(self) -> bool:
        edges = self.edges
        is_detail = np.any([distances(edges.points, side) < -STRAY for side in self.seen], axis=0)
        is_detail &= edges.strengths > _DETAIL
        # The backing that a receipt lies on has long edges of its own.
        for is_on in map(edges.on, edges.lines):
            if is_on.sum() > min(edges.size) / 2:
                is_detail &= ~is_on
        return bool(is_detail.sum() < _PLAIN * (1 - self.share) * np.prod(edges.size))

    @property
    def may_be_design(self) -> bool:
        """Whether it may be a scan's tinted box, or its white box on a picture."""
        is_photo = self.slant > _SQUARE or np.abs(self.tilts).max() > _SCAN_SKEW
        if is_photo and len(self.seen) > 2:
            return False
        return bool(self.steps.min() < 0) or not self._is_plain_outside()


def around(printed: Points, bearing: float, edges: Edges) -> Iterator[Outline]:
    """Yield the outlines that hold some points of print, from the smallest up.

    The lines of that print slope by `bearing` radians.
    """
    groups: list[list[Line]] = [[], [], [], []]
    for line in edges.lines:
        inward = line * np.sign(distances(printed, line).mean())
        if distances(printed, inward).min() > -STRAY:
            quarters = (np.arctan2(-inward[0], inward[1]) - bearing) / (np.pi / 2)
            groups[round(quarters) % 4].append(inward)
    choices = product(*([*group[:_LINES_PER_SIDE], None] for group in groups))
    closed = [outline for sides in choices if (outline := Outline(edges, sides)).is_closed]
    # One that is darker inside only some of its sides may run along a banner, inside the sheet.
    most_even = max((len(outline.seen) for outline in closed if outline.is_even), default=0)
    for outline in sorted(closed, key=lambda outline: outline.share):
        if outline.is_even or len(outline.seen) > most_even:
            yield outline
