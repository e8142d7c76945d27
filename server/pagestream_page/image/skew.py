"""Measures how far a page's lines slope, from where its letters stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST, _COARSE, _FINE = 10.5, 0.25, 0.025
# A slope that is less than this, in degrees, costs no reader anything.
_NEGLIGIBLE = 0.4
_FEW_LETTERS = 20
# Letters line up so many times better at the true slope than at most others.
_CLEARLY = 1.25


def _alignment(feet: NDArray[Any], degrees: float, size: float) -> float:
    """How many pairs of letters share a baseline once the page is turned clockwise so far."""
    angle = np.radians(degrees)
    places = (feet[:, 1] * np.cos(angle) + feet[:, 0] * np.sin(angle)) * 12 / size
    counts = np.convolve(np.bincount((places - places.min()).astype(int)), [1, 2, 3, 2, 1])
    return float(counts @ counts)


def measure(letters: NDArray[Any]) -> float:
    """Return the degrees clockwise that level the lines of these boxes, or 0 in doubt."""
    if len(letters) < _FEW_LETTERS:
        return 0.0
    size = float(np.median(letters[:, 3] - letters[:, 1]))
    feet = np.column_stack([(letters[:, 0] + letters[:, 2]) / 2, letters[:, 3]])
    angles = np.arange(-_MOST, _MOST + _COARSE, _COARSE)
    scores = [_alignment(feet, angle, size) for angle in angles]
    angles = angles[np.argmax(scores)] + np.arange(-_COARSE, _COARSE, _FINE)
    best = max(angles, key=lambda angle: _alignment(feet, angle, size))
    score, level = _alignment(feet, best, size), _alignment(feet, 0, size)
    is_clear = score > _CLEARLY * np.median(scores) and score > 1.05 * level
    return round(float(best), 2) if is_clear and abs(best) >= _NEGLIGIBLE else 0.0
