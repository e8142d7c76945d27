"""Finds the combs of a form: rows of equal cells, each of which takes one character."""

from collections.abc import Iterator
from itertools import chain, groupby, pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.image.check_boxes import frame_in
from pagestream_page.image.ink import Ink, Mask, around, crop, kernel, sizes

_FEWEST_CELLS = 3
# In letter heights: from teeth that reach half way up a character, to cells for handwriting.
_LOWEST, _HIGHEST = 0.5, 5.5
_NARROWEST_CELL, _WIDEST_CELL = 1.2, 5
_SMALLEST_BOX = 1.4
# A character stands no further than this above the line of a comb that is open at the top.
_HIGHEST_FOOT = 1.3
# As shares of a cell's width: how far the others differ from it, and how thick its walls are.
_EVEN = 0.2
_THICKEST_WALL = 0.3
# In pixels: how far a box's corner may lie inside that of its bounds.
_CORNER = 4
# Check boxes stand further apart than this share.
_BOX_GAP = 0.4
# As a share of a comb's height: the ink that its lines put in a column, and that a tooth adds.
_LINES = 0.3
_TOOTH = 0.25
# One character has ink in at least this share of its columns.
_UNBROKEN = 0.95
# In letter heights. Anything smaller in a cell is a speck.
_SMALLEST_MARK = 0.12


# Where each tooth begins and ends, in pixels from the left of its comb.
Teeth = list[tuple[int, int]]


class Comb(NamedTuple):
    """Holds a comb and what is written in it."""

    box: Rect
    # The box of each character, for each run of cells that have one.
    words: list[list[Rect]]


def _teeth(own: Mask, size: float) -> Teeth:
    """Return the columns of a component's teeth, or none unless they come at even steps."""
    # The teeth may slope a little.
    ink = cv2.dilate(own, kernel(3, 0)).sum(axis=0)
    is_tooth = ink > np.median(ink) + _TOOTH * len(own)
    teeth = np.flatnonzero(np.diff(is_tooth, prepend=False, append=False)).reshape(-1, 2)
    steps = np.diff(teeth.mean(axis=1))
    if len(steps) < _FEWEST_CELLS or np.median(ink) > _LINES * len(own):
        return []
    pitch = np.median(steps)
    is_even = np.ptp(steps) < _EVEN * pitch and steps.sum() > own.shape[1] - pitch / 2
    is_thin = np.diff(teeth).max() < _THICKEST_WALL * pitch
    has_size = _NARROWEST_CELL < pitch / size < _WIDEST_CELL
    return (
        [(left, right) for left, right in teeth.tolist()]
        if is_even and is_thin and has_size
        else []
    )


def _characters(ink: Ink, box: Rect, teeth: Teeth) -> Iterator[Rect | None]:
    """Yield the box of the marks in each cell, or None for an empty one."""
    boxes = ink.components.boxes
    left, top, right, bottom = boxes.T
    highest = min(box.top, box.bottom - _HIGHEST_FOOT * ink.letter_height)
    is_mark = np.maximum(*sizes(boxes)) > _SMALLEST_MARK * ink.letter_height
    is_level = is_mark & (bottom > highest) & (top + bottom < 2 * box.bottom)
    for (start, _), (_, end) in pairwise(teeth):
        marks = boxes[is_level & (left > box.left + start) & (right < box.left + end)]
        yield around(marks) if len(marks) else None


def _holds_one_each(ink: Ink, words: list[list[Rect]]) -> bool:
    """Return whether no cell has two tall marks side by side, as a row of a table would."""
    inked = (ink.mask[crop(box)].any(axis=0) for word in words for box in word)
    return all(
        np.mean(columns) > _UNBROKEN or np.size(columns) < ink.letter_height for columns in inked
    )


def _joined_combs(ink: Ink) -> Iterator[tuple[Rect, Teeth]]:
    """Yield the box and the teeth of each comb whose cells share their walls."""
    size, components = ink.letter_height, ink.components
    width, height = sizes(components.boxes)
    has_size = (width > _FEWEST_CELLS * _NARROWEST_CELL * size) & (height < _HIGHEST * size)
    is_sparse = components.areas < _LINES * width * height
    for index in np.flatnonzero(has_size & is_sparse & (height > _LOWEST * size)):
        box, own = components.cut_out(int(index))
        if teeth := _teeth(own, size):
            yield box, teeth


def _rows_of_boxes(ink: Ink) -> Iterator[tuple[Rect, Teeth]]:
    """Yield the same for each comb whose cells are boxes with a little paper between them."""
    size, components = ink.letter_height, ink.components
    width, height = sizes(components.boxes)
    has_size = (np.minimum(width, height) > _SMALLEST_BOX * size) & (height < _HIGHEST * size)
    is_sparse = components.areas < _LINES * width * height
    candidates = np.flatnonzero(has_size & is_sparse)
    # Hardly any letter has ink in all its corners.
    left, top, right, bottom = components.boxes[candidates].T[..., None]
    inward = np.arange(_CORNER)
    corners = product((top + inward, bottom - 1 - inward), (left + inward, right - 1 - inward))
    is_square = np.all([ink.mask[corner].any(axis=1) for corner in corners], axis=0)
    cut_out = (components.cut_out(int(index)) for index in candidates[is_square])
    rows: list[list[Rect]] = []
    for box in sorted(box for box, own in cut_out if frame_in(own, size)):
        reach = box._replace(left=box.left - _BOX_GAP * box.width, top=box.centre[1])
        row = next((row for row in rows if row[-1].overlap(reach)), None)
        if row is None:
            rows.append(row := [])
        row.append(box)
    for row in rows:
        if len(row) >= _FEWEST_CELLS:
            start, edges = row[0].left, [*(box.left for box in row), row[-1].right]
            yield Rect.around(row), [(round(x - start), round(x - start)) for x in edges]


def find(ink: Ink) -> Iterator[Comb]:
    """Yield the combs of a page."""
    for box, teeth in chain(_joined_combs(ink), _rows_of_boxes(ink)):
        cells = groupby(_characters(ink, box, teeth), bool)
        words = [list(filter(None, run)) for is_filled, run in cells if is_filled]
        if _holds_one_each(ink, words):
            yield Comb(Rect.around([box, *(one for word in words for one in word)]), words)
