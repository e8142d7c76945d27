"""Turns the print on a tinted area into black on bare paper.

A tint is a banner, a shaded row, a stroke of highlighter or a hard shadow. The paper's shade is
estimated too coarsely to follow its edge, so the edge would pass for ink and swallow the print.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Components, Grey, Ink, Mask, crop, kernel, outlines, sizes

# In grey levels below the paper. A fainter tint misleads nothing.
_FAINTEST_TINT = 25
# The dots of a halftone mislead, even if it is this faint on average.
_FAINTEST_SCREEN = 12
# In grey levels: what print differs from its tint by, and a dark area from the paper on average.
_PRINT_CONTRAST = 60
_DARK = 110
# As shares of the paper's shade. Nobody prints black on anything darker, or white on a paler one.
_DEEP, _PALE = 0.3, 0.72
# In the square of a letter's height, a halftone has more dots or holes than this, and text fewer.
_HALFTONE_DOTS = 6
# In pixels. Less blur leaves the dots of a scan at 200 dpi.
_FINEST_BLUR = 1.3
# In a picture, less than this share of the ground is within so many grey levels of its neighbours.
_FLAT_SHARE, _FLAT = 0.7, 16

# These are in letter heights.
# No stroke of the text is this thick, and no tint that holds a letter is thinner.
_THINNEST_TINT = 1.3
_SHORTEST_TINT = 2
_LOWEST_LETTER = 0.6
# A larger hole in a dark area is the page inside a frame.
_LARGEST_LETTER = 12
# A Gaussian blur of this width evens out a halftone, and leaves a letter's strokes.
_DESCREEN = 0.075
# Marked words have no gap this wide, so the edges of a rectangle with one bound a table's cells.
_CELL_GAP = 3

# A cell or a banner fills this share of the rectangle around it, and hardly any letter does.
_RECTANGULAR = 0.93
# A letter has no more counters than this, so any other shape with more print on it is a tint.
_MOST_COUNTERS = 3
# Most letters are this share of the height of the tallest.
_X_HEIGHT = 0.7
# A median is taken of this many samples each way.
_SAMPLES = 7
# How many pixels a letter's height has: where tints are looked for, and where they are outlined.
_COARSE, _FINE = 4, 10


class _Area(NamedTuple):
    """Holds a solid area that is darker than the paper."""

    mask: Mask
    # In pixels: the height of the letters that may be on it.
    size: float
    # It has light holes, or is too dark for black print.
    may_be_light: bool


def _reduced(grey: Grey, step: int) -> Grey:
    height, width = (side // step for side in grey.shape)
    whole = grey[: height * step, : width * step]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))


def _fill(contour: Any) -> float:
    """Return how much of the smallest rectangle around a contour lies inside it."""
    _, (width, height), _ = cv2.minAreaRect(contour)
    return float(cv2.contourArea(contour) / max(width * height, 1))


def _light_letters(is_dark: Mask, size: float) -> Iterator[Any]:
    """Yield the contour of each hole in the dark areas that is neither a cell nor a framed page."""
    contours, hierarchy = cv2.findContours(is_dark, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for contour, (*_, parent) in zip(contours, hierarchy[0] if contours else (), strict=True):
        *_, width, height = cv2.boundingRect(contour)
        if parent < 0 or height > _LARGEST_LETTER * size:
            continue
        if height < size or 2 * width < height or _fill(contour) < _RECTANGULAR:
            yield contour


def _areas(grey: Grey, paper: float, size: float) -> Iterator[tuple[Rect, _Area]]:
    """Yield each solid area that is darker than the paper, with its box."""
    is_dark = (grey < paper - _FAINTEST_TINT).view(np.uint8)
    letters = list(_light_letters(is_dark, size))
    for letter in letters:
        cv2.drawContours(is_dark, [letter], 0, 1, cv2.FILLED)
    solid = kernel(_SHORTEST_TINT * size, _THINNEST_TINT * size)
    areas = Components.of(cv2.morphologyEx(is_dark, cv2.MORPH_OPEN, solid))
    tallest = np.zeros(len(areas.boxes) + 1)
    for left, top, _, height in map(cv2.boundingRect, letters):
        label = areas.labels[top + height // 2, left]
        tallest[label] = max(tallest[label], height)
    for index, height in enumerate(_X_HEIGHT * tallest[1:]):
        box, mask = areas.cut_out(index)
        shade = np.percentile(grey[crop(box)][mask > 0], 30) / paper
        may_be_light = shade < _DEEP or (shade < _PALE and height > size / 2)
        yield box, _Area(mask, max(size, height) if may_be_light else size, bool(may_be_light))


def _usual_shade(grey: Grey, area: _Area) -> Grey:
    """Return the median of an area around each pixel, over a few words of its line."""
    down = max(round(2 * area.size / _SAMPLES), 1)
    core = cv2.erode(area.mask, kernel(area.size / 2, area.size / 2), borderValue=0)
    samples, is_inside = grey[::down, :: 3 * down], core[::down, :: 3 * down] > 0
    if is_inside.any():
        # Each sample outside takes the shade of the nearest inside, so that the paper has no say.
        _, nearest = cv2.distanceTransformWithLabels(
            (~is_inside).view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        samples = samples[is_inside][nearest.astype(np.intp) - 1]
    medians = cv2.medianBlur(np.ascontiguousarray(samples), _SAMPLES)
    return np.asarray(cv2.resize(medians, grey.shape[::-1]))


def _ground(grey: Grey, area: _Area) -> Grey:
    """Return the tint under each pixel, whether the print on it is darker or lighter.

    A closing removes dark strokes and an opening light ones, and both keep the tint's edges. Print
    covers less than half of its surroundings, so the right one leaves their usual shade.
    """
    stroke, rim = kernel(area.size, area.size), kernel(area.size / 4 + 2, area.size / 4 + 2)
    closed: Grey = np.asarray(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, stroke))
    if not area.may_be_light:
        return closed
    opened, usual = cv2.morphologyEx(grey, cv2.MORPH_OPEN, stroke), _usual_shade(grey, area)
    is_light = cv2.absdiff(usual, opened) < cv2.absdiff(usual, closed) // 2
    is_light &= cv2.erode(area.mask, rim) > 0
    # Beside light print, a closing takes the tint's own margin for a dark stroke.
    has_print = is_light & (closed - opened > _PRINT_CONTRAST)
    tint = cv2.erode(np.where(has_print, usual, 255), kernel(2 * area.size, 2 * area.size))
    is_margin = (tint < 255) & (cv2.subtract(tint, grey) < _FLAT)
    return np.asarray(np.select([is_light, is_margin], [opened, grey], closed))


def _is_rectangle(mask: Mask) -> bool:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return _fill(contours[0]) >= _RECTANGULAR


def _holds_print(grey: Grey, area: _Area, text_size: float) -> bool:
    """Return whether an area is a tint with print on it, and not a picture or a large letter."""
    mask, size, _ = area
    ground = _ground(grey, area)
    is_inside, is_core = (
        cv2.erode(mask, kernel(reach, reach), borderValue=0) > 0 for reach in (size / 2, size)
    )
    marks = Components.of((cv2.absdiff(grey, ground) > _PRINT_CONTRAST) & is_inside)
    is_letter = sizes(marks.boxes)[1] > _LOWEST_LETTER * min(size, text_size)
    left, top, right, bottom = marks.boxes[is_letter].T
    letters = np.count_nonzero(is_core[(top + bottom) // 2, (left + right) // 2])
    # A heavy O is nearly a rectangle too, but is higher than wide.
    is_cell = letters and mask.shape[1] > len(mask) and _is_rectangle(mask)
    if letters <= _MOST_COUNTERS and not is_cell:
        return False
    slope = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, kernel(size / 3, size / 3))
    return bool(np.count_nonzero(slope[is_core] < _FLAT) >= _FLAT_SHARE * is_core.sum())


def _on_paper(grey: Grey, area: _Area, is_covered: Any, paper: float) -> Grey:
    """Return an image with the print of an area darker than the paper around it, and no tint."""
    mask, ground = area.mask, _ground(grey, area)
    darkness = cv2.divide(cv2.absdiff(grey, ground), np.maximum(ground, ~ground), scale=255)
    # What is left of grain or of a halftone is up to about twice the median.
    floor = min(2 * float(np.median(darkness[::3, ::3][mask[::3, ::3] > 0])), _PRINT_CONTRAST)
    # A shadow fades out, so its print is put on the paper just around it, to leave no step.
    around = grey[cv2.dilate(is_covered.view(np.uint8), kernel(5, 5)) > is_covered]
    if around.size:
        paper = max(float(np.percentile(around, 75)), paper - _FAINTEST_TINT)
    shades = paper * (1 - (np.arange(256) - floor).clip(0) / (255 - floor))
    return np.asarray(cv2.LUT(darkness, shades.astype(np.uint8)))


def _descreened(grey: Grey, is_tinted: Mask, paper: float, size: float) -> Grey:
    """Blur the tinted parts of an image that are a halftone, as grey is in a bilevel scan."""
    _, is_dark = cv2.threshold(grey, paper - 2 * _PRINT_CONTRAST, 1, cv2.THRESH_BINARY_INV)
    marks = cv2.bitwise_and(is_dark, is_tinted)
    dots, _ = cv2.findContours(marks, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if len(dots) < _HALFTONE_DOTS**2:
        return grey
    x, y = np.array([dot[0, 0] for dot in dots]).T
    density = np.zeros(grey.shape, np.float32)
    density[y, x] = size**2
    is_screened = cv2.blur(density, (round(3 * size), round(size))) > _HALFTONE_DOTS
    if not is_screened.any():
        return grey
    sigma = max(_DESCREEN * size, _FINEST_BLUR)
    near = cv2.dilate(is_screened.view(np.uint8), kernel(4 * size, size))
    return np.where(near > 0, cv2.GaussianBlur(grey, (0, 0), sigma), grey)


def _has_gap(grey: Grey, size: float) -> bool:
    """Return whether an area has a stretch without print, as a row of a table has."""
    is_bare = (np.ptp(grey[len(grey) // 4 : -len(grey) // 4], axis=0) < _PRINT_CONTRAST)[None]
    gaps = cv2.erode(is_bare.view(np.uint8), kernel(_CELL_GAP * size, 0), borderValue=0)
    return bool(gaps.any())


def _edges(box: Rect) -> list[Rect]:
    """Return the sides of a box as ruling lines."""
    left, top, right, bottom = box
    across = [Rect(left, y - 1, right, y + 1) for y in (top, bottom)]
    return across + [Rect(x - 1, top, x + 1, bottom) for x in (left, right)]


def _candidates(grey: Grey, paper: float, size: float) -> Iterator[tuple[Rect, Mask]]:
    """Yield the box of each part of a reduced page that may be tinted, and its surest pixels."""
    window = kernel(_THINNEST_TINT * size, _THINNEST_TINT * size)
    is_tinted = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, window) < paper - _FAINTEST_SCREEN
    # Light print can leave too little of its tint for a closing to find.
    is_tinted |= cv2.blur(grey, (round(4 * size), round(2 * size))) < paper - _DARK
    shortest = kernel(_SHORTEST_TINT * size, size / 2)
    seeds = cv2.morphologyEx(is_tinted.view(np.uint8), cv2.MORPH_OPEN, shortest)
    for box in outlines(cv2.dilate(seeds, kernel(6 * size, 3 * size))):
        yield box, np.asarray(seeds[crop(box)])


def _flattened(grey: Grey, paper: float, size: float) -> tuple[Grey, list[Rect]]:
    """Return a part of a page without its tints, and the boxes of those that are in a table."""
    step = max(round(size / _FINE), 1)
    reduced, result, bands = _reduced(grey, step), grey, []
    is_done = np.zeros(grey.shape, bool)
    for box, area in _areas(reduced, paper, size / step):
        if not _holds_print(reduced[crop(box)], area, size / step):
            continue
        box, mask = box.scaled(step), np.zeros_like(grey)
        mask[crop(box)] = area.mask.repeat(step, axis=0).repeat(step, axis=1)
        place = crop(box, 2 * area.size * step)
        area = area._replace(mask=mask[place], size=area.size * step)
        # The tint's edge is soft, so it reaches a little beyond its mask, but not into the next.
        is_covered = cv2.dilate(area.mask, kernel(area.size, area.size)) > is_done[place]
        result = grey.copy() if result is grey else result
        np.copyto(result[place], _on_paper(grey[place], area, is_covered, paper), where=is_covered)
        is_done[place] |= area.mask > 0
        if _is_rectangle(area.mask) and _has_gap(result[crop(box)], size):
            bands.append(box)
    return result, bands


def flattened(ink: Ink) -> tuple[Ink, list[Rect]]:
    """Return a page without the tints under its print, and the edges of those in tables."""
    size = ink.letter_height
    coarse = max(round(size / _COARSE), 1)
    if min(ink.grey.shape) < _SHORTEST_TINT * size:
        return ink, []
    reduced = _reduced(ink.grey, coarse)
    paper = float(np.percentile(reduced[::4, ::4], 90))
    grey, edges = ink.grey, []
    for part, seeds in _candidates(reduced, paper, size / coarse):
        part = part.scaled(coarse)
        pixels = grey[crop(part)]
        seeds = np.asarray(cv2.resize(seeds, pixels.shape[::-1], interpolation=cv2.INTER_NEAREST))
        flat, bands = _flattened(_descreened(pixels, seeds, paper, size), paper, size)
        if flat is not pixels:
            grey = grey.copy() if grey is ink.grey else grey
            grey[crop(part)] = flat
            edges += [edge for band in bands for edge in _edges(band.moved(part.left, part.top))]
    return (ink if grey is ink.grey else Ink.of(grey)), edges
