"""Finds lines that run up or down an upright page, as in a margin or on the axis of a chart."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pagestream_page.image.ink import Boxes, Ink, sizes
from pagestream_page.ocr import text_lines
from pagestream_page.ocr.text_lines import TextLine

# Fewer letters than this may be a column of a table.
_FEWEST_LETTERS = 4
# As a share of their height: most letters of a line are no further than this from the next.
_LETTER_GAP = 0.3
# A line is this many times as long as it is high.
_SHORTEST_LINE = 2.5
_TRANSPOSED = [1, 0, 3, 2]


def _is_set_close(parts: Boxes) -> bool:
    """Return whether parts follow each other across the page, as the letters of words do."""
    height = sizes(parts)[1]
    left, _, right, _ = np.sort(parts[height > height.max() / 3], axis=0).T
    gaps = left[1:] - right[:-1]
    return len(left) >= _FEWEST_LETTERS and bool(np.median(gaps) < _LETTER_GAP * np.median(height))


def find(ink: Ink, legible: Iterable[TextLine]) -> list[TextLine]:
    """Return the lines that run down the page, among the ink that is in no `legible` line."""
    is_free = np.ones(len(ink.components.boxes), bool)
    for line in legible:
        is_free[line.components] = False
    transposed = replace(ink.components, boxes=ink.components.boxes[:, _TRANSPOSED])
    size = transposed.letter_height(len(ink.grey) / 8, is_free)
    if size is None:
        return []
    return [
        TextLine(line.components, line.parts[:, _TRANSPOSED])
        for line in text_lines.among(transposed, is_free, size, [])
        if line.box.width > _SHORTEST_LINE * line.box.height and _is_set_close(line.parts)
    ]
