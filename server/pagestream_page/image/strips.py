"""Cuts a long strip, such as a till roll, into parts in which a model can make the print out."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from pagestream_page.results import part_path

# A strip is over so many times as long as it is wide, and over so many pixels long.
_SLENDER, _LONG = 4, 2500
# A part is at most so many times as high as it is wide, unless it would be lower than the second.
_PART, _LOWEST = 2, 1000
# In grey levels.
_INK = 60


def is_strip(width: int, height: int) -> bool:
    """Return whether a model would shrink a page of this size until its print is lost."""
    return height > max(_SLENDER * width, _LONG)


def write(image: Image.Image, page: Path) -> tuple[float, ...]:
    """Write the parts, cut between lines. Returns their edges, from 0 at the top to 1."""
    grey = np.asarray(image.convert("L"), np.int16)
    # A row of paper changes little from left to right, and so do its neighbours.
    busy = np.convolve(np.abs(np.diff(grey)).sum(axis=1), np.ones(7), "same")
    most, edges = max(_PART * image.width, _LOWEST), [0]
    while image.height - edges[-1] > most:
        highest = edges[-1] + min(most * 3 // 4, (image.height - edges[-1]) // 2)
        edges.append(highest + int(busy[highest : highest + most // 4].argmin()))
    edges.append(image.height)
    # A part with nothing on it would fail, so it stays with its neighbour.
    has_ink = [np.ptp(grey[top:bottom], axis=1).max() > _INK for top, bottom in pairwise(edges)]
    edges = [0, *[top for top, ink in zip(edges, has_ink, strict=False) if ink][1:], image.height]
    for index, (top, bottom) in enumerate(pairwise(edges)):
        image.crop((0, top, image.width, bottom)).save(part_path(page, index), "PPM")
    return tuple(edge / image.height for edge in edges)
