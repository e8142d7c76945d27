"""Finds how the lines of a page bend, as near a book's spine or across two facing pages.

Letters are chained into lines, and one smooth displacement is fitted that puts the letters of each
line at one height. Then each page's margin is made plumb.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagestream_page.image import skew
from pagestream_page.image.glyph_statistics import corners_of, is_inside
from pagestream_page.image.ink import Boxes, Ink, sizes
from pagestream_page.image.warp import Points, linear_weights

Indexes = NDArray[np.intp]

# In letter heights: the range of a letter's own height, and the widest gap within a line.
_LOWEST, _TALLEST = 0.6, 2.2
_WIDEST_GAP = 1.5
_GAP_SAMPLES = 10
# Each letter is compared with those so many places further on in its line.
_STEPS = 2, 4, 8, 16
# The slope is first looked at in so many tiles, each of which needs so many pairs of letters.
_TILES_ACROSS, _TILES_DOWN = 8, 3
_FEW_PAIRS = 6
# About 1.2 degrees. A page with no steeper tile is flat.
_FLAT_SLOPE = 0.02
# The displacement is linear between so many knots across the page, and a parabola down it.
_KNOTS = 33
_DEGREE = 2
# How much the fit resists a bend across the page, and a change of the bend down it.
_STIFFNESS = 2.0
_EVENNESS = 0.1
# In letter heights, for each round of the fit: a pair that is further off has a descender.
_TOLERANCES = 1, 0.5, 0.25, 0.12, 0.08, 0.08
# More pairs than this make the fit no better.
_MOST_PAIRS = 4000
# Flattening must move some letters this many letter heights, and align them so many times better.
_WORTHWHILE = 0.5
_BETTER = 1.2
# In letter heights. Two pages have a gap this wide between them, in the middle half of the print.
_GUTTER = 4
# A margin needs this many lines to show its slope.
_FEW_LINES = 5
_INVERSION_ROUNDS = 12


def _terms(points: Points) -> NDArray[np.float32]:
    """Return the weight of each of the displacement's numbers at points from 0 to 1."""
    x, y = points.reshape(-1, 2).clip(0, 1).T
    powers = np.vander(2 * y - 1, _DEGREE + 1, increasing=True).astype(np.float32)
    return (powers[:, :, None] * linear_weights(x, _KNOTS)[:, None]).reshape(len(x), -1)


@dataclass(frozen=True)
class Bend:
    """Holds the map between a page and its flat copy. Lengths are in the page's pixels."""

    size: Points
    # The corners of the box around the letters. Beyond it the displacement stays as it is there.
    printed: Points
    numbers: NDArray[Any]
    # Places across the page, and how far the margin at each moves right for each pixel down.
    leans: tuple[NDArray[Any], NDArray[Any]]
    # The corners of the flat page.
    bounds: Points

    def shift(self, points: Points) -> Points:
        """Return how far points of the page lie from their places on the flat one."""
        start, end = self.printed
        down = _terms((points - start) / (end - start)) @ self.numbers
        x, y = points.reshape(-1, 2).T
        across = np.interp(x, *self.leans) * (y - (start[1] + end[1]) / 2)
        return np.column_stack([across, down]).reshape(points.shape)

    def on_page(self, points: Points) -> Points:
        """Map points of the flat page to the page, both from 0 to 1."""
        start, end = self.bounds
        found = flat = start + points * (end - start)
        for _ in range(_INVERSION_ROUNDS):
            found = flat + self.shift(found)
        return np.asarray(found / self.size)

    @property
    def aspect(self) -> float:
        """The flat page's width over its height."""
        width, height = self.bounds[1] - self.bounds[0]
        return float(width / height)


