"""Takes a page's image apart into paper, rules and blots of ink, before anything is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect
from pagestream_page.ocr.recognizer import Grey

# A row for each blot of ink: left, top, right and bottom.
Boxes = NDArray[np.int32]

# Grey levels from the paper. Print is at least the first, and whatever is the second is print.
_FAINTEST, _PLAIN = 10, 90
# The paper's shade is the median of so many samples each way.
_SAMPLES = 9
# The rest are in heights of a letter. No letter or dash is as long as the first.
_LONG, _ACROSS, _DOWN, _THICKEST = 8, 5, 2.8, 0.6
_SMALLEST_PICTURE, _SHORTEST_STROKE = 4, 2.5


def kernel(width: float, height: float) -> Grey:
    """Return a rectangular kernel for OpenCV's morphology, with each side rounded and made odd."""
    return np.ones((round(height) | 1, round(width) | 1), np.uint8)


def components(mask: Any) -> tuple[Any, Boxes, NDArray[np.int32]]:
    """Label a mask's connected components from 1. Returns the labels, boxes and areas."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    corners = stats[1:, :2]
    return labels, np.hstack([corners, corners + stats[1:, 2:4]]), stats[1:, 4]


def around(blots: Boxes) -> Rect:
    """Return the smallest rectangle that contains all the boxes."""
    return Rect(*blots[:, :2].min(axis=0).tolist(), *blots[:, 2:].max(axis=0).tolist())


def crop_slices(box: Rect, margin: float = 0) -> tuple[slice, slice]:
    """Return the row and column slices that crop an image to a box, widened by `margin` pixels."""
    return (
        slice(max(round(box.top - margin), 0), max(round(box.bottom + margin), 0)),
        slice(max(round(box.left - margin), 0), max(round(box.right + margin), 0)),
    )


def letter_height(blots: Boxes, areas: NDArray[np.int32], tallest: float) -> float | None:
    """Estimate the usual height in pixels of the letters that are shorter than `tallest`.

    Returns None if no such blot looks like a letter.
    """
    width, height = (blots[:, 2:] - blots[:, :2]).T
    # Specks and the dots of a halftone are round or solid.
    is_letter = (width < 4 * height) & (areas < 0.7 * width * height)
    if not len(heights := height[is_letter & (height >= 4) & (height < tallest)]):
        return None
    return float(np.quantile(heights, 0.5, weights=heights, method="inverted_cdf"))


def _paper(grey: Grey) -> Any:
    step = max(min(grey.shape) // (30 * _SAMPLES), 5)
    return cv2.resize(cv2.medianBlur(grey[::step, ::step], _SAMPLES), grey.shape[::-1])


def _thin_runs(mask: Any, length: float, thickness: float, down: bool) -> Any:
    """Box filters, unlike an erosion, cost the same at any length."""

    def opened(image: Any, width: float, height: float, more: int = 0) -> Any:
        size = np.array(kernel(width, height).shape[:: 1 if down else -1])
        cores = cv2.compare(cv2.blur(image, size.tolist()), np.array(254.0), cv2.CMP_GE)
        return cv2.boxFilter(cores, -1, (size + more).tolist(), normalize=False)

    runs = opened(mask, length, 0)
    return cv2.subtract(runs, opened(runs, 0, thickness, more=2))


def _is_struck(blot: Any) -> bool:
    """Whether a thin line runs through all of a blot, with letters both above and below it."""
    ink = np.count_nonzero(blot, axis=1)
    line = np.flatnonzero(ink >= 0.97 * (blot.shape[1] - 2))
    if not 0 < len(line) < len(ink) / 4 or np.ptp(line) >= len(line):
        return False
    above, below = ink[: line[0]].sum(), ink[line[-1] + 1 :].sum()
    return bool(0 < max(above, below) < 3 * min(above, below))


def _erase_rules(
    grey: Grey, paper: Grey, ink: Grey, blot: Any, size: float, across: float
) -> list[Rect]:
    """All four are of one crop. A recogniser would take a rule for letters."""
    # With a rim, so that the edge of the crop does not pass for more ink.
    blot, rules = np.pad(blot, 2), []
    for length, down in (across, False), (_DOWN * size, True):
        runs = _thin_runs(blot, length, max(_THICKEST * size, 4), down)
        contours, _ = cv2.findContours(runs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        found = (
            Rect(x - 2, y - 2, x + w - 2, y + h - 2)
            for x, y, w, h in map(cv2.boundingRect, contours)
        )
        rules += [rule for rule in found if max(rule.width, rule.height) >= length]
        gone = cv2.dilate(runs, kernel(3, 3))[2:-2, 2:-2].view(bool)
        np.copyto(grey, paper, where=gone)
        np.copyto(ink, 0, where=gone)
    return rules


@dataclass(frozen=True)
class Sheet:
    """Holds a page's image with its paper, its rules and its blots (connected areas of ink)."""

    # The page without its rules, and its background.
    grey: Grey
    paper: Grey
    # For each pixel, 0 for paper, or else 1 more than the index of its blot.
    labels: NDArray[np.int32]
    blots: Boxes
    areas: NDArray[np.int32]
    rules: list[Rect]
    # The height of most letters, in pixels.
    size: float

    @classmethod
    def of(cls, grey: Grey) -> "Sheet":
        """Take a greyscale page apart, erasing its rules from `grey` in place.

        Ink is whatever differs from the paper, so light print on a dark band is ink too.
        """
        paper = _paper(grey)
        contrast = cv2.absdiff(grey, paper)
        level, _ = cv2.threshold(contrast[::3, ::3], 0, 255, cv2.THRESH_OTSU)
        ink: Any = cv2.threshold(contrast, np.clip(level, _FAINTEST, _PLAIN), 255, 0)[1]
        labels, blots, areas = components(ink)
        size = (
            letter_height(blots, areas, max(grey.shape) / 8)
            or letter_height(blots, areas, len(grey) + 1)
            or 20
        )
        rules: list[Rect] = []
        width, height = (blots[:, 2:] - blots[:, :2]).T
        is_long = np.maximum(width, height) >= _LONG * size
        for index in np.flatnonzero(is_long | (width >= _SHORTEST_STROKE * size)):
            at = crop_slices(Rect(*blots[index].tolist()), 1)
            blot = cv2.compare(labels[at], np.array(index + 1.0), cv2.CMP_EQ)
            if not (is_long[index] or _is_struck(blot)):
                continue
            across = _ACROSS * size if is_long[index] else 0.9 * width[index]
            found = _erase_rules(grey[at], paper[at], ink[at], blot, size, across)
            rules += [rule.moved(at[1].start, at[0].start) for rule in found]
        if rules:
            labels, blots, areas = components(ink)
        return cls(grey, paper, labels, blots, areas, rules, size)

    def inside(self, box: Rect) -> NDArray[np.intp]:
        """Return the indexes of the blots that are centred in a box and not much larger than it."""
        left, top, right, bottom = self.blots.T
        return np.flatnonzero(
            (np.abs(top + bottom - box.top - box.bottom) <= box.height)
            & (np.abs(left + right - box.left - box.right) <= box.width)
            & (bottom - top <= 1.5 * box.height)
            & (right - left <= 1.5 * box.width)
        )

    def pictures(self, words: Iterable[Rect]) -> list[Rect]:
        """Return the boxes of the large areas of ink or tone left when `words` are taken away."""
        step = max(round(self.size / 8), 1)
        paper = self.paper[::step, ::step]
        is_toned = np.abs(paper - np.median(paper[::8, ::8]).astype(np.int16)) > _PLAIN
        rest = (self.labels[::step, ::step] > 0) | is_toned
        for word in words:
            rest[crop_slices(word.scaled(1 / step), 3)] = False
        mask = cv2.morphologyEx(rest.view(np.uint8), cv2.MORPH_CLOSE, kernel(13, 13))
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return [
            Rect(x * step, y * step, (x + width) * step, (y + height) * step)
            for x, y, width, height in map(cv2.boundingRect, contours)
            if min(width, height) * step >= _SMALLEST_PICTURE * self.size
        ]
