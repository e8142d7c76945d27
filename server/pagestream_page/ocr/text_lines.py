"""Groups connected components into text lines, by smearing the middle of each letter sideways."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Boxes, Components, Ink, around, crop, kernel, painted, sizes
from pagestream_page.inputs import UnreadableError

# The work is done on a grid with this many cells to a letter's height.
_CELLS = 8

# These are in letter heights.
# A lower component is punctuation, a dot or an accent.
_SMALLEST_LETTER = 0.55
# A taller one is a heading's letter, or two letters that touch across lines.
_TALL_LETTER = 2.1
# Letters that touch across two lines are no taller than this.
_TWO_LINES = 4.5
# A taller one is a picture, unless it stands in a row of its kind, as in a poster's headline.
_LARGEST_LETTER = 12
_LARGEST_HEADLINE = 40
# The least width and height of the white between two columns.
_GUTTER_WIDTH = 1.3
_GUTTER_HEIGHT = 11
# How far from the middle of a line its punctuation may lie.
_MARK_ACROSS = 1.6
_MARK_DOWN = 0.9
# The white beside a decimal point, and the width of the digits beyond it.
_POINT_GAP, _CENTS = 1.0, 5
# A line of the usual size is lower than this, with all its ascenders and descenders.
_TALLEST_HOST = 3

# In its own height, how far a letter reaches to each side: always, and unless a gutter is there.
_NEAR_REACH = 0.45
_FAR_REACH = 2
# This share of a letter is left out at its top and at its foot, so that lines stay apart.
_RIM = 0.33
# Even an L in light type inks this share of its box.
_SPARSEST_LETTER = 0.2
# Specks come in every size, so small print and turned print count only as whole words.
_SHORTEST_WORD = 4
# In pixels. No recogniser reads smaller letters.
_SMALLEST_PRINT = 6
# A broadsheet of share prices has a third as many. This bounds the work on a page of noise.
_MOST_LINES = 15_000
# Headlines have fewer letters than this, and each is compared with every other.
_MOST_TALL = 1000


@dataclass(frozen=True, eq=False)
class TextLine:
    """Holds the ink of one line of text."""

    # Indexes of the page's components, and the part of each that is in this line.
    components: NDArray[np.intp]
    parts: Boxes
    # Where a detector saw it, with its margins. Faint print may then have no components.
    outline: cv2.typing.RotatedRect | None = None
    # The box of the drop capital that begins it.
    initial: Rect | None = None

    @cached_property
    def box(self) -> Rect:
        """The box around the line's parts, in pixels."""
        return around(self.parts)

    def only(self, chosen: NDArray[Any]) -> "TextLine":
        """Return the line that these of its parts make."""
        return TextLine(self.components[chosen], self.parts[chosen])

    @classmethod
    def joined(cls, lines: "Sequence[TextLine]") -> "TextLine":
        """Merge lines into one."""
        components = np.concatenate([line.components for line in lines])
        return cls(components, np.concatenate([line.parts for line in lines]))


def _painted(shape: tuple[int, ...], boxes: Boxes, reach: float = 0, rim: float = 0) -> Any:
    """Return a mask of the boxes, each widened by `reach` and lowered by `rim` of its height."""
    height = boxes[:, 3] - boxes[:, 1]
    grown = boxes + np.outer(height, [0, rim, 0, -rim])
    grown += np.outer(np.minimum(height, _TALL_LETTER * _CELLS), [-reach, 0, reach, 0])
    return painted(shape, grown)


def _centres(boxes: Boxes) -> Any:
    return ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).T


def _lines_through(box: Rect, middles: Any) -> Any:
    """Return how far down each line is that runs through a box."""
    rows, columns = crop(box)
    is_line = middles[rows, columns].any(axis=1)
    edges = np.flatnonzero(np.diff(is_line, prepend=False, append=False))
    return rows.start + edges.reshape(-1, 2).mean(axis=1)


def _split_between_lines(box: Rect, middles: Any) -> list[Rect]:
    """Divide a tall component among the lines in `middles`, a mask of the shorter ones.

    A heading's letter stays whole. An initial or a picture is in no line.
    """
    reach = (_FAR_REACH * _TALL_LETTER + 1) * _CELLS
    beside = box._replace(left=box.left - reach, right=box.right + reach)
    if len(_lines_through(beside, middles)) < 2:
        return [box]
    before = box._replace(left=box.left - 2 * _CELLS, right=box.left - _CELLS)
    is_initial = box.width > 2.5 * _CELLS and not len(_lines_through(before, middles))
    if is_initial or box.height > _TWO_LINES * _CELLS:
        return []
    half = 0.8 * _CELLS
    return [
        box._replace(top=max(middle - half, box.top), bottom=min(middle + half, box.bottom))
        for middle in _lines_through(box, middles)
    ]


