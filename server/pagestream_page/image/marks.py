"""Tells writing on a scanned sheet from tint, show-through, specks, punch holes and edges."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Mask = NDArray[np.bool_]

# Sheets are looked at with a long side of this many pixels, up to twice as many.
_WORKING_EDGE = 1100
# The paper's shade is taken from cells of this many pixels.
_CELL = 12
# Contrasts, as shares of the paper's brightness. Ink is either strong, or faint with a sharp
# edge. Paper scatters the light that shows its other side, so show-through is neither.
STRONG, _FAINT, _SHARP = 0.15, 0.04, 0.022
# A sharp edge also stands out from the grain of the paper by this factor.
_OVER_GRAIN = 7
# Scanner edges and punch holes lie within this share of each side.
_MARGIN = 0.1
# In millimetres. Marks within a gap of each other count as one, as a word's letters do.
_GAP, _SPECK, _HOLE = 1.0, 1.8, (4, 9)
# In square millimetres: less faint ink than a short word has is a fibre or a crease.
_FIBRE = 2
# In millimetres: no letter has a straight stroke as long, and no printed rule is thicker.
_STROKE, _THICKEST_RULE = 8, 4


def blots(ink: Mask) -> tuple[Any, NDArray[np.int32]]:
    """Find the connected blots of ink.

    It returns a label from 1 for each pixel of ink, and each label's left, top, right and bottom.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(ink).view(np.uint8))
    return labels, np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]])


def _places(boxes: NDArray[np.int32]) -> list[tuple[slice, slice]]:
    return [(slice(top, bottom), slice(left, right)) for left, top, right, bottom in boxes.tolist()]


def _grown(mask: Mask, side: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)


def _ink(image: Image.Image) -> tuple[Mask, Mask]:
    """The strong ink, and all ink."""
    grey = image.convert("L")
    shade = np.asarray(grey, np.float32)
    paper = paper_shade(grey)
    brightness = np.maximum(paper, 128)
    contrast = np.abs(shade - paper) / brightness
    edge = np.abs(shade - np.asarray(grey.filter(ImageFilter.BoxBlur(2)), np.float32)) / brightness
    sharp = max(_SHARP, _OVER_GRAIN * float(edge[::4, ::4].clip(max=_SHARP).mean()))
    strong = contrast > STRONG
    if image.mode == "RGB":
        # Yellow is nearly as bright as paper.
        blue = image.getchannel("B")
        strong |= np.abs(np.asarray(blue, np.float32) - paper_shade(blue)) > 255 * 1.5 * STRONG
    return strong, strong | ((contrast > _FAINT) & (edge > sharp))


def paper_shade(band: Image.Image) -> NDArray[np.float32]:
    """Estimate the shade of the bare paper under each pixel of one colour band."""
    coarse = band.reduce(_CELL).filter(ImageFilter.MedianFilter(5))
    return np.asarray(coarse.resize(band.size, Image.Resampling.BILINEAR), np.float32)


def _inner(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(round(side * _MARGIN), round(side * (1 - _MARGIN))) for side in shape)


def _straight(ink: Mask, length: int) -> Mask:
    """The ink that lies in a run of this length, across or down."""
    line = np.ones((1, length), np.uint8)
    across, down = (cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, k) for k in (line, line.T))
    return np.logical_or(across, down)


def _without_edges(ink: Mask, millimetre: float) -> Mask:
    """Takes from the margins what an edge or a hole leaves, but not the letters that touch it."""

    def near(mask: Mask, reach: float) -> Mask:
        return _grown(mask, round(2 * reach * millimetre) | 1)

    labels, boxes = blots(ink)
    central = set(np.unique(labels[_inner(ink.shape)]))
    litter: list[int] = []
    edges: list[int] = []
    rules: list[int] = []
    for label, place in enumerate(_places(boxes), 1):
        if label in central:
            continue
        sides = [(span.start, span.stop, size) for span, size in zip(place, ink.shape, strict=True)]
        short, long = sorted((stop - start) / millimetre for start, stop, _ in sides)
        at_border = any(start == 0 or stop == size for start, stop, size in sides)
        if any(stop - start > size / 4 for start, stop, size in sides):
            (edges if at_border and short > _THICKEST_RULE else rules).append(label)
        elif at_border or (
            _HOLE[0] < short <= long < min(_HOLE[1], 1.2 * short)
            and 0.7 < (labels[place] == label).mean() < 0.85
        ):
            litter.append(label)
    edge, rule = (
        _straight(np.isin(labels, some), round(_STROKE * millimetre) | 1) for some in (edges, rules)
    )
    return ink & ~near(np.isin(labels, litter) | edge, _GAP) & ~near(rule, _GAP / 3)


def _has_more_than_specks(ink: Mask, strong: Mask, millimetre: float) -> bool:
    gap = max(1, round(_GAP * millimetre))
    labels, boxes = blots(_grown(ink, gap))
    for label, place in enumerate(_places(boxes), 1):
        length = max(span.stop - span.start for span in place) - gap + 1
        if length <= _SPECK * millimetre:
            continue
        mark = (labels[place] == label) & ink[place]
        # Specks that happen to lie in a row make no stroke.
        if (mark & strong[place]).sum() >= length or mark.sum() > _FIBRE * millimetre**2:
            return True
    return False


def has_writing(ink: Mask, strong: Mask, millimetre: float) -> bool:
    """Return whether the ink is more than specks, punch holes and the scanner's edges.

    `strong` is the ink of high contrast, and `millimetre` is how many pixels make one.
    """
    # Most pages end here.
    if ink[_inner(ink.shape)].mean() > 0.01:
        return True
    return _has_more_than_specks(_without_edges(ink, millimetre), strong, millimetre)


def reduced(image: Image.Image, dpi: float, edge: int) -> tuple[Image.Image, float]:
    """Shrink an image to a long side between `edge` and twice that, if it is larger.

    It also returns how many pixels make a millimetre in the result.
    """
    # A till roll's print is no larger for its length.
    factor = max(1, min(max(image.size), 2 * min(image.size)) // edge)
    image = image.reduce(factor)
    # A file may misstate its paper. Taking a sheet for larger than it is keeps smaller marks.
    return image, min(dpi / factor / 25.4, max(image.size) / 150)


def has_marks(image: Image.Image, dpi: float) -> bool:
    """Return whether a scanned sheet has anything written or printed on it, however faint."""
    image, millimetre = reduced(image, dpi, _WORKING_EDGE)
    strong, ink = _ink(image)
    return has_writing(ink, strong, millimetre)
