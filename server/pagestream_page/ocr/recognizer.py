"""Defines what the pipeline needs of a line recogniser."""

import statistics
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect, Word

# Rows of pixels, from 0 for black to 255 for white.
Grey = NDArray[np.uint8]


def confidence(words: Sequence[Word]) -> float:
    """Return a line's mean confidence, in which a long word counts for more, or 0 with no words."""
    weights = [len(word.text) for word in words]
    return statistics.fmean([word.confidence for word in words], weights) if words else 0


class Recognizer(Protocol):
    """Finds and reads lines of print. Its methods are called from one thread for each core."""

    name: str
    revision: str
    languages: tuple[str, ...]
    language_advice: str
    # In pixels: how high letters are made for `find_lines`, at a first reading and at a retry.
    # With None it is not asked, and the rows of letters that the ink shows are the lines.
    letter_heights: tuple[float | None, float]
    # The longest side of an image for `find_lines`.
    tile: int

    def find_lines(self, image: Grey, language: str) -> list[Rect]:
        """Return the boxes of the lines of print, in the image's pixels."""

    def read_line(self, image: Grey, language: str) -> list[Word]:
        """Return the words of one line of dark print, in reading order."""
