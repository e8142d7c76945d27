"""Tells print anywhere in a photo, at any angle, from the pattern of a desk or a cloth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagestream_page.image.glyph_statistics import is_inside, nearest
from pagestream_page.image.ink import Boxes, Components, Grey, Ink, painted, sizes

# A letter is at least this many pixels long, and at most this share of the image.
_SMALLEST = 6
_LARGEST = 1 / 12
# A scratch is more slender than a letter, and a crumb or a punch hole fills more of its box.
_SLENDER = 6
_SOLID = 0.72
# A mark, and a window twice its size, are each sampled this many times each way.
_SAMPLES = 9
# As a share of the shade around it, or of mid-grey. A fainter mark is a fibre or a stain.
_FAINTEST = 0.12
# A letter's contrast is at least this many times the grain around it.
_PROMINENT = 12
# The marks of a word exceed that by this much in all. The fibres in cardboard reach half of it.
_WORD = 40
# No mark adds more than this, so one that stands alone counts only if it has a letter's size.
_MOST_FROM_ONE = 50


def _samples(grey: Grey, boxes: Boxes, margin: float) -> NDArray[np.float32]:
    """Return a grid of shades for each box, widened on each side by a share of its size."""
    steps = np.linspace(-margin, 1 + margin, _SAMPLES)
    x, y = (
        (boxes[:, [axis]] + steps * (extent[:, None] - 1)).astype(int).clip(0, limit - 1)
        for axis, extent, limit in zip((0, 1), sizes(boxes), grey.shape[::-1], strict=True)
    )
    return np.asarray(grey[y[:, :, None], x[:, None]], np.float32)


def _prominence(grey: Grey, boxes: Boxes) -> NDArray[Any]:
    """Return how many times each mark's contrast is the grain around it, or 0 for no letter."""
    window = _samples(grey, boxes, 0.5)
    shade = np.median(window, axis=(1, 2), keepdims=True)
    deviations = np.abs(window - shade)
    # The other letters of a word take up much of the window, so only its quietest third counts.
    grain = np.quantile(deviations, 1 / 3, axis=(1, 2)) + 0.5
    contrast = np.abs(_samples(grey, boxes, 0) - shade).max(axis=(1, 2))
    is_dark = contrast > _FAINTEST * np.maximum(shade.ravel(), 128)
    # A letter has paper all around it, which a sliver of the sheet's edge has not.
    ninths = deviations.reshape(-1, 3, _SAMPLES // 3, 3, _SAMPLES // 3).min(axis=(2, 4))
    is_enclosed = ninths[:, ::2, ::2].max(axis=(1, 2)) < contrast / 4
    return np.where(is_dark & is_enclosed, contrast / grain, 0)


def _words(boxes: Boxes, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return for each box the number of its group, whose gaps are less than their size."""
    reach = np.maximum(*sizes(boxes))[:, None] // 3 * [-1, -1, 1, 1]
    cells = painted(tuple(side // _SMALLEST + 1 for side in shape), (boxes + reach) // _SMALLEST)
    columns, rows = (boxes[:, :2] // _SMALLEST).T
    return np.asarray(Components.of(cells).labels[rows, columns])


def bearing(centres: NDArray[Any]) -> float:
    """Return the radians by which the lines of some letters slope, less any quarter turns."""
    across, down = (centres[nearest(centres, centres, 2)[:, 1]] - centres).T
    return float(np.angle(np.exp(4j * np.arctan2(down, across)).sum()) / 4)


def find(ink: Ink) -> Boxes:
    """Return the boxes of the marks that look like letters."""
    boxes, areas = ink.components.boxes, ink.components.areas
    width, height = sizes(boxes)
    shorter, longer = np.minimum(width, height), np.maximum(width, height)
    has_size = (longer >= _SMALLEST) & (longer <= _LARGEST * max(ink.grey.shape))
    has_shape = (longer < _SLENDER * shorter) & (areas < _SOLID * width * height)
    marks = np.flatnonzero(has_size & has_shape & is_inside(boxes, ink.grey.shape))
    excess = _prominence(ink.grey, boxes[marks]) - _PROMINENT if len(marks) else np.empty(0)
    marks, excess = marks[excess > 0], excess[excess > 0]
    if not len(marks):
        return np.empty((0, 4))
    # Dust and hairs can stand out as print does, but they have less ink than the usual letter.
    weights = np.minimum(areas[marks] / np.median(areas[marks]), 1)
    words = _words(boxes[marks], ink.grey.shape)
    evidence = np.bincount(words, weights * np.minimum(excess, _MOST_FROM_ONE))
    return np.asarray(boxes[marks[evidence[words] > _WORD]])
