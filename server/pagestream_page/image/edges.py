"""Finds the long, straight steps of colour in a photo, such as the edges of a sheet on a desk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream_page.image.ink import Grey, kernel
from pagestream_page.image.warp import Points

# (a, b, c) for the line a*x + b*y + c = 0. (a, b) is a unit vector, so the sum is a distance.
Line = NDArray[np.float64]

# Edges are looked for in a thumbnail with this long side. Lengths below are in its pixels.
_THUMBNAIL = 480
# Print, ruling lines and the grain of wood are thinner than this.
_THICKEST_STROKE = 7
# Added to each shade before its logarithm is taken, so that the noise of black makes no edges.
_BLACK = 40
# Canny's thresholds, as ratios of brightness. White paper on a pale desk is 4% brighter.
_WEAK_STEP, _STRONG_STEP = 0.015, 0.03
# Sobel's answer to a blurred step of 1, in the whole numbers that Canny takes.
_STEP_GAIN = 3
_PRECISION = 1000
# Paper is never quite flat, so an edge may stray this far from its line, and turn this much.
STRAY = 3
_TURN_DEGREES = 20
# The logarithms span about 2, so this many levels to 1 fill a byte. The segment detector takes
# `_QUANTUM` of those levels for noise.
_LEVELS = 127
_QUANTUM = 0.4
_SHORTEST = 20
_MOST_SEGMENTS = 40


@dataclass(frozen=True)
class Edges:
    """Holds the pixels of a thumbnail at which its colour steps."""

    # The logarithm of the thumbnail's brightness, without its print.
    shades: Grey
    points: Points
    # For each, the step as a vector, which points to its brighter side.
    steps: Points

    @classmethod
    def of(cls, image: Image.Image) -> "Edges":
        """Find the edges of an image's larger shapes, in a shadow as well as in the light."""
        scale = min(_THUMBNAIL / max(image.size), 1)
        width, height = (max(round(side * scale), 1) for side in image.size)
        # Nine samples to a pixel are enough, and take a tenth of the time of them all.
        samples = image.resize((3 * width, 3 * height), Image.Resampling.NEAREST)
        stroke = kernel(_THICKEST_STROKE, _THICKEST_STROKE)
        bare = cv2.morphologyEx(np.asarray(samples.reduce(3)), cv2.MORPH_CLOSE, stroke)
        # A shadow multiplies both sides of an edge alike, which leaves their logarithms' step.
        shades = np.log(cv2.medianBlur(bare, 5).astype(np.float32) + _BLACK)
        shades = np.atleast_3d(cv2.GaussianBlur(shades, (3, 3), 0)) * (_PRECISION / _STEP_GAIN)
        across, down = (
            np.atleast_3d(cv2.Sobel(shades, -1, *order)).astype(np.int16)
            for order in ((1, 0), (0, 1))
        )
        is_edge = cv2.Canny(across, down, _WEAK_STEP * _PRECISION, _STRONG_STEP * _PRECISION)
        rows, columns = np.nonzero(is_edge)
        steps = np.dstack([across[rows, columns], down[rows, columns]]) / _PRECISION
        strongest = steps[np.arange(len(rows)), np.linalg.norm(steps, axis=2).argmax(axis=1)]
        grey = (shades.mean(axis=2) * _STEP_GAIN / _PRECISION - np.log(_BLACK)) * _LEVELS
        return cls(
            grey.clip(0, 255).astype(np.uint8), np.column_stack([columns, rows]) + 0.5, strongest
        )

    @property
    def size(self) -> tuple[int, int]:
        """The thumbnail's width and height."""
        return self.shades.shape[1], len(self.shades)

    @cached_property
    def strengths(self) -> NDArray[np.float64]:
        """The height of the step at each point, as the logarithm of a ratio of brightness."""
        return np.asarray(np.linalg.norm(self.steps, axis=1))

    def on(self, line: Line) -> NDArray[np.bool_]:
        """Return which of the points lie on a line, and run along it."""
        least = self.strengths * np.cos(np.radians(_TURN_DEGREES))
        is_along = np.abs(self.steps @ line[:2]) > least
        return np.asarray(is_along & (np.abs(distances(self.points, line)) <= STRAY))

    def _fitted(self, start: Points, end: Points) -> Line:
        """Return the line of the whole edge of which a segment is a part."""
        along = (end - start) / np.linalg.norm(end - start)
        line = np.array([-along[1], along[0], along[1] * start[0] - along[0] * start[1]], float)
        places = self.points @ along
        chosen = self.on(line) & (places >= start @ along) & (places <= end @ along)
        if chosen.sum() < _SHORTEST / 2:
            return line
        # The desk's own pattern crosses the line too, but with other steps.
        step = np.median(self.steps[chosen] @ line[:2])
        is_alike = self.steps @ line[:2] * step > step**2 / 2
        for _ in range(3):
            if (chosen & is_alike).sum() > 1:
                points = self.points[chosen & is_alike].astype(np.float32)
                across, down, x, y = cv2.fitLine(points, cv2.DIST_HUBER, 0, 0.01, 0.01).ravel()
                line = np.array([-down, across, down * x - across * y], float)
            chosen = self.on(line)
        return line

    def _shades_at(self, points: Points) -> NDArray[np.int64]:
        columns, rows = points.astype(int).clip(0, np.array(self.size) - 1).T
        return self.shades[rows, columns].astype(np.int64)

    @cached_property
    def lines(self) -> list[Line]:
        """The lines of the straight edges, from the boldest down."""
        found: Any = cv2.createLineSegmentDetector(scale=1, quant=_QUANTUM).detect(self.shades)[0]
        segments = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2) + 0.5
        segments = segments[np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) > _SHORTEST]
        middles, along = segments.mean(axis=1), segments[:, 1] - segments[:, 0]
        lengths = np.linalg.norm(along, axis=1)
        aside = STRAY * along[:, ::-1] * [-1, 1] / lengths[:, None]
        contrasts = np.abs(self._shades_at(middles + aside) - self._shades_at(middles - aside))
        lines: list[Line] = []
        for ends in segments[np.argsort(-lengths * contrasts)[:_MOST_SEGMENTS]]:
            if all(np.abs(distances(ends, line)).max() > STRAY for line in lines):
                lines.append(self._fitted(*ends))
        return lines


def distances(points: Points, line: Line) -> NDArray[np.float64]:
    """Return how far each point is from a line, on the side to which the line's vector points."""
    return np.asarray(points @ line[:2] + line[2])
