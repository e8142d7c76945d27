"""Finds the lines of print inside a block's box, for text that came without any."""

from itertools import pairwise
from statistics import median

import numpy as np
from PIL import Image

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Ink
from pagestream_page.ocr import text_lines

# In pixels. Finer lines than this cannot be told apart.
_MIN_PITCH = 5


def printed_lines(page: Image.Image, box: Rect, pitch: float) -> list[Rect]:
    """Return the rectangle of each line of print in a box, or none if it shows no print.

    `pitch` is a guess at the distance between lines, in pixels.
    """
    left, top, right, bottom = map(round, box)
    if pitch < _MIN_PITCH or right <= left:
        return []
    ink = Ink.of(np.asarray(page.crop((left, top, right, bottom))))
    rows: list[Rect] = []
    for line in sorted((line.box for line in text_lines.find(ink, [])), key=lambda b: b.centre[1]):
        # A wide space parts a line, and a lower one is a speck or the edge of another block.
        if rows and line.centre[1] < rows[-1].bottom:
            rows[-1] = Rect.around([rows[-1], line])
        elif line.height >= 0.8 * ink.letter_height:
            rows.append(line)
    middles = [top + row.centre[1] for row in rows]
    if len(rows) > 1:
        pitch = median(below - above for above, below in pairwise(middles))
    return [
        Rect(
            left + row.left,
            max(middle - pitch / 2, top),
            left + row.right,
            min(middle + pitch / 2, bottom),
        )
        for row, middle in zip(rows, middles, strict=True)
    ]
