"""Measures how far a page's lines slope, from where its letters stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# In degrees: the steepest slope that is looked for, and the steps of the search.
_STEEPEST = 10.5
_COARSE, _FINE = 0.25, 0.025
# A slope that is less than this, in degrees, costs no reader anything.
_NEGLIGIBLE = 0.4
_FEW_LETTERS = 20
# Points line up so many times better at the true slope than at most others, and than level.
_OVER_MOST = 1.25
_OVER_LEVEL = 1.05
# In letter heights. Points that are this near to one line are on it.
_ON_LINE = 1 / 8
# In standard deviations. Noise reaches 4 at its best slope, and a line of 20 letters about 30.
_BEYOND_CHANCE = 6


def _places(points: NDArray[Any], degrees: float) -> NDArray[np.float64]:
    """Return how far down each point is once the page is turned clockwise so far."""
    angle = np.radians(degrees)
    return np.asarray(points[:, 1] * np.cos(angle) + points[:, 0] * np.sin(angle))


def alignment(places: NDArray[Any], size: float) -> float:
    """Score how many pairs of places are about the same, for letters of this height."""
    steps = (places - places.min()) * 12 / size
    counts = np.convolve(np.bincount(steps.astype(int)), [1, 2, 3, 2, 1])
    return float(counts @ counts)


def _is_beyond_chance(places: NDArray[Any], size: float) -> bool:
    """Return whether more pairs share a line than would if they were spread evenly around it."""
    places = np.sort(places)
    following = np.arange(1, len(places) + 1)
    on_line, nearby = (
        (np.searchsorted(places, places + reach) - following).sum()
        for reach in (_ON_LINE * size, size)
    )
    expected = _ON_LINE * nearby
    return bool(on_line - expected > _BEYOND_CHANCE * np.sqrt(expected + 1))


def levelling(points: NDArray[Any], size: float) -> float:
    """Return the degrees clockwise that put points on level lines, or 0 in doubt.

    `size` is the height of the letters that the points belong to.
    """

    def score(degrees: float) -> float:
        return alignment(_places(points, degrees), size)

    angles = np.arange(-_STEEPEST, _STEEPEST + _COARSE, _COARSE)
    scores = [score(angle) for angle in angles]
    best = max(angles[np.argmax(scores)] + np.arange(-_COARSE, _COARSE, _FINE), key=score)
    is_clear = score(best) > max(_OVER_MOST * np.median(scores), _OVER_LEVEL * score(0))
    if abs(best) >= _NEGLIGIBLE and is_clear and _is_beyond_chance(_places(points, best), size):
        return round(float(best), 2)
    return 0.0


def feet(letters: NDArray[Any]) -> NDArray[np.float64]:
    """Return the middle of the lower side of each box."""
    return np.column_stack([(letters[:, 0] + letters[:, 2]) / 2, letters[:, 3]])


def measure(letters: NDArray[Any]) -> float:
    """Return the degrees clockwise that level the lines of these boxes, or 0 in doubt."""
    if len(letters) < _FEW_LETTERS:
        return 0.0
    return levelling(feet(letters), float(np.median(letters[:, 3] - letters[:, 1])))