def _in_headlines(tall: Boxes) -> Any:
    """Return which of these tall components have two others of their own height beside them."""
    left, top, right, bottom = (tall[:, side, None] for side in range(4))
    height = bottom - top
    is_level = np.maximum(np.abs(top - top.T), np.abs(bottom - bottom.T)) < 0.15 * height
    is_near = np.maximum(left - right.T, left.T - right) < _FAR_REACH * height
    return (is_level & is_near).sum(axis=1) > 2


def _smeared(shape: tuple[int, ...], letters: Boxes, rules: Boxes) -> Any:
    """Return a mask in which each line is one area, which ends at a gutter or a ruling line."""
    gutter = kernel(_GUTTER_WIDTH * _CELLS, _GUTTER_HEIGHT * _CELLS)
    gutters = cv2.morphologyEx(1 - _painted(shape, letters), cv2.MORPH_OPEN, gutter)
    mask = _painted(shape, letters, _NEAR_REACH, _RIM)
    mask |= _painted(shape, letters, _FAR_REACH, _RIM) > gutters
    if len(rules):
        mask = (mask > _painted(shape, rules)) | _painted(shape, letters, 0, _RIM)
    return mask


def _nearest_labels(labels: Any, marks: Boxes) -> Any:
    """Return the label that is nearest to each mark in steps up, down and then across, or 0."""
    across, down = round(_MARK_ACROSS * _CELLS), round(_MARK_DOWN * _CELLS)
    dx, dy = np.meshgrid(
        sorted(range(-across, across + 1, 3), key=abs),
        sorted(range(-down, down + 1), key=abs),
        indexing="ij",
    )
    x, y = _centres(marks)
    rows = (y[:, None] + dy.ravel()).clip(0, labels.shape[0] - 1)
    columns = (x[:, None] + dx.ravel()).clip(0, labels.shape[1] - 1)
    near = labels[rows, columns]
    return near[np.arange(len(marks)), (near > 0).argmax(axis=1)]


def _grouped(
    components: Components, chosen: NDArray[np.intp], size: float, rules: Sequence[Rect]
) -> Iterator[TextLine]:
    """Yield the lines that the chosen components make, if their letters are `size` pixels high."""
    cell, pixels = size / _CELLS, components.boxes[chosen]
    origin = np.tile(np.maximum(pixels[:, :2].min(axis=0) - 4 * size, 0), 2)
    boxes = (pixels - origin) / cell
    shape = tuple(int(side) + 4 * _CELLS for side in boxes[:, [3, 2]].max(axis=0))
    width, height = (side / _CELLS for side in sizes(boxes))
    is_letter = (height >= _SMALLEST_LETTER) & (height <= _LARGEST_LETTER) & (width <= 12 * height)
    short = np.flatnonzero(is_letter & (height <= _TALL_LETTER))
    tall = np.flatnonzero(is_letter & (height > _TALL_LETTER))
    marks = np.flatnonzero((height < _SMALLEST_LETTER) & (width < 8))

    huge = np.flatnonzero((height > _LARGEST_LETTER) & (height <= _LARGEST_HEADLINE))[:_MOST_TALL]
    if len(huge := huge[_in_headlines(boxes[huge])]):
        yield from _grouped(components, chosen[huge], np.median(height[huge]) * size, rules)

    pieces = {}
    if len(tall):
        middles = _painted(shape, boxes[short], 1, _RIM)
        middles = cv2.morphologyEx(middles, cv2.MORPH_OPEN, kernel(6 * _CELLS, 0))
        pieces = {index: _split_between_lines(Rect(*boxes[index]), middles) for index in tall}
        # A headline beside smaller lines is not to be shared out among them.
        shared = np.array(
            [index for index in tall if pieces[index] != [Rect(*boxes[index])]], np.intp
        )[:_MOST_TALL]
        if len(headline := shared[_in_headlines(boxes[shared])]):
            yield from _grouped(
                components, chosen[headline], np.median(height[headline]) * size, rules
            )
            pieces = {index: pieces[index] for index in np.setdiff1d(tall, headline)}
        # A large, thin stroke that stands alone belongs to a drawing, and would join lines up.
        fill = components.areas[chosen] / np.prod(sizes(pixels), axis=0)
        strokes = np.setdiff1d(tall[fill[tall] < _SPARSEST_LETTER], headline)[:_MOST_TALL]
        for index in strokes[~_in_headlines(boxes[strokes])]:
            if height[index] > _TWO_LINES:
                pieces[index] = []
    owners = [*short, *(index for index, parts in pieces.items() for _ in parts), *marks]
    letters = np.vstack([boxes[short], *(part for parts in pieces.values() for part in parts)])
    upright = np.array([rule for rule in rules if rule.height > rule.width]).reshape(-1, 4)
    _, labels = cv2.connectedComponents(
        _smeared(shape, letters, (upright - origin) / cell), connectivity=4
    )

    x, y = _centres(letters)
    line_of = np.concatenate([labels[y, x], _nearest_labels(labels, boxes[marks])])
    parts = (np.vstack([letters, boxes[marks]]) * cell + origin).round().astype(np.int64)
    everything = TextLine(chosen[np.array(owners, np.intp)], parts)
    order = line_of.argsort(kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(line_of[order])) + 1):
        # The letters come first, so this leaves out the marks that are in no line.
        if len(members) and members[0] < len(letters):
            yield everything.only(members)
    for index in (index for index, parts in pieces.items() if not parts):
        yield TextLine(chosen[[index]], pixels[[index]])


