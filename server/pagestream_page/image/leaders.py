"""Finds rows of dots and dashes, such as the leaders of a contents page, which are not text."""

from typing import Any

import cv2
import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Boxes, Ink, around, kernel, painted, sizes

# These are in letter heights.
_TALLEST_DOT = 0.45
_LONGEST_DASH = 8
_WIDEST_GAP = 2.6
# A dot this near above or below a letter belongs to it.
_ACCENT_GAP = 0.3
_LEVEL = 0.1
_LONG_ROW = 10
# An ellipsis and a full stop are fewer.
_FEWEST_DOTS = 5
# Most steps from one dot to the next are within this share of the usual one.
_EVEN = 0.25
_EVEN_SHARE = 0.7
# The work is done on a grid with this many cells to a letter's height.
_CELLS = 6


def _is_row(dots: Boxes, size: float) -> bool:
    """Return whether marks follow each other in one line at even steps, unlike specks."""
    dots = dots[dots[:, 0].argsort()]
    steps, rises = np.diff(dots[:, :2] + dots[:, 2:], axis=0).T / 2
    usual = np.median(steps)
    is_level = np.abs(rises) <= max(_LEVEL * size, 1)
    is_even = np.abs(steps - usual) <= max(_EVEN * usual, 1)
    # A worn ruling line breaks into pieces of any length.
    is_long = around(dots).width > _LONG_ROW * size and sizes(dots)[0].mean() > usual / 3
    return bool(usual > 1 and np.mean(is_level & (is_even | is_long)) >= _EVEN_SHARE)


def find(ink: Ink) -> list[Rect]:
    """Return the box of each dot and dash in such a row."""
    boxes = ink.components.boxes * (_CELLS / ink.letter_height)
    width, height = (side / _CELLS for side in sizes(boxes))
    is_low = height <= _TALLEST_DOT
    dots = np.flatnonzero(is_low & (width <= _LONGEST_DASH) & (2 * width >= height))
    if len(dots) < _FEWEST_DOTS:
        return []
    shape = tuple(int(side) + 2 for side in boxes[:, [3, 2]].max(axis=0))
    margin = np.array([0, -1, 0, 1]) * _ACCENT_GAP * _CELLS
    # A table's frame is no letter, and would hide all that is in it.
    letters = painted(shape, boxes[~is_low & (height < 4)] + margin)
    marks = painted(shape, boxes[dots])
    rows: Any = cv2.dilate(marks, kernel(_WIDEST_GAP * _CELLS, 0)) > letters
    _, labels = cv2.connectedComponents(rows.view(np.uint8), connectivity=4)
    x, y = ((boxes[dots, :2] + boxes[dots, 2:]) / 2).astype(int).T
    row_of = labels[y, x]
    long_rows = np.flatnonzero(np.bincount(row_of) >= _FEWEST_DOTS)
    found = (ink.components.boxes[dots[row_of == row]] for row in long_rows if row)
    return [Rect(*dot) for row in found if _is_row(row, ink.letter_height) for dot in row.tolist()]
