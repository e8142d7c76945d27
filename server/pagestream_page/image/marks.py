"""Tells writing on a nearly empty sheet from tint, show-through, specks, punch holes and edges."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Components, crop, kernel, paper_shade

Marked = NDArray[np.bool_]

# Sheets are looked at with a long side of this many pixels, up to twice as many.
_WORKING_EDGE = 1100
# These are contrasts, as shares of the paper's brightness. Ink is either strong, or faint with a
# sharp edge. Paper scatters the light that shows its other side, so show-through is neither.
STRONG = 0.15
_FAINT = 0.04
_SHARP = 0.022
# A sharp edge also stands out from the grain of the paper by this factor.
_OVER_GRAIN = 7
# Scanner edges and punch holes lie within this share of each side.
_MARGIN = 0.1
# A sheet with this share of ink inside its margins is written on, whatever the ink is like.
_PLENTY = 0.01

# The rest are in millimetres. Marks within this gap count as one, as a word's letters do.
_GAP = 1.0
_LARGEST_SPECK = 1.8
_SMALLEST_HOLE, _LARGEST_HOLE = 4, 9
# Less faint ink than this many squares of one, which a short word has, is a fibre or a crease.
_FIBRE_AREA = 2
# No letter has a straight stroke this long, and no ruling line is this thick.
_LONG_STROKE = 8
_THICKEST_RULE = 4


def _grown(mask: Marked, reach: float) -> Marked:
    return cv2.dilate(mask.view(np.uint8), kernel(2 * reach, 2 * reach)).view(bool)


def _ink(image: Image.Image, millimetre: float) -> tuple[Marked, Marked]:
    """Return the strong ink, and all ink."""
    grey = np.asarray(image.convert("L"))
    largest_mark = _LARGEST_HOLE * millimetre
    paper = paper_shade(grey, largest_mark)
    brightness = np.maximum(paper, 128).astype(np.float32)
    contrast = cv2.absdiff(grey, paper) / brightness
    edge = cv2.absdiff(grey, cv2.blur(grey, (5, 5))) / brightness
    sharp = max(_SHARP, _OVER_GRAIN * float(edge[::4, ::4].clip(max=_SHARP).mean()))
    strong = contrast > STRONG
    if image.mode == "RGB":
        # Yellow is nearly as bright as paper.
        blue = np.asarray(image.getchannel("B"))
        strong |= cv2.absdiff(blue, paper_shade(blue, largest_mark)) > 255 * 1.5 * STRONG
    return strong, strong | ((contrast > _FAINT) & (edge > sharp))


def _inner(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(round(side * _MARGIN), round(side * (1 - _MARGIN))) for side in shape)


def _straight(ink: Marked, length: float) -> Marked:
    """Return the ink that lies in a run of this length, across or down."""
    across, down = (
        cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, line)
        for line in (kernel(length, 0), kernel(0, length))
    )
    return np.logical_or(across, down)


def _without_edges(ink: Marked, millimetre: float) -> Marked:
    """Take from the margins what an edge or a hole leaves, but not the letters that touch it."""
    components = Components.of(ink)
    boxes, sheet = components.boxes, np.array(ink.shape[::-1])
    extents = boxes[:, 2:] - boxes[:, :2]
    short, long = np.sort(extents, axis=1).T / millimetre
    labels = np.arange(1, len(boxes) + 1)
    in_margin = ~np.isin(labels, components.labels[_inner(ink.shape)])
    at_border = ((boxes[:, :2] == 0) | (boxes[:, 2:] == sheet)).any(axis=1)
    is_long = (extents > sheet / 4).any(axis=1)
    is_edge = is_long & at_border & (short > _THICKEST_RULE)
    # A disc fills 79% of its box.
    fill = components.areas / extents.prod(axis=1)
    is_round = (long < 1.2 * short) & (fill > 0.7) & (fill < 0.85)
    is_hole = is_round & (short > _SMALLEST_HOLE) & (long < _LARGEST_HOLE)

    def pixels(chosen: Any) -> Marked:
        return np.isin(components.labels, labels[in_margin & chosen])

    litter = pixels(~is_long & (at_border | is_hole))
    edges = _straight(pixels(is_edge), _LONG_STROKE * millimetre)
    rules = _straight(pixels(is_long & ~is_edge), _LONG_STROKE * millimetre)
    return ink & ~_grown(litter | edges, _GAP * millimetre) & ~_grown(rules, _GAP * millimetre / 3)


def _has_more_than_specks(ink: Marked, strong: Marked, millimetre: float) -> bool:
    gap = max(1, round(_GAP * millimetre))
    groups = Components.of(cv2.dilate(ink.view(np.uint8), np.ones((gap, gap), np.uint8)))
    for label, edges in enumerate(groups.boxes.tolist(), 1):
        box = Rect(*edges)
        length = max(box.width, box.height) - gap + 1
        if length > _LARGEST_SPECK * millimetre:
            place = crop(box)
            mark = (groups.labels[place] == label) & ink[place]
            # Specks that happen to lie in a row make no stroke.
            if (mark & strong[place]).sum() >= length or mark.sum() > _FIBRE_AREA * millimetre**2:
                return True
    return False


def has_writing(ink: Marked, strong: Marked, millimetre: float) -> bool:
    """Return whether the ink is more than specks, punch holes and the scanner's edges.

    `strong` is the ink of high contrast, and `millimetre` is how many pixels make one.
    """
    if ink[_inner(ink.shape)].mean() > _PLENTY:
        return True
    return _has_more_than_specks(_without_edges(ink, millimetre), strong, millimetre)


def pixels_per_millimetre(dpi: float, longer_side: int) -> float:
    """Return the scale of a sheet, in pixels to a millimetre."""
    # A file may misstate its paper. Taking no sheet for under 15 cm keeps the smaller marks.
    return min(dpi / 25.4, longer_side / 150)


def has_marks(image: Image.Image, dpi: float) -> bool:
    """Return whether a scanned sheet has anything written or printed on it, however faint."""
    # A till roll's print is no larger for its length.
    factor = max(1, min(max(image.size), 2 * min(image.size)) // _WORKING_EDGE)
    millimetre = pixels_per_millimetre(dpi, max(image.size)) / factor
    strong, ink = _ink(image.reduce(factor), millimetre)
    return has_writing(ink, strong, millimetre)
