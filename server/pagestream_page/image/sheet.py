"""Finds a sheet of paper on a desk or a scanner's lid, and the map that shows it square on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream_page.image import loose_letters, outlines
from pagestream_page.image.edges import Edges, Line, distances
from pagestream_page.image.glyph_statistics import corners_of
from pagestream_page.image.ink import Ink, kernel
from pagestream_page.image.outlines import UNIT_SQUARE, Outline
from pagestream_page.image.warp import Points

# A first glance takes this many samples each way. There is a background only if this share of
# those near the frame differs from the paper by so many grey levels.
_GLANCE = 48
_BACKGROUND_SHARE = 0.2
_BACKGROUND_LEVELS = 7
_FEW_LETTERS = 10
# In the thumbnail's pixels. A side is cut this far inside its edge, which is blurred.
_INSET = 1
# As a share of the longest side. A shorter one is the end of a till roll, torn off at any angle.
_TORN = 0.4
# Of a phone's main camera, in diagonals of the image.
_FOCAL_LENGTH = 0.7
# In degrees. Another lens leaves a sheet's corners this far from right angles at most.
_MOST_SHEAR = 15
# In degrees. Print is square with its sheet, so sides that leave it steeper are the wrong ones.
_MOST_TILT = 6


@dataclass(frozen=True)
class Sheet:
    """Holds where a sheet lies in an image."""

    homography: NDArray[Any]
    # Its true width over its height.
    aspect: float

    def on_image(self, points: Points) -> Points:
        """Map points of the sheet to the image, both from 0 to 1."""
        return np.asarray(cv2.perspectiveTransform(points, self.homography))


def _has_background(image: Image.Image) -> bool:
    """Return whether the rim of an image differs from its paper. A clean scan stops here."""
    samples = image.resize((_GLANCE, _GLANCE), Image.Resampling.NEAREST)
    bare = cv2.morphologyEx(np.asarray(samples), cv2.MORPH_CLOSE, kernel(3, 3))
    shades = np.atleast_3d(cv2.medianBlur(bare, 3)).astype(np.int16)
    rim = np.vstack([shades[1], shades[-2], shades[:, 1], shades[:, -2]])
    quarter = _GLANCE // 4
    # The paper is the brightest thing there, or else it is in the middle.
    papers = (
        np.quantile(shades, 0.95, axis=(0, 1)),
        np.median(shades[quarter:-quarter, quarter:-quarter], axis=(0, 1)),
    )
    return any(
        (np.abs(rim - paper).max(axis=1) > _BACKGROUND_LEVELS).mean() > _BACKGROUND_SHARE
        for paper in papers
    )


def _cuts(outline: Outline, printed: Points) -> Iterator[Line]:
    """Yield the lines to cut along. One that is short or unseen is made square with the others."""
    lengths = [0 if side is None else np.ptp(outline.extent(side)) for side in outline.sides]
    sides = [
        side if length > _TORN * max(lengths) else None
        for side, length in zip(outline.sides, lengths, strict=True)
    ]
    for index, side in enumerate(sides):
        if side is not None:
            yield side - [0, 0, min(_INSET, distances(printed, side).min() - 1)]
            continue
        # Each side faces a quarter turn further than the one before it.
        facings = {
            turns: complex(*other[:2]) / 1j**turns
            for turns in (1, 2, 3)
            if (other := sides[(index + turns) % 4]) is not None
        }
        facing = facings.get(2) or sum(facings.values())
        normal = np.array([facing.real, facing.imag]) / abs(facing)
        yield np.append(normal, -(outline.polygon @ normal).min())


def _sheet(cuts: list[Line], size: tuple[int, int]) -> Sheet | None:
    """Work out a sheet's true shape from its sides. None if no camera sees a rectangle so."""
    crossings = np.cross(np.roll(cuts, 1, axis=0), np.array(cuts))
    corners = crossings[:, :2] / crossings[:, 2:]
    rays = ((corners - np.array(size) / 2) / (_FOCAL_LENGTH * np.hypot(*size))).astype(np.float32)
    if not cv2.isContourConvex(rays):
        return None
    across, down, _ = cv2.getPerspectiveTransform(UNIT_SQUARE, rays).T
    width, height = np.linalg.norm(across), np.linalg.norm(down)
    if abs(across @ down) > np.sin(np.radians(_MOST_SHEAR)) * width * height:
        return None
    homography = cv2.getPerspectiveTransform(UNIT_SQUARE, (corners / size).astype(np.float32))
    return Sheet(homography, float(width / height))


def _tilt(sheet: Sheet, centres: Points) -> float:
    """Return the radians by which the print would slope on a sheet, from its letters' centres."""
    on_sheet = cv2.perspectiveTransform(centres[None], np.linalg.inv(sheet.homography))[0]
    return loose_letters.bearing(on_sheet * [sheet.aspect, 1])


def find(image: Image.Image, ink: Ink) -> Sheet | None:
    """Find the sheet that has all of an image's print. None if it fills the image, or in doubt."""
    if not _has_background(image):
        return None
    edges = Edges.of(image)
    if not edges.lines or len(letters := loose_letters.find(ink)) < _FEW_LETTERS:
        return None
    centres = letters.reshape(-1, 2, 2).mean(axis=1) / image.size
    printed = corners_of(letters) / image.size * edges.size
    printed = cv2.convexHull(printed.astype(np.float32)).reshape(-1, 2)
    for outline in outlines.around(printed, loose_letters.bearing(centres * edges.size), edges):
        sheet = _sheet(list(_cuts(outline, printed)), edges.size)
        if sheet and abs(_tilt(sheet, centres)) < np.radians(_MOST_TILT):
            return None if outline.may_be_design else sheet
    return None
