"""Holds the loops over a page's pixels: scaling them, and making the model's numbers of them.

The model's input must be SGLang's own, and SGLang scales with Pillow's bicubic filter. Faster
filters, such as torch's, round otherwise and change one value in a hundred. This one has Pillow's
arithmetic, but blends whole rows, which a processor does many pixels at a time.
"""

from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from pagestream_engine.footprint import Size

# Each page has a thread of its own already.
cv2.setNumThreads(0)

# Rows of grey or RGB pixels.
Pixels = NDArray[np.uint8]

# Pillow's weights are whole numbers, with this many bits after the point.
_BITS = 22
# Pillow scales the height first if it shrinks an image that is this many times as high as wide.
_SLENDER = 100
# So many rows are scaled together, since they and their copies fit a core's cache.
_BAND = 128


class _Filter(NamedTuple):
    """Says, for each new row, which old rows it is made of, and how much each of them counts."""

    firsts: NDArray[np.int64]
    counts: NDArray[np.int64]
    weights: NDArray[np.int32]


def _cubic(distance: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return Keys's kernel for a = -0.5."""
    x = np.abs(distance)
    return np.where(
        x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5 * (x < 2)
    )


# A paper has four: for the width and the height, of the view and of the tiles.
@lru_cache(64)
def _filter(old: int, new: int) -> _Filter:
    step = old / new
    stretch = max(step, 1)
    centres = (np.arange(new) + 0.5) * step
    firsts = (centres - 2 * stretch + 0.5).astype(np.int64).clip(min=0)
    counts = (centres + 2 * stretch + 0.5).astype(np.int64).clip(max=old) - firsts
    taps = np.arange(2 * ceil(2 * stretch) + 1)
    shares = _cubic((firsts[:, None] + taps - centres[:, None] + 0.5) * (1 / stretch))
    shares *= taps < counts[:, None]
    # `sum` adds in another order than Pillow, and so can round differently.
    shares /= shares.cumsum(axis=1)[:, -1:]
    return _Filter(firsts, counts, (shares * 2**_BITS + np.copysign(0.5, shares)).astype(np.int32))


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def _blend_rows(old: Pixels, how: _Filter, new: Pixels) -> None:
    sums = np.empty(new.shape[1], np.int32)
    for row in range(len(new)):
        sums[:] = 1 << (_BITS - 1)
        for tap in range(how.counts[row]):
            pixels, weight = old[how.firsts[row] + tap], how.weights[row, tap]
            for column in range(len(sums)):
                sums[column] += weight * pixels[column]
        for column in range(len(sums)):
            new[row, column] = min(max(sums[column] >> _BITS, 0), 255)


def _with_height(image: Pixels, height: int) -> Pixels:
    result = np.empty((height, *image.shape[1:]), np.uint8)
    old, new = image.reshape(len(image), -1), result.reshape(height, -1)
    _blend_rows(old, _filter(len(image), height), new)
    return result


def _with_width(image: Pixels, width: int) -> Pixels:
    result = np.empty((len(image), width, *image.shape[2:]), np.uint8)
    old, new = image.reshape(len(image), -1), result.reshape(len(image), -1)
    for top in range(0, len(image), _BAND):
        band = old[top : top + _BAND]
        # Each column becomes a row, in which its channels follow one another.
        columns = np.asarray(cv2.transpose(band), np.uint8).reshape(image.shape[1], -1)
        scaled = _with_height(columns, width).reshape(-1, len(band))
        cv2.transpose(scaled, new[top : top + _BAND])
    return result


def resize(image: Pixels, size: Size) -> Pixels:
    """Return what Pillow's `Image.resize` gives for these pixels."""
    width, height = size
    if len(image) > max(_SLENDER * image.shape[1], height):
        return _with_width(_with_height(image, height), width)
    return _with_height(_with_width(image, width), height)


def look_up(image: Pixels, table: NDArray[Any], planes: NDArray[Any]) -> None:
    """Fill three planes with the table's entry for each pixel's red, green and blue."""
    if image.ndim == 2:
        planes[1:] = cv2.LUT(image, table, planes[0])
        return
    for channel, plane in zip(cv2.split(image), planes, strict=True):
        cv2.LUT(channel, table, plane)
