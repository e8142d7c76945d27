"""Finds the dashes that stand alone in a table's cells, which are too low to make a text line."""

import numpy as np

from pagestream_page.geometry import Rect, Word
from pagestream_page.image.ink import crop, sizes
from pagestream_page.ocr.page_lines import PageLines

# These are in letter heights.
_SHORTEST, _LONGEST = 0.3, 2.6
_THICKEST = 0.35
# A longer line is prose, and heads no column.
_WIDEST_CELL = 14
# The bare paper on every side of it.
_CLEARANCE = 0.5
# How far it lies from the middle of the text in its row.
_OFF_MIDDLE = 0.45
# As shares of the height of the lines in its row.
_EN_DASH, _EM_DASH = 0.55, 1.05
# A dash is at least this many times as long as thick, and as dark as this share of the text.
_FLAT = 1.6
_DARK = 0.35
# A scratch is seldom level with text, and has no other dash or text above or below it.
_CONFIDENCE = 0.9


def _text(length: float) -> str:
    if length >= _EM_DASH:
        return "\N{EM DASH}"
    return "\N{EN DASH}" if length >= _EN_DASH else "-"


def find(lines: PageLines, text: list[Rect]) -> list[Word]:
    """Return the dashes that are in no line, and in both a row and a column of the `text` lines."""
    ink, size = lines.ink, lines.ink.letter_height
    boxes = ink.components.boxes
    width, height = (side / size for side in sizes(boxes))
    is_dash = (width >= _SHORTEST) & (width <= _LONGEST) & (height <= _THICKEST)
    left, top, right, bottom = np.array(text).reshape(-1, 4).T
    dashes = []
    for index in np.flatnonzero(is_dash & (width >= _FLAT * height) & ~lines.is_text[1:]):
        box = Rect(*boxes[index].tolist())
        x, y = box.centre
        in_row = np.abs((top + bottom) / 2 - y) < _OFF_MIDDLE * size
        in_column = (left - size < x) & (x < right + size) & (right - left < _WIDEST_CELL * size)
        is_alone = np.count_nonzero(ink.mask[crop(box, _CLEARANCE * size)]) <= box.area
        is_dark = ink.contrast[crop(box)].max() > _DARK * ink.peak
        is_apart = (np.maximum(left - box.right, box.left - right)[in_row] > size).all()
        if in_row.any() and in_column.any() and is_apart and is_alone and is_dark:
            row = box._replace(
                top=float(np.median(top[in_row])), bottom=float(np.median(bottom[in_row]))
            )
            dashes.append(Word(_text(box.width / row.height), row, _CONFIDENCE))
    return dashes
