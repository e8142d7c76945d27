"""Tells a page's ink from its paper, and divides the ink into connected components."""

from dataclasses import dataclass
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
# The paper's shade is the median of this many samples each way, over a 30th of the page.
_PAPER_SAMPLES = 9
_PAPER_WINDOWS = 30
# In pixels. The samples must reach well beyond a stroke, even in a small cutting.
_LARGEST_STROKE = 23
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


def resized(image: Grey, width: float, height: float) -> Grey:
    """Scale an image to a size, which is rounded to whole pixels."""
    size = max(round(width), 1), max(round(height), 1)
    method = cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method))


def _local_medians(image: Grey, largest_mark: float) -> Grey:
    """Return a small image of the medians around a grid of pixels."""
    step = int(max(min(image.shape) / _PAPER_WINDOWS, 2 * largest_mark) / _PAPER_SAMPLES) or 1
    return np.asarray(cv2.medianBlur(image[::step, ::step], _PAPER_SAMPLES))


def paper_shade(grey: Grey, largest_mark: float = _LARGEST_STROKE) -> Grey:
    """Estimate the shade of the bare paper under each pixel. `largest_mark` is in pixels."""
    return np.asarray(cv2.resize(_local_medians(grey, largest_mark), grey.shape[::-1]))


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

    def letter_height(self, tallest: float, among: Any = slice(None)) -> float | None:
        """Estimate the usual height of the letters lower than `tallest`. None if there is none."""
        width, height = sizes(self.boxes[among])
        is_letter = (width < 4 * height) & (self.areas[among] < _SOLID * width * height)
        heights = height[is_letter & (height >= _LOWEST_LETTER) & (height < tallest)]
        if not len(heights):
            return None
        return float(np.quantile(heights, 0.5, weights=heights, method="inverted_cdf"))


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
        otsu, _ = cv2.threshold(contrast[::3, ::3], 0, 255, cv2.THRESH_OTSU)
        least = min(max(_UNDER_OTSU * otsu, _FAINTEST), PLAIN_CONTRAST)
        # Grain differs from place to place, as between a receipt and the cardboard under it.
        grain = _OVER_GRAIN * _local_medians(contrast, _LARGEST_STROKE).astype(np.float32)
        thresholds = grain.clip(least, PLAIN_CONTRAST).astype(np.uint8)
        if thresholds.max() > least:
            mask = cv2.compare(contrast, cv2.resize(thresholds, grey.shape[::-1]), cv2.CMP_GT)
        else:
            _, mask = cv2.threshold(contrast, least, 255, cv2.THRESH_BINARY)
        return cls(grey, paper, contrast, np.asarray(mask))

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
