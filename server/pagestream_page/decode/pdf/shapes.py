"""Finds the small squares and circles that a PDF page draws, and looks at what they hold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream_page.geometry import Rect

# One of PyMuPDF's drawings.
Path = dict[str, Any]

# A bullet is at least this large, and a check box at most.
_MIN_SIDE_POINTS = 2
_MAX_SIDE_POINTS = 24
_MAX_ASPECT = 1.3
# A page with more of them is a chart or a map.
_MAX_SHAPES = 2000
# The points of an outline lie this far out from its centre. A drawn ring has an inner edge too.
_OUTLINE_SHARE = 0.7
# The ends of two sides of a square meet to within this distance.
_CORNER_POINTS = 1.5
# A tick crosses the core of its box, and the frame stays outside it. A dot leaves the rim free.
_CORE_SHARE = 0.45
_RIM_SHARE = 0.75
# Ink differs from what it lies on by so many levels of grey, and a greyed-out tick by few.
_INK_CONTRAST = 60
_FAINT_CONTRAST = 20
_PALE = 200
_BLACK = 70
# A fill whose red, green and blue differ by more is a colour, and no tint.
_MAX_TINT = 0.2


@dataclass(frozen=True)
class Shape:
    """Describes a square or a circle."""

    box: Rect
    is_round: bool = False
    is_coloured: bool = False
    # Its path is stroked and not filled.
    is_hollow: bool = False


class Look(Enum):
    """Says what the page shows in a shape's place."""

    NOTHING = auto()
    EMPTY = auto()
    MARKED = auto()
    BLACK = auto()
    # It is evenly grey or coloured.
    SWATCH = auto()


def _is_small_square(box: Rect) -> bool:
    shorter, longer = sorted((box.width, box.height))
    return shorter >= _MIN_SIDE_POINTS and longer <= min(_MAX_SIDE_POINTS, _MAX_ASPECT * shorter)


def _outline(path: Path) -> Shape | None:
    """Return the circle, or the square with sharp or round corners, that lines and curves make."""
    box = Rect(*path["rect"])
    if not _is_small_square(box):
        return None
    x, y = box.centre
    ends = [(item[1], item[-1], item[0]) for item in path["items"] if item[0] in ("l", "c")]
    points = [(abs(px - x) * 2 / box.width, abs(py - y) * 2 / box.height) for (px, py), *_ in ends]
    sides = [
        sorted((abs(end[0] - start[0]), abs(end[1] - start[1])))
        for start, end, kind in ends
        if kind == "l" and math.dist(start, end) > box.width / 3
    ]
    if len(ends) < 3 or any(math.hypot(*point) < _OUTLINE_SHARE for point in points):
        return None
    if not sides:
        return Shape(box, is_round=True)
    is_square = len(sides) >= 3 and all(slant < length / 20 for slant, length in sides)
    return Shape(box) if is_square and min(map(max, points)) >= _OUTLINE_SHARE else None


def _of_path(path: Path) -> Iterator[Shape]:
    fill = path.get("fill") or (0,)
    is_coloured = max(fill) - min(fill) > _MAX_TINT
    if shape := _outline(path):
        yield Shape(shape.box, shape.is_round, is_coloured, is_hollow=path["type"] == "s")
    for kind, *points in path["items"]:
        if kind in ("re", "qu"):
            corners = points[0] if kind == "qu" else (points[0][:2], points[0][2:])
            box = Rect.around(Rect(x, y, x, y) for x, y in corners)
            if _is_small_square(box):
                yield Shape(box, is_coloured=is_coloured)


def _of_rules(rules: list[Rect]) -> Iterator[Shape]:
    """Yield the squares whose four sides are drawn one by one."""
    short = [rule for rule in rules if max(rule.width, rule.height) <= _MAX_SIDE_POINTS]
    across = sorted((r for r in short if r.width > r.height), key=lambda r: (round(r.left), r.top))
    down = np.array([rule for rule in short if rule.width < rule.height]).reshape(-1, 4)
    for top, bottom in pairwise(across):
        box = Rect.around([top, bottom])
        if _is_small_square(box):
            sides = (box._replace(left=x, right=x) for x in (box.left, box.right))
            if all((abs(down - side) <= _CORNER_POINTS).all(axis=1).any() for side in sides):
                yield Shape(box)


def find(paths: list[Path], rules: list[Rect]) -> list[Shape]:
    """Return the small squares and circles, with each one before those that it holds."""
    shapes = [*(shape for path in paths for shape in _of_path(path)), *_of_rules(rules)]
    return sorted(shapes, key=lambda shape: -shape.box.area) if len(shapes) <= _MAX_SHAPES else []


class View:
    """Looks at shapes in the picture of a page, so that only what shows counts."""

    def __init__(self, preview: Image.Image, paper: Rect) -> None:
        self._grey, self._scale = np.asarray(preview), preview.width / paper.width

    def _crop(self, box: Rect) -> tuple[NDArray[np.uint8], int, int]:
        left, top, right, bottom = (max(round(edge), 0) for edge in box.scaled(self._scale))
        return self._grey[top:bottom, left:right], left, top

    def look(self, shape: Shape) -> Look:
        """Return what a shape holds. A tick may be a glyph, a path, an image or a pen's stroke."""
        box, margin = shape.box, _CORNER_POINTS
        around = Rect(box.left - margin, box.top - margin, box.right + margin, box.bottom + margin)
        pixels, left, top = self._crop(around)
        rows, columns = np.indices(pixels.shape) + 0.5
        across = ((columns + left) / self._scale - box.centre[0]) * 2 / box.width
        down = ((rows + top) / self._scale - box.centre[1]) * 2 / box.height
        radius = np.hypot(across, down) if shape.is_round else np.maximum(abs(across), abs(down))
        sides = (
            pixels[(radius > _CORE_SHARE) & (way > 2 * abs(other))]
            for way, other in ((across, down), (-across, down), (down, across), (-down, across))
        )
        has_outline = all(side.size and np.ptp(side) >= _FAINT_CONTRAST for side in sides)
        core, outside = pixels[radius <= _CORE_SHARE], pixels[radius >= radius.max(initial=0) * 0.9]
        if not (core.size and has_outline):
            return Look.NOTHING
        if np.ptp(core) > _FAINT_CONTRAST:
            return Look.MARKED
        shade = np.median(core)
        is_unfilled = abs(shade - np.median(outside)) < _FAINT_CONTRAST
        if not is_unfilled and pixels[radius <= _RIM_SHARE].max() - shade > _FAINT_CONTRAST:
            return Look.MARKED
        if is_unfilled or shade >= _PALE:
            return Look.SWATCH if shape.is_coloured else Look.EMPTY
        return Look.BLACK if shade < _BLACK and not shape.is_coloured else Look.SWATCH

    def shape_of_glyph(self, box: Rect) -> Shape | None:
        """Return the square or the circle that the glyph in a box is, if it is either."""
        pixels, left, top = self._crop(box)
        if not pixels.size:
            return None
        ink = (pixels < int(pixels.max()) - _INK_CONTRAST).astype(np.uint8)
        contours, _ = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not contours:
            return None
        contour = max(contours, key=cv2.contourArea)
        x, y, width, height = cv2.boundingRect(contour)
        bounds = Rect(x, y, x + width, y + height).moved(left, top).scaled(1 / self._scale)
        # A circle fills this share of its bounds, and a square all of them.
        filled, circle = cv2.contourArea(contour) / max((width - 1) * (height - 1), 1), math.pi / 4
        if not _is_small_square(bounds) or filled < circle * 0.8:
            return None
        return Shape(bounds, is_round=filled < (circle + 1) / 2)
