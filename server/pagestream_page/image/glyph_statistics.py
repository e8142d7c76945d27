"""Measures a page's letters by their shapes, without reading them: how many, and which way up.

Punctuation follows its word at the foot of the line, in nearly every script, and that tells the
way up. In Latin print, also, far more letters rise above their neighbours than hang below them.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect
from pagestream_page.image import marks, skew
from pagestream_page.image.ink import Boxes, Ink, Mask, crop, sizes
from pagestream_page.results import GlyphStatistics

# As a share of the paper's brightness: the darkest that print gets when it is seen through paper.
_SEEN_THROUGH = 0.4
# Show-through is even, so ink that is this many times darker is on the page itself.
_OWN_INK = 1.5
# In letter heights: the rest of a letter's word, and a short word beside that, lie within this.
_NEAR = 4
# A letter is at least this many pixels high, and at most this share of the page.
_LOWEST_LETTER = 5
_TALLEST_LETTER = 1 / 15
# Smaller counts than these can come by chance.
_FEW_MARKS = 4
_FEW_LETTERS = 20
# This much punctuation is plenty, and a halftone has far more specks.
_MOST_MARKS = 2000
# One count outweighs another that is this many times smaller.
_CLEARLY = 2.5
_EXACT_TREE: dict[str, bool | int | float | str] = {"algorithm": 4}


@dataclass(frozen=True)
class _Counts:
    """Holds what is counted along the lines that run across an image."""

    # The letters that have a neighbour on their right.
    letters: Boxes
    # Of those pairs: the ones that are level at the foot alone, and at the top alone.
    rising: int = 0
    hanging: int = 0
    # Punctuation on the right of a word and on its left: at the foot of the line, and at its top.
    low: tuple[int, int] = (0, 0)
    high: tuple[int, int] = (0, 0)

    def upside_down(self) -> "_Counts":
        return _Counts(self.letters, self.hanging, self.rising, self.high[::-1], self.low[::-1])

    @property
    def is_upright(self) -> bool:
        # Quotation marks stand on both sides of words, and cancel out.
        (after, before), (closing, opening) = self.low, self.high
        return after >= _CLEARLY * (before + abs(closing - opening)) + _FEW_MARKS

    @property
    def is_mirrored(self) -> bool:
        # Hebrew and Arabic put their punctuation on the left too, but do not rise.
        rises = self.rising >= 2 * self.hanging + _FEW_LETTERS
        return rises and self.low[1] >= _CLEARLY * self.low[0] + _FEW_MARKS


def nearest(points: NDArray[Any], to: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Return the indexes of the `points` that are nearest to each of `to`."""
    points, to = (np.ascontiguousarray(some, np.float32) for some in (points, to))
    return np.asarray(cv2.flann.Index(points, _EXACT_TREE).knnSearch(to, count)[0], np.intp)


def _beside(boxes: Boxes, others: Boxes, right: bool) -> tuple[Boxes, NDArray[Any]]:
    """Return for each box the other that begins nearest to that side of it, and the gap to it."""
    near, far, sign = (0, 2, 1) if right else (2, 0, -1)

    def middles(some: Boxes, side: int) -> NDArray[Any]:
        return np.column_stack([some[:, side], (some[:, 1] + some[:, 3]) / 2])

    # The nearest can be the box itself, or one on its other side.
    closest = others[nearest(middles(others, near), middles(boxes, far), min(3, len(others)))]
    own = boxes[:, None]
    is_past = sign * (closest[..., far] - own[..., far]) > 0
    is_level = (closest[..., 1] <= own[..., 3]) & (closest[..., 3] >= own[..., 1])
    gaps = np.where(is_past & is_level, sign * (closest[..., near] - own[..., far]), np.inf)
    rows, best = np.arange(len(boxes)), gaps.argmin(axis=1)
    return closest[rows, best], gaps[rows, best]


def _stands_free(ink: Mask, box: list[int], size: float) -> bool:
    """Return whether a mark has no letter just above or below, as the dot of an i has."""
    (left, top, right, bottom), reach = box, round(0.6 * size)
    above = ink[max(top - reach, 0) : top, left:right]
    return not (above.any() or ink[bottom : bottom + reach, left:right].any())


def _punctuation(ink: Mask, boxes: Boxes, size: float) -> list[tuple[int, int]]:
    """Count the marks after and before words, low and then high. `size` is the height of an x."""
    width, height = (side / size for side in sizes(boxes))
    is_mark = (width >= 0.1) & (width <= 0.45) & (height >= 0.7 * width) & (height <= 0.75)
    found = boxes[is_mark][:_MOST_MARKS]
    found = found[np.array([_stands_free(ink, box, size) for box in found.tolist()], bool)]
    if len(found) > 1:
        # Dots in a row are a leader. The two of a quotation mark are closer.
        corners = found[:, :2]
        apart = np.hypot(*(corners[nearest(corners, corners, 2)[:, 1]] - corners).T) / size
        found = found[(apart < 0.45) | (apart > 1.5)]
    letters = boxes[(height > 0.8) & (height < 1.8)]
    if not (len(found) and len(letters)):
        return [(0, 0), (0, 0)]
    (before, left), (after, right) = (_beside(found, letters, side) for side in (False, True))
    letter = np.where((left <= right)[:, None], before, after)
    depth = ((found[:, 1] + found[:, 3]) / 2 - letter[:, 1]) / sizes(letter)[1]
    is_close = np.minimum(left, right) <= 0.5 * size
    follows, leads = is_close & (right > left + 0.3 * size), is_close & (left > right + 0.3 * size)
    return [
        (int((follows & place).sum()), int((leads & place).sum()))
        for place in (depth > 0.72, depth < 0.28)
    ]


