"""Finds the lines of print inside a block's box, from how much ink each row of pixels has."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from PIL import Image, ImageFilter, ImageOps

from pagestream_page.geometry import Rect

# A line's ink falls to this share of its peak before the next line begins.
_VALLEY = 0.6
# Below this share of the block's usual ink there are specks, or the edge of another block.
_FAINT = 0.35
# Finer lines than this, in pixels, cannot be told apart.
_MIN_PITCH = 5


def _profile(ink: Image.Image, size: tuple[int, int], blur: float) -> bytes:
    return ink.resize(size, Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(blur)).tobytes()


def _peaks(profile: Sequence[int]) -> Iterator[int]:
    """Each hill is judged against its own height, so that a line of one word is found too."""
    peak: int | None = None
    low = 0
    for row, ink in enumerate([*profile, 0]):
        if peak is None:
            low = min(low, ink)
            peak = row if ink * _VALLEY > low else None
        elif ink > profile[peak]:
            peak = row
        elif ink < profile[peak] * _VALLEY:
            yield peak
            peak, low = None, ink


def printed_lines(page: Image.Image, box: Rect, pitch: float) -> list[Rect]:
    """Return the rectangle of each line of print in a box, or none if it shows no print.

    `pitch` is a guess at the distance between lines, in pixels.
    """
    left, top, right, bottom = map(round, box)
    if pitch < _MIN_PITCH or right <= left:
        return []
    ink = ImageOps.autocontrast(page.crop((left, top, right, bottom)), cutoff=1)
    ink = ink.point(lambda grey: 255 * (grey < 140))
    rows = list(_peaks(_profile(ink, (1, ink.height), pitch / 8)))
    if len(rows) > 1:
        pitch = median(below - above for above, below in pairwise(rows))
    found: list[tuple[float, Rect]] = []
    for row in rows:
        core = ink.crop((0, round(row - pitch / 5), ink.width, round(row + pitch / 5) + 1))
        columns = _profile(core, (ink.width, 1), pitch / 4)
        enough = max(columns) * _FAINT
        if inked := [column for column, amount in enumerate(columns) if amount > enough]:
            first, last = inked[0], inked[-1] + 1
            middle = min(max(top + row, top + pitch / 2), bottom - pitch / 2)
            above, below = max(middle - pitch / 2, top), min(middle + pitch / 2, bottom)
            density = sum(columns[first:last]) / (last - first)
            found.append((density, Rect(left + first, above, left + last, below)))
    usual = max((density for density, _ in found), default=0)
    return [rect for density, rect in found if density > usual * _FAINT]
