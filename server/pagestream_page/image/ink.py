"""Tells a page's ink from its paper, and divides the ink into connected components."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect

# Rows of pixels, from 0 for black to 255 for white.
Grey = NDArray[np.uint8]
# Rows of pixels, of which all but the zeros are set.
Mask = NDArray[np.uint8]
# A row for each box: left, top, right and bottom.
Boxes = NDArray[Any]

# In grey levels from the paper. Anything fainter is grain.
_FAINTEST = 8
# In grey levels from the paper. Anything stronger is ink, however black the rest of the ink is.
PLAIN_CONTRAST = 90
# Otsu's threshold breaks faded letters up, so a lower one is taken if it stays clear of the grain.
_UNDER_OTSU = 0.7
_OVER_GRAIN = 5
# In grey levels from the paper. Beside black print, anything paler shows through from the back.
_PALEST_PRINT = 50
# The edge of a pale stroke is at this share of its contrast.
_UNDER_PEAK = 0.45
# A scanner's edge lies within this share of each side.
_EDGE_SHARE = 0.04
# The paper's shade is the median of this many samples each way, over a 30th of the page.
_PAPER_SAMPLES = 9
_PAPER_WINDOWS = 30
# As a share of the page's shorter side. A larger dark shape may be paper with light print on it.
_LARGEST_LETTER = 0.25
# In pixels. The samples must reach well beyond a stroke, even in a small cutting.
_LARGEST_STROKE = 23
# In pixels: how far the blur of a stroke reaches beyond its mask.
_RIM = 1
# In pixels. A lower component is a speck.
_LOWEST_LETTER = 4
# Specks and the dots of a halftone fill more of their boxes than letters do.
_SOLID = 0.7
# In pixels, for a page on which nothing looks like a letter.
_USUAL_LETTER_HEIGHT = 20


def kernel(width: float, height: float) -> Mask:
    """Return a rectangular kernel for OpenCV's morphology, with each side rounded and made odd."""
    return np.ones((round(height) | 1, round(width) | 1), np.uint8)


def sizes(boxes: Boxes) -> tuple[Any, Any]:
    """Return the widths and the heights of the boxes."""
    return boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]


def around(boxes: Boxes) -> Rect:
    """Return the smallest rectangle that contains all the boxes."""
    return Rect(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())


def crop(box: Rect, margin: float = 0) -> tuple[slice, slice]:
    """Return the slices that crop an image to a box, widened by `margin` pixels."""
    return (
        slice(max(round(box.top - margin), 0), max(round(box.bottom + margin), 0)),
        slice(max(round(box.left - margin), 0), max(round(box.right + margin), 0)),
    )


def outlines(mask: Any) -> Iterator[Rect]:
    """Yield the box of each area of a mask, apart from those inside another."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for x, y, width, height in map(cv2.boundingRect, contours):
        yield Rect(x, y, x + width, y + height)


def painted(shape: tuple[int, ...], boxes: Boxes) -> Mask:
    """Return a mask of every cell of a grid that one of the boxes touches."""
    mask = np.zeros(shape, np.uint8)
    for left, top, right, bottom in boxes.clip(0).astype(int).tolist():
        mask[top : bottom + 1, left : right + 1] = 1
    return mask


def resized(image: Grey, width: float, height: float) -> Grey:
    """Scale an image to a size, which is rounded to whole pixels."""
    size = max(round(width), 1), max(round(height), 1)
    method = cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method))


@dataclass(frozen=True)
class Components:
    """Holds the connected components of a mask."""

    # For each pixel, 0 outside the mask, or else 1 more than the index of its component.
    labels: NDArray[np.int32]
    boxes: Boxes
    areas: NDArray[np.int64]

    @classmethod
    def of(cls, mask: NDArray[Any]) -> "Components":
        """Label a mask, and measure each component.

        Measuring runs of pixels takes a quarter of the time of OpenCV's own statistics.
        """
        mask = np.ascontiguousarray(mask).view(np.uint8)
        count, labels = cv2.connectedComponents(mask)
        # With a clear pixel at both ends of each row, the changes are in turn starts and ends.
        padded = cv2.copyMakeBorder(mask, 0, 0, 1, 1, cv2.BORDER_CONSTANT).ravel()
        rows, columns = np.divmod(np.flatnonzero(padded[1:] != padded[:-1]), mask.shape[1] + 2)
        rows, starts, ends = rows[::2], columns[::2], columns[1::2]
        owners = labels[rows, starts].astype(np.intp) - 1
        boxes = np.zeros((4, count - 1), np.int64)
        boxes[:2] = max(mask.shape)
        np.minimum.at(boxes[0], owners, starts)
        np.minimum.at(boxes[1], owners, rows)
        np.maximum.at(boxes[2], owners, ends)
        np.maximum.at(boxes[3], owners, rows + 1)
        areas = np.bincount(owners, ends - starts, count - 1).astype(np.int64)
        return cls(np.asarray(labels), boxes.T, areas)

    def cut_out(self, index: int) -> tuple[Rect, Mask]:
        """Return a component's box, and which of the pixels in it are the component's."""
        box = Rect(*self.boxes[index].tolist())
        return box, (self.labels[crop(box)] == index + 1).view(np.uint8)

    def letter_height(self, tallest: float, among: Any = slice(None)) -> float | None:
        """Estimate the usual height of the letters lower than `tallest`. None if there is none."""
        width, height = sizes(self.boxes[among])
        is_letter = (width < 4 * height) & (self.areas[among] < _SOLID * width * height)
        heights = height[is_letter & (height >= _LOWEST_LETTER) & (height < tallest)]
        if not len(heights):
            return None
        return float(np.quantile(heights, 0.5, weights=heights, method="inverted_cdf"))


def _samples(image: Grey, largest_mark: float) -> Grey:
    """Return a grid of an image's pixels, of which `_PAPER_SAMPLES` span more than any mark."""
    step = int(max(min(image.shape) / _PAPER_WINDOWS, 2 * largest_mark) / _PAPER_SAMPLES) or 1
    return np.ascontiguousarray(image[::step, ::step])


