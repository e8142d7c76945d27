"""Finds the check boxes and radio buttons of a paper form, and tells which are marked."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from pagestream_page.geometry import Rect, Word
from pagestream_page.image.ink import PLAIN_CONTRAST, Boxes, Ink, crop, kernel, sizes

# These are in letter heights.
_SMALLEST_BOX, _LARGEST_BOX = 1.05, 4.5
# A tick may reach out of its box, up to this size in all.
_LARGEST_TICK = 7
# An empty ring that is smaller may be a capital O.
_PLAIN_RING = 1.7

# These are shares of a box's side.
# The paper on each side of it, of which the letters of a word have less.
_CLEARANCE = 0.25
# Its label begins within this.
_LABEL_GAP = 2
# Its lines lie within this of its edge, and are at least this long.
_FRAME = 0.16
_WHOLE_SIDE = 0.92
# A box is no more than this many times as wide as high, or as high as wide.
_SQUARE = 1.35
_ROUND = 1.1
# Less ink than this share of its inside is a speck, and more than this share fills it in.
_MARKED = 0.04
_FILLED = 0.85
# Boxes that differ by less than this share are of one form.
_SAME_SIZE = 0.1


class CheckBox(NamedTuple):
    """Holds a check box or a radio button."""

    # With its tick.
    box: Rect
    is_checked: bool

    def is_before(self, line: Rect) -> bool:
        """Return whether a text line begins just after the box, as its label does."""
        is_level = line.top < self.box.centre[1] < line.bottom
        return (
            is_level
            and self.box.centre[0] < line.left < self.box.right + _LABEL_GAP * self.box.height
        )

    def is_after(self, line: Rect) -> bool:
        """Return whether a text line stands to the left of the box, as its question may."""
        return line.top < self.box.centre[1] < line.bottom and line.right < self.box.centre[0]

    def as_word(self) -> Word:
        """Return the box as Markdown writes one."""
        return Word("[x]" if self.is_checked else "[ ]", self.box)


class _Shape(NamedTuple):
    """Holds a mark that may be a check box."""

    whole: Rect
    frame: Rect
    is_round: bool
    # The share of its inside that is ink.
    fill: float


def _is_crowded(ink: Ink, box: Rect, reach: float) -> bool:
    """Return whether there is more than a speck within `reach` of either side of a box."""
    sides = (
        box._replace(left=box.left - reach, right=box.left - 1),
        box._replace(left=box.right + 1, right=box.right + reach),
    )
    return any(np.count_nonzero(ink.mask[crop(side)]) > box.height / 4 for side in sides)


def _are_in_words(ink: Ink, boxes: Boxes) -> Any:
    """Return which boxes have ink close beside them, from a few pixels, which is quick."""
    left, top, right, bottom = boxes.T[..., None, None]
    rows = (top + (bottom - top) * np.linspace(0.2, 0.95, 6)[:, None]).astype(int)
    reaches = 1 + np.linspace(0.1, 1, 4) * _CLEARANCE * ink.letter_height
    columns = np.concatenate([left - 1 - reaches, right + reaches], axis=2).astype(int)
    return np.count_nonzero(ink.mask[rows, columns.clip(0, ink.mask.shape[1] - 1)], axis=(1, 2)) > 1


def frame_in(own: Any, size: float) -> Rect | None:
    """Return the square in a component whose four sides are straight and reach its corners."""
    slack = cv2.dilate(own, kernel(3, 3))
    runs = [
        cv2.morphologyEx(slack, cv2.MORPH_OPEN, line, borderValue=0)
        for line in (kernel(0.9 * size, 0), kernel(0, 0.9 * size))
    ]
    rows, columns = np.flatnonzero(runs[0].any(axis=1)), np.flatnonzero(runs[1].any(axis=0))
    if not (len(rows) and len(columns)):
        return None
    frame = Rect(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
    shorter, longer = sorted((frame.width, frame.height))
    if shorter < size or longer > _SQUARE * shorter:
        return None
    square, rim = own[crop(frame)], max(round(_FRAME * shorter), 2)
    turns = [np.rot90(square, turn) for turn in range(4)]
    has_sides = all(turned[:rim].any(axis=0).mean() >= _WHOLE_SIDE for turned in turns)
    # A D or a square O has sides too, but is round at some corners.
    corner = max(round(0.6 * rim), 2)
    return frame if has_sides and all(turned[:corner, :corner].any() for turned in turns) else None


def _is_ring(own: Any) -> bool:
    """Return whether a component's outline is a circle."""
    shorter, longer = sorted(own.shape)
    contours, _ = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    _, radius = cv2.minEnclosingCircle(contours[0])
    is_disc = cv2.contourArea(contours[0]) > 0.87 * np.pi * radius**2
    return bool(is_disc and longer <= _ROUND * shorter)


def _shape(ink: Ink, index: int) -> _Shape | None:
    whole, own = ink.components.cut_out(index)
    frame = frame_in(own, _SMALLEST_BOX * ink.letter_height)
    is_round = frame is None and _is_ring(own)
    if frame is None and not is_round:
        return None
    frame = Rect(*map(float, frame)).moved(whole.left, whole.top) if frame else whole
    # The square that fits in a ring is smaller.
    place = crop(frame, -frame.height * (0.3 if is_round else 0.22))
    # The middle of a punch hole is wide enough to pass for paper.
    inside = (ink.mask[place] > 0) | (ink.grey[place] < ink.brightness - PLAIN_CONTRAST)
    return _Shape(whole, frame, is_round, float(inside.mean())) if inside.size else None


def _is_like(shape: _Shape, other: _Shape) -> bool:
    is_same_size = abs(other.frame.height / shape.frame.height - 1) < _SAME_SIZE
    return other is not shape and other.is_round == shape.is_round and is_same_size


def _is_check_box(shape: _Shape, shapes: list[_Shape], ink: Ink) -> bool:
    """Judge a shape by the others on its page, since a bullet, an O or a (c) looks like one."""
    alike = [other for other in shapes if _is_like(shape, other)]
    has_empty = any(other.fill < _MARKED for other in alike)
    if not shape.is_round:
        return shape.fill < _FILLED or has_empty
    if shape.fill >= _MARKED:
        return has_empty
    is_large = shape.frame.height > _PLAIN_RING * ink.letter_height
    return any(other.fill >= _FILLED / 2 for other in alike) or (is_large and has_empty)


def find(ink: Ink) -> list[CheckBox]:
    """Return the check boxes and radio buttons of a page."""
    size, boxes = ink.letter_height, ink.components.boxes
    shorter, longer = np.sort(sizes(boxes), axis=0) / size
    has_size = (shorter >= _SMALLEST_BOX) & (longer <= np.minimum(2 * shorter, _LARGEST_TICK))
    candidates, shapes = np.flatnonzero(has_size), []
    for index in candidates[~_are_in_words(ink, boxes[candidates])]:
        shape = _shape(ink, int(index))
        if not shape or shape.frame.height > _LARGEST_BOX * size:
            continue
        # The letters of a headline stand further apart than those of the text.
        if not _is_crowded(ink, shape.whole, _CLEARANCE * shape.frame.height):
            shapes.append(shape)
    return [
        CheckBox(shape.whole, shape.fill >= _MARKED)
        for shape in shapes
        if _is_check_box(shape, shapes, ink)
    ]
