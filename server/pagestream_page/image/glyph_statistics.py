"""Measures a page's letters by their shapes, without reading them: how many, and which way up.

Stops and commas follow their words at the foot of the line, in nearly every script, and that tells
the way. In Latin print, also, far more letters rise above their neighbours than hang below them.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream_page.image import skew
from pagestream_page.image.marks import STRONG, Mask, blots, has_writing, paper_shade, reduced
from pagestream_page.results import GlyphStatistics

# A row for each blot of ink: left, top, right and bottom.
Boxes = NDArray[np.float64]

# Pages are looked at with a long side of this many pixels, up to twice as many.
_WORKING_EDGE = 1700
# As a share of the paper's brightness. Anything fainter is grain.
_FAINTEST = 0.03
# The darkest that print gets when it is seen through paper.
_SEEN_THROUGH = 0.4
# In pixels, and as a share of the page's height.
_SMALLEST, _LARGEST = 5, 1 / 15
_FEW_STOPS, _MOST_STOPS = 4, 2000
_FEW_LETTERS = 20
# One count outweighs another that is so many times smaller.
_CLEARLY = 2.5
# Show-through is even, so ink that is this many times darker is on the page itself.
_OWN_INK = 1.5
# In heights of a letter: the rest of its word, and a short word beside that, lie within this.
_NEAR = 4
_EXACT_TREE: dict[str, bool | int | float | str] = {"algorithm": 4}


@dataclass(frozen=True)
class _Lines:
    """Counts along the lines that run across an image."""

    # The letters that have a neighbour on their right.
    letters: Boxes
    # Of those pairs: the ones that are level at the foot alone, and at the top alone.
    rising: int = 0
    hanging: int = 0
    # Marks on the right of a word and on its left: at the foot of the line, and at its top.
    low: tuple[int, int] = (0, 0)
    high: tuple[int, int] = (0, 0)

    def upside_down(self) -> "_Lines":
        return _Lines(self.letters, self.hanging, self.rising, self.high[::-1], self.low[::-1])

    @property
    def is_upright(self) -> bool:
        # Quotation marks stand on both sides of words, and cancel out.
        (after, before), (closing, opening) = self.low, self.high
        return after >= _CLEARLY * (before + abs(closing - opening)) + _FEW_STOPS

    @property
    def is_mirrored(self) -> bool:
        """Hebrew and Arabic put their stops on the left too, but do not rise."""
        rises = self.rising >= 2 * self.hanging + _FEW_LETTERS
        return rises and self.low[1] >= _CLEARLY * self.low[0] + _FEW_STOPS


def _nearest(points: NDArray[np.float64], to: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """For each of `to`, the indexes of the nearest points."""
    points32, to32 = (np.ascontiguousarray(some, np.float32) for some in (points, to))
    return np.asarray(cv2.flann.Index(points32, _EXACT_TREE).knnSearch(to32, count)[0], np.intp)


def _beside(boxes: Boxes, others: Boxes, right: bool) -> tuple[Boxes, NDArray[np.float64]]:
    """For each box, the other that begins nearest to that side of it, and the gap between them."""
    near, far = (0, 2) if right else (2, 0)

    def middles(some: Boxes, side: int) -> NDArray[np.float64]:
        return np.column_stack([some[:, side], (some[:, 1] + some[:, 3]) / 2])

    # The nearest can be the box itself, or one on its other side.
    found = others[_nearest(middles(others, near), middles(boxes, far), min(3, len(others)))]
    gaps = (found[:, :, near] - boxes[:, None, far]) * (1 if right else -1)
    is_past = (found[:, :, far] - boxes[:, None, far]) * (1 if right else -1) > 0
    in_line = np.minimum(found[:, :, 3], boxes[:, None, 3] + 1) > np.maximum(
        found[:, :, 1], boxes[:, None, 1] - 1
    )
    gaps = np.where(is_past & in_line, gaps, np.inf)
    rows, best = np.arange(len(boxes)), gaps.argmin(axis=1)
    return found[rows, best], gaps[rows, best]


def _stands_free(ink: Mask, box: NDArray[np.float64], size: float) -> bool:
    """The dot of an i, or an accent, has its letter just above or below."""
    left, top, right, bottom = map(int, box)
    reach = round(size * 0.6)
    above, below = (
        ink[max(top - reach, 0) : top, left:right],
        ink[bottom : bottom + reach, left:right],
    )
    return not (above.any() or below.any())


def _lines(ink: Mask, boxes: Boxes) -> _Lines:
    width, height = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    glyphs = boxes[
        (height >= _SMALLEST) & (height <= _LARGEST * max(ink.shape)) & (width <= 5 * height)
    ]
    if not len(glyphs):
        return _Lines(glyphs)
    after, gap = _beside(glyphs, glyphs, right=True)
    lesser, greater = np.sort([some[:, 3] - some[:, 1] for some in (glyphs, after)], axis=0)
    top, foot = (np.abs(glyphs[:, side] - after[:, side]) / lesser for side in (1, 3))
    even, uneven = np.maximum(0.13, 1.1 / lesser), np.maximum(0.22, 1.9 / lesser)
    paired = (np.abs(gap) <= 0.5 * lesser) & (greater <= 1.8 * lesser)
    level = paired & (top <= even) & (foot <= even)
    rising, hanging = (paired & (a <= even) & (b >= uneven) for a, b in ((foot, top), (top, foot)))
    letters = level | rising | hanging
    if letters.sum() < _FEW_LETTERS:
        return _Lines(glyphs[letters])
    low, high = _stops(ink, boxes, float(np.median(lesser[letters])))
    return _Lines(glyphs[letters], int(rising.sum()), int(hanging.sum()), low, high)


def _stops(ink: Mask, boxes: Boxes, size: float) -> tuple[tuple[int, int], tuple[int, int]]:
    """`size` is the height of a small letter."""
    width, height = (boxes[:, 2] - boxes[:, 0]) / size, (boxes[:, 3] - boxes[:, 1]) / size
    is_stop = (width >= 0.1) & (width <= 0.45) & (height >= 0.7 * width) & (height <= 0.75)
    stops = boxes[is_stop][:_MOST_STOPS]
    stops = stops[np.array([_stands_free(ink, stop, size) for stop in stops], bool)]
    if len(stops) > 1:
        # Dots in a row are a leader. The two of a quotation mark are closer.
        apart = (
            np.hypot(*(stops[_nearest(stops[:, :2], stops[:, :2], 2)[:, 1]] - stops)[:, :2].T)
            / size
        )
        stops = stops[(apart < 0.45) | (apart > 1.5)]
    letters = boxes[(height > 0.8) & (height < 1.8)]
    if not (len(stops) and len(letters)):
        return (0, 0), (0, 0)
    (before, left), (after, right) = (_beside(stops, letters, side) for side in (False, True))
    letter = np.where((left <= right)[:, None], before, after)
    depth = ((stops[:, 1] + stops[:, 3]) / 2 - letter[:, 1]) / (letter[:, 3] - letter[:, 1])
    close = np.minimum(left, right) <= 0.5 * size
    follows, leads = close & (right > left + 0.3 * size), close & (left > right + 0.3 * size)
    low, high = (
        (int((follows & place).sum()), int((leads & place).sum()))
        for place in (depth > 0.72, depth < 0.28)
    )
    return low, high


def _is_show_through(
    contrast: NDArray[np.floating], peak: float, letters: Boxes, millimetre: float
) -> bool:
    """Whether the letters are faint, and no other mark is darker than they are or far from them."""
    if peak > STRONG:
        return False
    reach = int(_NEAR * np.median(letters[:, 3] - letters[:, 1]))
    own = contrast > peak / 2
    for left, top, right, bottom in letters.astype(int):
        own[max(top - reach, 0) : bottom + reach, max(left - reach, 0) : right + reach] = False
    strong = contrast > STRONG
    return not (
        has_writing(contrast > _OWN_INK * peak, strong, millimetre)
        # At this scale the other side's page number, which stands alone, is a speck.
        or has_writing(own, strong, 3 * millimetre)
    )


def _letter_sized(boxes: Boxes, ink: Mask) -> Boxes:
    longer = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    sized: Boxes = boxes[(longer >= 1.5 * _SMALLEST) & (longer <= _LARGEST * max(ink.shape))]
    return sized


def _outline(
    boxes: Boxes, shape: tuple[int, ...], millimetre: float
) -> tuple[tuple[float, float], ...]:
    """Of the marks that are neither specks nor the sheet's own edge."""
    sides = np.array(shape[::-1])
    is_inside = (boxes[:, :2] > 0).all(axis=1) & (boxes[:, 2:] < sides).all(axis=1)
    marks = boxes[is_inside & ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) > millimetre)]
    corners = marks[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2) / sides
    hull = cv2.convexHull(np.vstack([corners, [0.5, 0.5]]).astype(np.float32))
    return tuple((x, y) for x, y in hull.reshape(-1, 2).tolist())


