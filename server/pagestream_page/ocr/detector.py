"""Finds text lines with PP-OCR's detector, which sees print that is too faint to be ink."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Grey, Ink, resized
from pagestream_page.ocr.ppocr import loading
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.runtime import Model, standardized

# In pixels: how high the page's letters are made, at a first reading and at a retry.
_LETTER_HEIGHTS = 9, 13
_MOST_ENLARGED = 3
# The detector's time goes with the pixels, and this many take about two seconds.
_MOST_PIXELS = 5_000_000
# In pixels: the side of a tile, which bounds the memory, and what it sees of its neighbours.
_TILE = 1024
_TILE_MARGIN = 32
# The network takes sides that are multiples of this.
_STRIDE = 32
# A pixel, and a line on average, are taken for text above these probabilities.
_TEXT_PIXEL = 0.25
_TEXT_LINE = 0.5
# The network marks the core of a line, which is grown by this times its area over its perimeter.
_UNCLIP = 1.5
# A shorter line does not show its slope.
_SLOPED_ASPECT = 3
# A line is less than this many times as high as its tallest component. A column of digits is more.
_STACKED = 2.1


def _outlines(probabilities: Any, scale: float) -> Iterator[cv2.typing.RotatedRect]:
    """Yield the outline of each line in a map of text, in the pixels of the page."""
    is_text = probabilities > _TEXT_PIXEL
    contours, _ = cv2.findContours(is_text.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        left, top, across, down = cv2.boundingRect(contour)
        place = slice(top, top + down), slice(left, left + across)
        if min(across, down) < 2 or probabilities[place][is_text[place]].mean() < _TEXT_LINE:
            continue
        (x, y), (width, height), angle = cv2.minAreaRect(contour)
        quarters = round(angle / 90)
        angle -= 90 * quarters
        width, height = (height + 1, width + 1) if quarters % 2 else (width + 1, height + 1)
        if width < _SLOPED_ASPECT * height:
            x, y, width, height, angle = (
                left + (across - 1) / 2,
                top + (down - 1) / 2,
                across,
                down,
                0,
            )
        more = _UNCLIP * width * height / (width + height)
        centre = (x + 0.5) / scale, (y + 0.5) / scale
        yield centre, ((width + more) / scale, (height + more) / scale), angle


class Detector:
    """Runs PP-OCR's `det` model. Raises ModelError if it cannot be used."""

    def __init__(self, file: Path) -> None:
        with loading(file):
            self._model = Model(file)

    def _probabilities(self, image: Grey) -> Any:
        """Return how likely each pixel is to lie in the core of a line."""
        result = np.empty(image.shape, np.float32)
        steps = [math.ceil(side / math.ceil(side / _TILE)) for side in image.shape]
        for top, left in product(*map(range, (0, 0), image.shape, steps)):
            above, before = min(top, _TILE_MARGIN), min(left, _TILE_MARGIN)
            bottom, right = top + steps[0], left + steps[1]
            tile = image[top - above : bottom + _TILE_MARGIN, left - before : right + _TILE_MARGIN]
            tile = np.pad(tile, [(0, -side % _STRIDE) for side in tile.shape], mode="edge")
            own = result[top:bottom, left:right]
            own[:] = self._model(standardized(tile))[0, 0, above:, before:][
                : len(own), : own.shape[1]
            ]
        return result

    def find(self, ink: Ink, is_retry: bool) -> list[TextLine]:
        """Return the lines that it sees, each with the components that lie in it."""
        height, width = ink.grey.shape
        scale = _LETTER_HEIGHTS[is_retry] / ink.letter_height
        scale = min(scale, _MOST_ENLARGED, math.sqrt(_MOST_PIXELS / ink.grey.size))
        probabilities = self._probabilities(resized(ink.grey, width * scale, height * scale))
        boxes, lines = ink.components.boxes, []
        middles, extents = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        is_free = np.ones(len(boxes), bool)
        for outline in _outlines(probabilities, scale):
            (x, y), (across, down), angle = outline
            dx, dy = (middles - (x, y)).T
            is_inside = (2 * np.abs(dx) <= across) & is_free
            is_inside &= 2 * np.abs(dy - dx * math.tan(math.radians(angle))) <= 0.8 * down
            own = np.flatnonzero(is_inside & (extents <= (1.5 * across, 1.5 * down)).all(axis=1))
            box = Rect(-across / 2, -down / 3, across / 2, down / 3).moved(x, y)
            parts = boxes[own] if len(own) else np.array([box]).clip(0).round().astype(np.int64)
            line = TextLine(own, parts, outline)
            is_column = (
                len(own) and down > across and line.box.height > _STACKED * extents[own, 1].max()
            )
            if not is_column:
                is_free[own] = False
                lines.append(line)
        return lines