def _count(ink: Mask, boxes: Boxes, tallest: float = _TALLEST_LETTER) -> _Counts:
    width, height = sizes(boxes)
    has_size = (height >= _LOWEST_LETTER) & (height <= tallest * max(ink.shape))
    glyphs = boxes[has_size & (width <= 5 * height)]
    if not len(glyphs):
        return _Counts(glyphs)
    after, gap = _beside(glyphs, glyphs, right=True)
    lesser, greater = np.sort([sizes(glyphs)[1], sizes(after)[1]], axis=0)
    top, foot = (np.abs(glyphs[:, side] - after[:, side]) / lesser for side in (1, 3))
    # Edges are level within an eighth of a letter, or else within a pixel.
    even, uneven = np.maximum(0.13, 1.1 / lesser), np.maximum(0.22, 1.9 / lesser)
    is_pair = (np.abs(gap) <= 0.5 * lesser) & (greater <= 1.8 * lesser)
    rising = is_pair & (foot <= even) & (top >= uneven)
    hanging = is_pair & (top <= even) & (foot >= uneven)
    is_letter = rising | hanging | (is_pair & (top <= even) & (foot <= even))
    if is_letter.sum() < _FEW_LETTERS:
        return _Counts(glyphs[is_letter])
    low, high = _punctuation(ink, boxes, float(np.median(lesser[is_letter])))
    return _Counts(glyphs[is_letter], int(rising.sum()), int(hanging.sum()), low, high)


def _is_show_through(ink: Ink, letters: Boxes, millimetre: float) -> bool:
    """Return whether the letters are faint, and no other mark is darker or far from them."""
    strong = ink.contrast > marks.STRONG * ink.brightness
    apart = ink.mask > 0
    reach = _NEAR * float(np.median(sizes(letters)[1]))
    for box in letters.tolist():
        apart[crop(Rect(*box), reach)] = False
    return ink.peak <= marks.STRONG * ink.brightness and not (
        marks.has_writing(ink.contrast > _OWN_INK * ink.peak, strong, millimetre)
        # At this scale the other side's page number, which stands alone, is a speck.
        or marks.has_writing(apart, strong, 3 * millimetre)
    )


def _letter_sized(ink: Ink) -> Boxes:
    boxes = ink.components.boxes
    longer = np.maximum(*sizes(boxes))
    largest = _TALLEST_LETTER * max(ink.mask.shape)
    return np.asarray(boxes[(longer >= 1.5 * _LOWEST_LETTER) & (longer <= largest)])


def is_inside(boxes: Boxes, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return which boxes do not touch the border of an image of this shape."""
    return np.asarray((boxes[:, :2] > 0).all(axis=1) & (boxes[:, 2:] < shape[::-1]).all(axis=1))


def corners_of(boxes: Boxes) -> NDArray[Any]:
    """Return the four corners of every box, as rows of x and y."""
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)


def _outline(ink: Ink, millimetre: float) -> tuple[tuple[float, float], ...]:
    """Return the hull of the marks that are neither specks nor the sheet's own edge."""
    boxes, sides = ink.components.boxes, np.array(ink.mask.shape[::-1])
    kept = boxes[is_inside(boxes, ink.mask.shape) & (np.maximum(*sizes(boxes)) > millimetre)]
    hull = cv2.convexHull(np.vstack([corners_of(kept) / sides, [0.5, 0.5]]).astype(np.float32))
    return tuple((x, y) for x, y in hull.reshape(-1, 2).tolist())


def count_letters(ink: Ink) -> int:
    """Count the letters of any size that have a neighbour in a line across an image."""
    return len(_count(ink.mask, ink.components.boxes, tallest=1).letters)


def measure(ink: Ink, dpi: float) -> GlyphStatistics:
    """Measure the print on a page: its amount, rotation, skew and mirroring."""
    mask, boxes = ink.mask, ink.components.boxes
    millimetre = marks.pixels_per_millimetre(dpi, max(mask.shape))
    left, top, right, bottom = boxes.T
    turned = np.column_stack([len(mask) - bottom, left, len(mask) - top, right])
    across, down = _count(mask, boxes), _count(np.rot90(mask, -1), turned)
    is_sideways = len(down.letters) >= _CLEARLY * len(across.letters) + _FEW_LETTERS
    counts, turn = (down, 90) if is_sideways else (across, 0)
    choices = {turn: counts, turn + 180: counts.upside_down()}
    rotation = next((degrees for degrees, seen in choices.items() if seen.is_upright), None)
    mirrored = across.is_mirrored and not is_sideways and ink.peak <= _SEEN_THROUGH * ink.brightness
    if rotation is None and not mirrored:
        # It is slow to import, and a page of sentences never comes here.
        from pagestream_page.image import glyph_templates

        rotation = glyph_templates.rotation(mask, _letter_sized(ink))
    # On a slope, few letters are level with their neighbours.
    is_enough = is_sideways or len(counts.letters) > 5 * _FEW_LETTERS
    slope = skew.measure(counts.letters if is_enough else _letter_sized(ink))
    return GlyphStatistics(
        letters=len(counts.letters),
        rotation=rotation or 0,
        is_sure=rotation is not None,
        skew=slope,
        outline=_outline(ink, millimetre) if slope else (),
        sideways=is_sideways and rotation != 0,
        hangs=rotation is None and counts.hanging >= 1.5 * counts.rising + 12,
        mirrored=mirrored,
        is_show_through=mirrored and _is_show_through(ink, counts.letters, millimetre),
    )
