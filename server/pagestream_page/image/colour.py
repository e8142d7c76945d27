"""Turns a page into grey, and on the way lifts a coloured stamp off the black print under it."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from PIL import Image

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Components, Grey, Mask, crop, kernel

# Colours are judged on an image whose longer side has about this many pixels, or 100 to an inch.
_WORKING_EDGE = 1200
# In grey levels from the brightest channel to the darkest: the least of ink that is coloured,
# which a scanner's fringes stay under, and the most of ink that is black.
_COLOURED = 70
_NEUTRAL = 45
# Black ink is darker than this in every channel.
_BLACK = 110

# These are in pixels of that image.
# The strokes of a stamp lie within this of each other.
_STAMP_GAP = 15
_SMALLEST_STAMP = 25
# No letter has a straight stroke this long, so it is the line that a form is filled in on.
_RULE = 20

# Under a stamp, this share of the black print touches colour. Beside coloured print, none does.
_CROSSED = 0.15
# The print under a stamp is at least this share of the stamp's own ink.
_SOME_PRINT = 0.15
# More than this share of a stamp is bare paper, and less of a coloured banner.
_BARE_SHARE = 0.5


def _opened(mask: Mask, width: int, height: int) -> Mask:
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel(width, height)))


def _stamps(colours: Any) -> Iterator[Rect]:
    """Yield the box of each group of coloured strokes that runs through black print."""
    red, green, blue = cv2.split(colours)
    brightest = cv2.max(cv2.max(red, green), blue)
    chroma = brightest - cv2.min(cv2.min(red, green), blue)
    strokes = (chroma > _COLOURED).view(np.uint8)
    if not strokes.any():
        return
    is_paper = (brightest >= _BLACK) & (chroma < _NEUTRAL)
    black = ((brightest < _BLACK) & (chroma < _NEUTRAL)).view(np.uint8)
    black = (black > _opened(black, _RULE, 1) | _opened(black, 1, _RULE)).view(np.uint8)
    crossed = cv2.bitwise_and(black, cv2.dilate(strokes, kernel(3, 3)))
    groups = Components.of(cv2.dilate(strokes, kernel(_STAMP_GAP, _STAMP_GAP)))
    for label, edges in enumerate(groups.boxes.tolist(), 1):
        box = Rect(*edges)
        place = crop(box)
        is_near = groups.labels[place] == label
        own, under, touching = (
            np.count_nonzero(mask[place][is_near]) for mask in (strokes, black, crossed)
        )
        is_on_paper = is_paper[place][is_near].mean() > _BARE_SHARE
        is_large = min(box.width, box.height) >= _SMALLEST_STAMP + _STAMP_GAP
        is_on_print = under >= _SOME_PRINT * own and touching >= _CROSSED * under
        if is_large and is_on_print and is_on_paper:
            yield box


def to_grey(image: Image.Image) -> Grey:
    """Return a page in grey. Coloured print stays, unless it was put over black print."""
    grey = np.array(image.convert("L"))
    if image.mode != "RGB":
        return grey
    step = max(round(max(image.size) / _WORKING_EDGE), 1)
    size = max(image.width // step, 1), max(image.height // step, 1)
    for box in _stamps(np.asarray(image.resize(size, Image.Resampling.NEAREST))):
        left, top, right, bottom = map(round, box.scaled(step))
        pixels = np.asarray(image.crop((left, top, right, bottom)), np.int16)
        brightest = pixels.max(axis=2)
        # Coloured ink is made as much lighter as it is colourful. Black stays dark under it.
        lifted = brightest + np.ptp(pixels, axis=2)
        grey[top:bottom, left:right] = lifted.clip(max=np.median(brightest))
    return grey
