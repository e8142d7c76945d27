"""Makes a mesh of any smooth map from the page that is read to the original, and draws by it."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream_page.decode.source import MAX_TILED_EDGE, fitting
from pagestream_page.placement import Mesh

# An array whose last axis is x and y.
Points = NDArray[Any]

# The finest mesh has this many cells each way.
_CELLS = 32
# As a share of the page, which is about a pixel: how far a coarser mesh may stray from that one.
_TOLERANCE = 0.0004
_DECIMALS = 5
# The place of every pixel takes eight bytes, so only this many rows are drawn at a time.
_BAND = 256


def linear_weights(places: NDArray[Any], knots: int) -> NDArray[np.float32]:
    """Return for each place, from 0 to 1, the weights that interpolate evenly spaced knots."""
    distances = np.abs(places[..., None] * (knots - 1) - np.arange(knots))
    return np.asarray(np.maximum(1 - distances, 0), np.float32)


def _fewest_rows(grid: Points) -> Points:
    """Leave out the rows that lie on the straight way between those around them."""
    for step in 32, 16, 8, 4, 2:
        rows = grid[::step]
        between = np.tensordot(linear_weights(np.linspace(0, 1, len(grid)), len(rows)), rows, 1)
        if np.abs(between - grid).max() < _TOLERANCE:
            return rows
    return grid


def mesh_of(to_original: Callable[[Points], Points], aspect: float) -> Mesh:
    """Sample a map, whose points run from 0 to 1, no more finely than it needs."""
    steps = np.linspace(0, 1, _CELLS + 1)
    grid = to_original(np.dstack(np.meshgrid(steps, steps)))
    grid = _fewest_rows(_fewest_rows(grid).swapaxes(0, 1)).swapaxes(0, 1)
    return Mesh([[(x, y) for x, y in row] for row in grid.round(_DECIMALS).tolist()], aspect)


def _size(grid: Points, aspect: float) -> tuple[int, int]:
    """Return the size of a page that has as many pixels as its outline holds in the original."""
    outline = np.vstack([grid[0], grid[:, -1], grid[-1, ::-1], grid[::-1, 0]])
    height = math.sqrt(cv2.contourArea(outline) / aspect)
    height *= min(fitting(height * aspect, height, MAX_TILED_EDGE), 1)
    return max(round(height * aspect), 1), max(round(height), 1)


def _middles(count: int, knots: int) -> NDArray[np.float32]:
    return linear_weights((np.arange(count) + 0.5) / count, knots)


def drawn(image: Image.Image, mesh: Mesh) -> Image.Image:
    """Draw the page that a mesh marks out. What lies beyond the image gets the paper's shade."""
    pixels = np.asarray(image)
    grid = (np.array(mesh.rows) * image.size - 0.5).astype(np.float32)
    width, height = _size(grid, mesh.aspect)

    def places(across: int, down: int) -> tuple[Points, Points, Points]:
        x, y = grid.transpose(2, 0, 1) @ _middles(across, grid.shape[1]).T
        return _middles(down, len(grid)), x, y

    rows, x, y = places(32, 32)
    samples = cv2.remap(pixels, rows @ x, rows @ y, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
    paper = np.atleast_1d(np.median(samples, axis=(0, 1))).tolist()
    rows, x, y = places(width, height)
    bands = [
        cv2.remap(pixels, band @ x, band @ y, cv2.INTER_CUBIC, borderValue=paper)
        for band in np.split(rows, range(_BAND, height, _BAND))
    ]
    return Image.fromarray(np.concatenate(bands))
