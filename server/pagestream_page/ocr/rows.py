"""Groups blots of ink into lines of print, by smearing the middle of each letter sideways."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect
from pagestream_page.ocr.sheet import Boxes, Sheet, around, crop_slices, kernel, letter_height

# The work is done on a grid with this many cells to the height of a letter.
_CELLS = 8
# In heights of a letter: what can be one, and what may be two that touch across lines.
_SMALLEST, _TALL, _LARGEST = 0.55, 2.1, 12
# In its own height, how far a letter reaches to each side: always, and unless a gutter is there.
_NEAR, _FAR = 0.45, 2
# In heights of a letter: the least width and height of the white between two columns.
_GUTTER = 1.3, 11
# How far from the middle of a line a stop, a dot or an accent may lie, across and down.
_MARKS = 1.6, 0.9
# A line that runs down the page is at most so many letters wide, and has at least a few.
_NARROW, _FEW = 5, 4


@dataclass(frozen=True, eq=False)
class Row:
    """Holds the blots of ink that make up one line of print."""

    # Indexes into the sheet's blots, and the part of each that is in this line.
    blots: NDArray[np.intp]
    parts: Boxes

    @cached_property
    def box(self) -> Rect:
        """The box around the line's parts, in pixels."""
        return around(self.parts)


def _painted(shape: tuple[int, ...], boxes: NDArray[Any], reach: float = 0, rim: float = 0) -> Any:
    mask, height = np.zeros(shape, np.uint8), boxes[:, 3] - boxes[:, 1]
    grown = boxes + np.outer(height, [0, rim, 0, -rim])
    grown += np.outer(np.minimum(height, _TALL * _CELLS), [-reach, 0, reach, 0])
    for left, top, right, bottom in grown.clip(0).astype(int).tolist():
        mask[top : bottom + 1, left : right + 1] = 1
    return mask


def _centres(boxes: NDArray[Any]) -> Any:
    return ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).T


def _lines_through(box: Rect, middles: Any) -> Any:
    """How far down each line is that runs through a box."""
    rows, columns = crop_slices(box)
    is_line = np.r_[0, middles[rows, columns].any(axis=1), 0]
    return rows.start + np.flatnonzero(np.diff(is_line)).reshape(-1, 2).mean(axis=1)


def _parts_in_lines(box: Rect, middles: Any) -> list[Rect]:
    """Of a tall blot. `middles` is a mask of the lines that the shorter ones make.

    It is a heading's letter, or letters of two lines that touch, or else an initial or a picture.
    """
    reach = (_FAR * _TALL + 1) * _CELLS
    if (
        len(_lines_through(box._replace(left=box.left - reach, right=box.right + reach), middles))
        < 2
    ):
        return [box]
    lines = _lines_through(box, middles)
    before = _lines_through(
        box._replace(left=box.left - 2 * _CELLS, right=box.left - _CELLS), middles
    )
    if box.height > 4.5 * _CELLS or (not len(before) and box.width > 2.5 * _CELLS):
        return []
    return [
        box._replace(top=max(at - 0.8 * _CELLS, box.top), bottom=min(at + 0.8 * _CELLS, box.bottom))
        for at in lines
    ]


def _smeared(shape: tuple[int, ...], letters: NDArray[Any], rules: NDArray[Any]) -> Any:
    white = 1 - _painted(shape, letters)
    gutters = cv2.morphologyEx(white, cv2.MORPH_OPEN, kernel(*(n * _CELLS for n in _GUTTER)))
    mask = _painted(shape, letters, _NEAR, 0.33) | (_painted(shape, letters, _FAR, 0.33) > gutters)
    return (mask > _painted(shape, rules)) | _painted(shape, letters, 0, 0.33)


def _at_size(sheet: Sheet, chosen: NDArray[np.intp], size: float) -> Iterator[Row]:
    cell = size / _CELLS
    origin = np.maximum(sheet.blots[chosen, :2].min(axis=0) - 4 * size, 0)
    boxes = (sheet.blots[chosen] - np.tile(origin, 2)) / cell
    shape = tuple(int(side) + 4 * _CELLS for side in boxes[:, [3, 2]].max(axis=0))
    width, height = (boxes[:, 2:] - boxes[:, :2]).T / _CELLS
    is_letter = (height >= _SMALLEST) & (height <= _LARGEST) & (width <= 12 * height)
    short = np.flatnonzero(is_letter & (height <= _TALL))
    middles = _painted(shape, boxes[short], 1, 0.33)
    middles = cv2.morphologyEx(middles, cv2.MORPH_OPEN, kernel(6 * _CELLS, 0))
    tall = {
        at: _parts_in_lines(Rect(*boxes[at]), middles)
        for at in np.flatnonzero(is_letter & (height > _TALL))
    }
    owners = np.array([*short, *(at for at, parts in tall.items() for _ in parts)], np.intp)
    letters = np.vstack([boxes[short], *(part for parts in tall.values() for part in parts)])
    down = [rule for rule in sheet.rules if rule.height > rule.width]
    rules = (np.array(down).reshape(-1, 4) - np.tile(origin, 2)) / cell
    _, labels = cv2.connectedComponents(_smeared(shape, letters, rules), connectivity=4)

    # Each mark goes to the line that is nearest in steps up, down and then across.
    marks = np.flatnonzero((height < _SMALLEST) & (width < 8))
    x, y = _centres(boxes[marks])
    nearest = np.zeros(len(marks), np.int32)
    across, up = (round(reach * _CELLS) for reach in _MARKS)
    for dx in sorted(range(-across, across + 1, 3), key=abs):
        for dy in sorted(range(-up, up + 1), key=abs):
            found = labels[(y + dy).clip(0, shape[0] - 1), (x + dx).clip(0, shape[1] - 1)]
            nearest = np.where(nearest, nearest, found)
    x, y = _centres(letters)
    lines = np.r_[labels[y, x], nearest]
    parts = (
        (np.vstack([letters, boxes[marks]]) * cell + np.tile(origin, 2)).round().astype(np.int32)
    )
    blots = chosen[np.r_[owners, marks]]
    for line in np.unique(lines[: len(letters)]):
        yield Row(blots[lines == line], parts[lines == line])
    for at in (at for at, parts in tall.items() if not parts):
        yield Row(chosen[[at]], sheet.blots[chosen[[at]]])