def _successors(ink: Ink, size: float) -> Indexes:
    """Return for each component the next letter in its line, or -1. The last item is for -1."""
    labels, boxes = ink.components.labels, ink.components.boxes
    width, height = sizes(boxes)
    is_letter = (height > _LOWEST * size) & (height < _TALLEST * size) & (width < 4 * size)
    letters = np.flatnonzero(is_letter)
    _, top, right, bottom = boxes[letters].T
    reach = np.arange(0, _WIDEST_GAP * size, max(size // _GAP_SAMPLES, 1)).astype(int)
    columns = np.minimum(right[:, None] + reach, labels.shape[1] - 1)
    met = labels[(top + bottom)[:, None] // 2, columns] - 1
    is_next = np.append(is_letter, False)[met] & (met != letters[:, None])
    first = np.arange(len(letters)), is_next.argmax(axis=1)
    successors = np.full(len(boxes) + 1, -1)
    successors[letters] = np.where(is_next[first], met[first], -1)
    return successors


def _pairs(successors: Indexes) -> list[Indexes]:
    """Return for each of `_STEPS` the pairs of letters that are so far apart in a line."""
    pairs = []
    for _ in _STEPS:
        successors = successors[successors]
        firsts = np.flatnonzero(successors >= 0)
        pairs.append(np.column_stack([firsts, successors[firsts]]))
    return pairs


def _slopes_somewhere(pairs: Points) -> bool:
    """Return whether the lines slope in some part of the page. A flat page stops here."""
    middles, (across, down) = pairs.mean(axis=1), (pairs[:, 1] - pairs[:, 0]).T
    shares = (middles - middles.min(axis=0)) / (np.ptp(middles, axis=0) + 1)
    tiles = (shares * [_TILES_ACROSS, _TILES_DOWN]).astype(int) @ [_TILES_DOWN, 1]
    enough = np.maximum(np.bincount(tiles) / 2, _FEW_PAIRS)
    falling, rising = (np.bincount(tiles, sign * down > _FLAT_SLOPE * across) for sign in (1, -1))
    return bool((np.maximum(falling, rising) > enough).any())


def _fit(pairs: Points, rises: NDArray[Any], size: float) -> NDArray[Any]:
    """Fit the displacement to the rises within pairs of points, by reweighted least squares."""
    terms = _terms(pairs[:, 1]) - _terms(pairs[:, 0])
    slopes, bends = (np.diff(np.eye(_KNOTS), order, axis=0) for order in (1, 2))
    powers = np.arange(_DEGREE + 1)
    resistance = np.kron(np.diag(_STIFFNESS * (1 + powers)), bends.T @ bends)
    resistance += np.kron(np.diag(_EVENNESS * powers), slopes.T @ slopes)
    # The pairs tell nothing of the height of a whole line, so on average it stays.
    resistance += np.kron(np.eye(_DEGREE + 1), np.full((_KNOTS, _KNOTS), 1 / _KNOTS))
    weights = np.ones(len(pairs), np.float32)
    for tolerance in _TOLERANCES:
        weighted = terms.T * weights
        numbers = np.linalg.solve(weighted @ terms + resistance, weighted @ rises)
        errors = (terms @ numbers - rises) / (tolerance * size)
        weights = (1 / (1 + errors**2) ** 2).astype(np.float32)
    return numbers


def _spans(letters: Boxes, size: float) -> list[tuple[float, float]]:
    """Return the span of the letters across the image, or one for each side of a gutter."""
    lefts = np.sort(letters[:, 0])
    is_central = np.abs(lefts[1:] - (lefts[0] + lefts[-1]) / 2) < np.ptp(lefts) / 4
    gaps = np.diff(lefts) * is_central
    widest = int(gaps.argmax())
    if gaps[widest] < _GUTTER * size:
        return [(lefts[0], lefts[-1])]
    return [(lefts[0], lefts[widest]), (lefts[widest + 1], lefts[-1])]


def _lean(starts: Boxes, size: float) -> float:
    """Return how far the margin moves right for each pixel down, from its lines' first letters."""
    if len(starts) < _FEW_LINES:
        return 0
    return float(-np.tan(np.radians(skew.levelling(starts[:, [3, 0]], size))))


def _is_worthwhile(bend: Bend, pages: list[Points], size: float) -> bool:
    """Return whether the feet of some page's letters line up far better, and of none worse."""
    gains, farthest = [], 0
    for feet in pages:
        heights, moves = feet[:, 1], bend.shift(feet)[:, 1]
        gains.append(skew.alignment(heights - moves, size) / skew.alignment(heights, size))
        farthest = max(farthest, np.ptp(moves))
    return farthest > _WORTHWHILE * size and max(gains) > _BETTER and min(gains) > 1 / _BETTER


def find(ink: Ink) -> Bend | None:
    """Find the bend of an upright page's lines. None if they are straight, or in doubt."""
    size, boxes = ink.letter_height, ink.components.boxes
    successors = _successors(ink, size)
    feet, pairs = skew.feet(boxes), _pairs(successors)
    short = np.vstack(pairs[1:3])
    if len(short) < _FEW_PAIRS or not _slopes_somewhere(feet[short]):
        return None
    letters = np.unique(pairs[0])
    printed = np.array([boxes[letters, :2].min(axis=0), boxes[letters, 2:].max(axis=0)])
    ends = feet[np.vstack(pairs)]
    ends = ends[:: len(ends) // _MOST_PAIRS + 1]
    shares = (ends - printed[0]) / (printed[1] - printed[0])
    numbers = _fit(shares, ends[:, 1, 1] - ends[:, 0, 1], size)
    spans, lefts = _spans(boxes[letters], size), boxes[letters, 0]
    pages = [letters[(lefts >= left) & (lefts <= right)] for left, right in spans]
    starts = np.setdiff1d(pairs[1][:, 0], successors)
    leans = [_lean(boxes[np.intersect1d(starts, page)], size) for page in pages]
    frame = np.array([(0, 0), ink.grey.shape[::-1]])
    bend = Bend(frame[1], printed, numbers, (np.ravel(spans), np.repeat(leans, 2)), frame)
    if not _is_worthwhile(bend, [feet[page] for page in pages], size):
        return None
    # The flat page is made large enough for every mark but the scanner's edges.
    corners = corners_of(boxes[is_inside(boxes, ink.grey.shape)])
    reached = np.vstack([frame, corners - bend.shift(corners)])
    return replace(bend, bounds=np.array([reached.min(axis=0), reached.max(axis=0)]))