def _with_fragments(lines: list[TextLine], size: float) -> list[TextLine]:
    """Add to each line the commas and broken letters that lie too far off its middle to join it."""
    lines = sorted(lines, key=lambda line: -line.box.width)
    left, top, right, bottom = np.array([line.box for line in lines], float).reshape(-1, 4).T.copy()
    heights, middles = bottom - top, (top + bottom) / 2
    groups = {index: [line] for index, line in enumerate(lines)}
    for index, line in enumerate(lines):
        # The wider lines are its possible hosts, and it is measured in their heights.
        box, unit = line.box, heights[:index]
        height, width, below = (
            box.height / unit,
            box.width / unit,
            (middles[index] - middles[:index]) / unit,
        )
        gap = np.maximum(left[:index] - box.right, box.left - right[:index]) / unit
        is_within = (gap < 0.15) & (np.abs(below) < 0.3) & (height < 1.3)
        is_comma = (gap < 0.8) & (np.abs(below) < 0.55) & (height < 0.65) & (width < 1.3)
        # In worn type the loop of a g breaks off. It then hangs from the line, with few others.
        is_loop = (gap < 0) & (below > 0) & (below < 0.55 + height / 2) & (height < 0.6)
        is_loop &= len(line.parts) <= 2 or sizes(line.parts)[0].sum() < box.width / 2
        # In a typewriter's type, the room for a decimal point is as wide as a gutter.
        is_cents = (
            (gap * unit < _POINT_GAP * size) & (np.abs(below) < 0.2) & (np.abs(height - 1) < 0.3)
        )
        fits = is_within | is_comma | is_loop | (is_cents & (box.width < _CENTS * size))
        # A word is no fragment of a far taller line, which is likely to be a part of a picture.
        if len(line.parts) >= _SHORTEST_WORD or box.height > size:
            fits &= (unit < _TALLEST_HOST * size) | (height > 0.5)
        if len(hosts := np.flatnonzero(fits)):
            host = int(hosts[np.abs(below[hosts]).argmin()])
            groups[host] += groups.pop(index)
            left[host], right[host] = min(left[host], box.left), max(right[host], box.right)
            left[index] = np.inf
    return [TextLine.joined(group) if group[1:] else group[0] for group in groups.values()]


def among(
    components: Components, is_free: NDArray[np.bool_], size: float, rules: Sequence[Rect]
) -> list[TextLine]:
    """Return the lines that the free components make, which are then no longer free."""
    if not is_free.any():
        return []
    lines = list(
        islice(_grouped(components, np.flatnonzero(is_free), size, rules), _MOST_LINES + 1)
    )
    if len(lines) > _MOST_LINES:
        cause = f"its marks make over {_MOST_LINES:,} lines, which no page of text has"
        raise UnreadableError("INPUT_TOO_LARGE", cause)
    for line in lines:
        is_free[line.components] = False
    return _with_fragments(lines, size)


def find(ink: Ink, rules: Sequence[Rect], taken: Sequence[TextLine] = ()) -> list[TextLine]:
    """Group what is not `taken` into lines: text of the usual size, then any much smaller."""
    is_free = np.ones(len(ink.components.boxes), bool)
    for line in taken:
        is_free[line.components] = False
    lines = among(ink.components, is_free, ink.letter_height, rules)
    size = ink.components.letter_height(_SMALLEST_LETTER * ink.letter_height, is_free) or 0
    small = among(ink.components, is_free, size, rules) if size >= _SMALLEST_PRINT else []
    return lines + [line for line in small if len(line.components) >= _SHORTEST_WORD]


def in_order(lines: list[TextLine]) -> list[TextLine]:
    """Sort lines by recursive XY cuts: by columns where the lines are long, or else by rows."""
    boxes = np.array([line.box for line in lines]).reshape(-1, 4)

    def split(some: NDArray[np.intp], axis: int) -> list[NDArray[np.intp]]:
        some = some[boxes[some, axis].argsort(kind="stable")]
        ends = np.maximum.accumulate(boxes[some, axis + 2])
        return np.split(some, np.flatnonzero(boxes[some[1:], axis] >= ends[:-1]) + 1)

    def cut(some: NDArray[np.intp]) -> Iterator[int]:
        if len(some) > 1:
            width, height = np.median(sizes(boxes[some]), axis=1)
            for axis in (0, 1) if width > 8 * height else (1, 0):
                if len(parts := split(some, axis)) > 1:
                    for part in parts:
                        yield from cut(part)
                    return
        yield from some[boxes[some, 1].argsort(kind="stable")]

    return [lines[index] for index in cut(np.arange(len(lines)))]
