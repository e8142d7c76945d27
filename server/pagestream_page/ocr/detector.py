"""Runs a recogniser's detector at a scale that suits the print, in tiles if the page is large."""

import math
from itertools import product

import cv2
import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.ocr.recognizer import Recognizer
from pagestream_page.ocr.sheet import Sheet

# Of a tile's side, so that each line is whole, from top to bottom, in one tile.
_OVERLAP = 0.08
_MOST_ENLARGED = 3


def _starts(length: int, tile: int) -> list[int]:
    count = math.ceil(max(length - tile, 0) / (tile * (1 - _OVERLAP))) + 1
    return [round(start) for start in np.linspace(0, max(length - tile, 0), count)]


def _is_same_line(one: Rect, other: Rect) -> bool:
    down = min(one.bottom, other.bottom) - max(one.top, other.top)
    across = min(one.right, other.right) - max(one.left, other.left)
    return across > 0 and down > 0.6 * min(one.height, other.height)


def find_lines(sheet: Sheet, recognizer: Recognizer, language: str, height: float) -> list[Rect]:
    """Detect a sheet's lines with its letters scaled to `height` pixels, and return their boxes.

    The boxes are in the sheet's own pixels. A line that crosses tiles is put together again.
    """
    scale = min(height / sheet.size, _MOST_ENLARGED)
    size = [max(round(side * scale), 1) for side in sheet.grey.shape[::-1]]
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = np.asarray(cv2.resize(sheet.grey, size, interpolation=how), np.uint8)
    tile, lines = recognizer.tile, list[Rect]()
    for top, left in product(*(_starts(side, tile) for side in image.shape)):
        earlier, lines = lines, []
        for box in recognizer.find_lines(image[top : top + tile, left : left + tile], language):
            line = Rect(*map(float, box)).moved(left, top).scaled(1 / scale)
            parts = [other for other in earlier if _is_same_line(line, other)]
            earlier = [other for other in earlier if other not in parts]
            lines.append(Rect.around([line, *parts]))
        lines = earlier + lines
    return lines