def _large_letters(is_dark: Any) -> Any:
    """Return the surroundings of the dark shapes that are neither huge nor at the page's edge."""
    shapes, sides = Components.of(is_dark), np.array(is_dark.shape[::-1])
    is_inside = ((shapes.boxes[:, :2] > 0) & (shapes.boxes[:, 2:] < sides)).all(axis=1)
    is_letter = is_inside & (np.minimum(*sizes(shapes.boxes)) < _LARGEST_LETTER * sides.min())
    letters = np.append(False, is_letter)[shapes.labels].view(np.uint8)
    others = cv2.dilate((is_dark > letters).view(np.uint8), kernel(3, 3))
    return cv2.dilate(letters, kernel(_PAPER_SAMPLES, _PAPER_SAMPLES)) > others


def paper_shade(grey: Grey, largest_mark: float = _LARGEST_STROKE) -> Grey:
    """Estimate the shade of the bare paper under each pixel. `largest_mark` is in pixels."""
    samples = _samples(grey, largest_mark)
    medians = cv2.medianBlur(samples, _PAPER_SAMPLES)
    usual = np.median(medians[::4, ::4])
    is_dark = medians < usual - PLAIN_CONTRAST
    if is_dark.any():
        # A heavy headline is more than half ink, and would pass for dark paper.
        medians[is_dark & _large_letters(samples < usual - PLAIN_CONTRAST)] = usual
    return np.asarray(cv2.resize(medians, grey.shape[::-1]))


def _thresholds(contrast: Grey) -> Any:
    """Return the contrast above which a pixel is ink: one for each pixel, or else one for all."""
    samples = np.ascontiguousarray(contrast[::3, ::3])
    # The black of a scanner's edge would make faded print pass for paper.
    rows, columns = (int(_EDGE_SHARE * side) for side in samples.shape)
    inner = samples[rows : len(samples) - rows, columns : samples.shape[1] - columns]
    otsu, _ = cv2.threshold(inner, 0, 255, cv2.THRESH_OTSU)
    usual = min(max(_UNDER_OTSU * otsu, _FAINTEST), PLAIN_CONTRAST)
    # Grain differs from place to place, as between a receipt and the cardboard under it.
    medians = cv2.medianBlur(_samples(contrast, _LARGEST_STROKE), _PAPER_SAMPLES)
    grain = _OVER_GRAIN * medians.astype(np.float32)
    # Pale print that stands apart from the black is judged by its own contrast.
    peaks, thick = (
        cv2.dilate(cv2.dilate(one, kernel(5, 5))[::4, ::4], kernel(5, 3))
        for one in (samples, cv2.erode(samples, kernel(3, 3)))
    )
    # A watermark is as pale, but has thick strokes.
    is_pale = (peaks >= _PALEST_PRINT) & (thick < _UNDER_PEAK * peaks)
    thresholds = np.where(is_pale, np.minimum(_UNDER_PEAK * peaks, usual), usual)
    thresholds = np.maximum(thresholds, cv2.resize(grain, peaks.shape[::-1])).clip(
        max=PLAIN_CONTRAST
    )
    if not np.ptp(thresholds):
        return np.array(float(int(thresholds.max())))
    return cv2.resize(thresholds.astype(np.uint8), contrast.shape[::-1])


@dataclass(frozen=True)
class Ink:
    """Holds a page's binarisation, which every later step shares."""

    grey: Grey
    paper: Grey
    # How far each pixel is from the paper.
    contrast: Grey
    mask: Mask

    @classmethod
    def of(cls, grey: Grey) -> "Ink":
        """Binarise a page. Ink is whatever differs from the paper, so light text is ink too."""
        paper = paper_shade(grey)
        contrast: Any = np.asarray(cv2.absdiff(grey, paper))
        mask = cv2.compare(contrast, _thresholds(contrast), cv2.CMP_GT)
        return cls(grey, paper, contrast, np.asarray(mask))

    def without(self, boxes: Iterable[Rect]) -> "Ink":
        """Return the page with bare paper in these boxes, and in the blur around them."""
        places = [crop(box, _RIM) for box in boxes]
        if not places:
            return self
        grey, mask = self.grey.copy(), self.mask.copy()
        for place in places:
            grey[place], mask[place] = self.paper[place], 0
        return replace(self, grey=grey, mask=mask)

    @cached_property
    def peak(self) -> float:
        """The contrast of the darker ink, in grey levels."""
        inked = self.contrast[::5, ::5][self.mask[::5, ::5] > 0]
        return float(np.percentile(inked, 90)) if inked.size else 0

    @cached_property
    def brightness(self) -> float:
        """The paper's usual grey level, or mid-grey for dark paper, to judge a contrast by."""
        return max(float(np.median(self.paper[::16, ::16])), 128)

    @cached_property
    def components(self) -> Components:
        """The connected components of the ink."""
        return Components.of(self.mask)

    @cached_property
    def letter_height(self) -> float:
        """The height of most letters, in pixels."""
        # Only in a small cutting can a letter be a large part of the image.
        return (
            self.components.letter_height(max(self.grey.shape) / 8)
            or self.components.letter_height(len(self.grey) + 1)
            or _USUAL_LETTER_HEIGHT
        )
