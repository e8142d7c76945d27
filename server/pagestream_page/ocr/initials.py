"""Gives a drop capital to the line that it begins, since a lone letter is hard to read."""

from dataclasses import replace

import numpy as np

from pagestream_page.ocr.text_lines import TextLine

# In the heights of the lines beside it: how tall it is, how near they begin, and how far its top
# lies from that of the first.
_LOWEST, _HIGHEST = 1.7, 9
_GAP = 1.2
_TOP = 0.6
# A line of prose is longer than this many of its heights.
_PROSE_LINE = 6
# It may be broken, or have specks around it.
_MOST_PIECES = 3
# From an I to a W, as shares of the height.
_WIDEST = 1.6


def attached(lines: list[TextLine]) -> list[TextLine]:
    """Return the lines, with each drop capital as the `initial` of its line."""
    left, top, right, bottom = np.array([line.box for line in lines]).reshape(-1, 4).T
    height = bottom - top
    is_prose = right - left > _PROSE_LINE * height
    if not is_prose.any():
        return lines
    result: list[TextLine | None] = list(lines)
    usual = np.median(height[is_prose])
    for index in np.flatnonzero((height > _LOWEST * usual) & (height < _HIGHEST * usual)):
        box = lines[index].box
        if len(lines[index].components) > _MOST_PIECES or box.width > _WIDEST * box.height:
            continue
        is_near = (left > box.centre[0]) & (left - box.right < _GAP * usual) & is_prose
        beside = np.flatnonzero(is_near & (bottom > box.top) & (top + usual / 2 < box.bottom))
        if len(beside) > 1:
            first = int(beside[top[beside].argmin()])
            if abs(top[first] - box.top) < _TOP * usual and not lines[first].outline:
                result[first], result[index] = replace(lines[first], initial=box), None
    return list(filter(None, result))