def _with_stops(rows: list[Row]) -> list[Row]:
    """A comma or a broken letter is as tall as a small one, but lies off the line's middle."""
    rows = sorted(rows, key=lambda row: -row.box.width)
    boxes = np.array([row.box for row in rows], float).reshape(-1, 4)
    left, top, right, bottom = boxes.T.copy()
    heights = bottom - top
    kept = dict(enumerate(rows))
    for at, (x0, y0, x1, y1) in enumerate(boxes):
        offset = np.abs(y0 + y1 - top - bottom)[:at] / heights[:at]
        gap = np.maximum(left - x1, x0 - right)[:at] / heights[:at]
        is_within = (gap < 0.15) & (offset < 0.6) & (y1 - y0 < 1.3 * heights[:at])
        is_stop = (gap < 0.8) & (offset < 1.1) & (max(y1 - y0, (x1 - x0) / 2) < 0.65 * heights[:at])
        if len(hosts := np.flatnonzero(is_within | is_stop)):
            host = int(hosts[offset[hosts].argmin()])
            kept[host] = joined([kept[host], kept.pop(at)])
            left[host], right[host] = min(left[host], x0), max(right[host], x1)
            left[at] = np.inf
    return list(kept.values())


def find(sheet: Sheet, is_free: NDArray[np.bool_]) -> list[Row]:
    """Group the free blots into rows: print of the page's usual size, then any much smaller."""
    rows: list[Row] = []
    is_free, size = is_free.copy(), sheet.size
    for smaller in (False, True):
        if smaller:
            size = letter_height(sheet.blots[is_free], sheet.areas[is_free], _SMALLEST * size) or 0
        if size and is_free.any():
            for row in _with_stops(list(_at_size(sheet, np.flatnonzero(is_free), size))):
                # Specks have every size, so small print counts only as whole words.
                if not smaller or (len(row.blots) >= 4 and size >= 6):
                    rows.append(row)
                    is_free[row.blots] = False
    return rows


def in_order(rows: list[Row]) -> list[Row]:
    """Sort rows into reading order.

    That is column by column where white runs from top to bottom between long lines, or else by
    rows.
    """
    boxes = np.array([row.box for row in rows]).reshape(-1, 4)

    def split(some: NDArray[np.intp], axis: int) -> list[NDArray[np.intp]]:
        some = some[boxes[some, axis].argsort(kind="stable")]
        ends = np.maximum.accumulate(boxes[some, axis + 2])
        return np.split(some, np.flatnonzero(boxes[some[1:], axis] >= ends[:-1]) + 1)

    def cut(some: NDArray[np.intp]) -> Iterator[int]:
        width, height = np.median(boxes[some, 2:] - boxes[some, :2], axis=0)
        for axis in (0, 1) if width > 8 * height else (1, 0):
            if len(parts := split(some, axis)) > 1:
                for part in parts:
                    yield from cut(part)
                return
        yield from some[boxes[some, 1].argsort(kind="stable")]

    return [rows[at] for at in cut(np.arange(len(rows)))] if rows else []


def stacks(rows: list[Row], size: float) -> list[list[Row]]:
    """Find sets of narrow rows that stand close above each other, like a rotated line's letters."""
    found: list[list[Row]] = []
    open_: list[tuple[Rect, list[Row]]] = []
    for box, row in sorted(((row.box, row) for row in rows), key=lambda one: one[0].top):
        if box.width > _NARROW * size:
            continue
        open_ = [one for one in open_ if box.top - one[0].bottom < 0.8 * one[0].width]
        for at, (above, stack) in enumerate(open_):
            if above.left < box.centre[0] < above.right:
                open_[at] = Rect.around([above, box]), stack
                stack.append(row)
                break
        else:
            found.append([row])
            open_.append((box, found[-1]))
    return [stack for stack in found if len(stack) >= _FEW]


def joined(rows: list[Row]) -> Row:
    """Merge rows into one that has all their blots."""
    return Row(np.concatenate([r.blots for r in rows]), np.concatenate([r.parts for r in rows]))
