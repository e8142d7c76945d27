"""Joins the dots that a dot-matrix printer makes its letters of."""

import cv2
import numpy as np

from pagestream_page.image.ink import Components, Ink, kernel, sizes

# About ten letters have this many dots.
_FEWEST_DOTS = 120
# On such a page, at least this share of all marks are dots, or straight runs of them.
_DOT_SHARE = 0.5
# They fill this share of their boxes, which letters do not.
_SOLID = 0.7
# In dots' widths: the distance from one to the next, as the printers' pins have it.
_PITCH = 1.35
# In pitches: the height of a letter, and the width of a few that touch.
_LOWEST_LETTER, _HIGHEST_LETTER = 3.5, 14
_WIDEST_RUN = 60
# Most dots are in letters, unlike those of a halftone.
_LETTER_SHARE = 0.5
# In pitches. A Gaussian blur of this width makes a stroke of a row of dots.
_BLUR = 0.42


def joined(ink: Ink) -> Ink:
    """Return a page whose dotted letters have whole strokes. Other print stays as it is."""
    components = ink.components
    width, height = sizes(components.boxes)
    if len(width) < _FEWEST_DOTS:
        return ink
    diameter = float(np.median(np.minimum(width, height)))
    is_thin = np.abs(np.minimum(width, height) - diameter) <= max(diameter / 3, 1)
    is_dot = is_thin & (components.areas > _SOLID * width * height)
    if diameter < 2 or is_dot.sum() < max(_FEWEST_DOTS, _DOT_SHARE * len(is_dot)):
        return ink
    pitch = _PITCH * diameter
    shapes = Components.of(cv2.dilate(ink.mask, kernel(pitch - 1, pitch - 1)))
    across, down = (side / pitch for side in sizes(shapes.boxes))
    left, top, right, bottom = components.boxes[is_dot].T
    dots = np.bincount(shapes.labels[(top + bottom) // 2, (left + right) // 2], None, len(down) + 1)
    is_print = (down < _HIGHEST_LETTER) & (across < _WIDEST_RUN) & (dots[1:] > 0)
    if dots[1:][is_print & (down > _LOWEST_LETTER)].sum() < _LETTER_SHARE * is_dot.sum():
        return ink
    is_dotted = np.append(False, is_print)[shapes.labels].view(np.uint8)
    near = cv2.dilate(is_dotted, kernel(pitch, pitch)) > 0
    blurred = cv2.GaussianBlur(ink.contrast, (0, 0), _BLUR * pitch)
    gain = ink.peak / max(float(np.percentile(blurred[is_dotted > 0], 80)), 1)
    strokes = cv2.subtract(ink.paper, cv2.convertScaleAbs(blurred, alpha=gain))
    return Ink.of(np.where(near, strokes, ink.grey))
