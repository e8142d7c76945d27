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
_STAMP_GAP = 21
_SMALLEST_STAMP = 20
# No letter has a straight stroke this long, so it is the line that a form is filled in on.
_RULE = 20
# The black stroke that a coloured one passes under is thinner than this.
_CROSSING = 5

# A stamp crosses at least this many black letters. Coloured print only stands beside them.
_FEWEST_CROSSED = 3
# Less of such a letter than this share lies in the colour, unlike the dark core of a blue one.
_COVERED = 0.6
# More than this share of a stamp is bare paper, and less of a coloured banner.
_BARE_SHARE = 0.5
# As a share of the page's longer side. Larger strokes are a drawing's.
_LARGEST_STAMP = 0.5
# How far the hues of its pixels agree, from 0 to 1.
_ONE_HUE = 0.95


def _opened(mask: Mask, width: int, height: int) -> Mask:
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel(width, height)))


def _is_one_colour(pixels: Any) -> bool:
    """Return whether pixels have one hue, as a stamp has and a map or a chart has not."""
    hues = pixels - pixels.mean(axis=1, keepdims=True)
    hues /= np.linalg.norm(hues, axis=1, keepdims=True)
    return bool(np.linalg.norm(hues.mean(axis=0)) > _ONE_HUE)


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
    letters = Components.of(black)
    is_covered = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, kernel(_CROSSING, _CROSSING)) > 0
    covered = np.bincount(letters.labels[is_covered], minlength=len(letters.areas) + 1)[1:]
    is_crossed = np.append(False, (covered > 0) & (covered < _COVERED * letters.areas))
    groups = Components.of(cv2.dilate(strokes, kernel(_STAMP_GAP, _STAMP_GAP)))
    for index in range(len(groups.boxes)):
        box, mask = groups.cut_out(index)
        place, is_near = crop(box), mask > 0
        crossed = is_crossed[np.unique(letters.labels[place][is_near & is_covered[place]])].sum()
        shorter, longer = sorted((box.width, box.height))
        has_size = shorter >= _SMALLEST_STAMP + _STAMP_GAP and longer < _LARGEST_STAMP * max(
            black.shape
        )
        if (
            has_size
            and crossed >= _FEWEST_CROSSED
            and is_paper[place][is_near].mean() > _BARE_SHARE
            and _is_one_colour(colours[place][is_near & (strokes[place] > 0)])
        ):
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