def measure(page: Image.Image, dpi: float) -> GlyphStatistics:
    """Measure the dark print on a page: its amount, rotation, skew and mirroring."""
    grey, millimetre = reduced(page.convert("L"), dpi, _WORKING_EDGE)
    paper = paper_shade(grey)
    contrast = (paper - np.asarray(grey, np.float32)) / np.maximum(paper, 128)
    sample = contrast[::3, ::3]
    if not (inked := sample[sample > _FAINTEST]).size:
        return GlyphStatistics()
    peak = float(np.percentile(inked, 90))
    ink = contrast > peak / 2
    boxes = blots(ink)[1].astype(float)
    left, top, right, bottom = boxes.T
    across = _lines(ink, boxes)
    down = _lines(
        np.rot90(ink, -1), np.column_stack([len(ink) - bottom, left, len(ink) - top, right])
    )
    is_sideways = len(down.letters) >= _CLEARLY * len(across.letters) + _FEW_LETTERS
    lines, turn = (down, 90) if is_sideways else (across, 0)
    ways = {turn: lines, turn + 180: lines.upside_down()}
    rotation = next((degrees for degrees, way in ways.items() if way.is_upright), None)
    mirrored = peak <= _SEEN_THROUGH and not is_sideways and across.is_mirrored
    if rotation is None and not mirrored:
        # Slow to import, and a page of sentences never comes here.
        from pagestream_page.image import glyph_templates

        # With fainter ink too, or thin strokes would break the letters up.
        whole = contrast > peak / 3
        rotation = glyph_templates.rotation(
            whole, _letter_sized(blots(whole)[1].astype(float), whole)
        )
    # On a slope, few letters are level with their neighbours.
    is_enough = is_sideways or len(lines.letters) > 5 * _FEW_LETTERS
    slope = skew.measure(lines.letters if is_enough else _letter_sized(boxes, ink))
    return GlyphStatistics(
        letters=len(lines.letters),
        rotation=rotation or 0,
        is_sure=rotation is not None,
        skew=slope,
        outline=_outline(boxes, ink.shape, millimetre) if slope else (),
        sideways=is_sideways and rotation != 0,
        hangs=rotation is None and lines.hanging >= 1.5 * lines.rising + 12,
        mirrored=mirrored,
        is_show_through=mirrored and _is_show_through(contrast, peak, lines.letters, millimetre),
    )
