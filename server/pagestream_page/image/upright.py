"""Turns a page upright, and straightens it."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageStat

from pagestream_page.decode.source import Raster
from pagestream_page.image import glyph_statistics
from pagestream_page.image.ink import Ink
from pagestream_page.placement import Placement
from pagestream_page.results import GlyphStatistics

# In degrees. On a steeper slope, the shapes of letters no longer tell the way up.
_HIDES_SHAPES = 1.5
# As a share of the page: the paper that is kept around the print at the corners.
_CORNER_MARGIN = 0.005


def placed(image: Image.Image, placement: Placement) -> Image.Image:
    """Turn and straighten an image as `placement` says. New corners get the paper's shade."""
    if placement.rotation:
        image = image.rotate(-placement.rotation, expand=True)
    if not placement.skew:
        return image
    size = [round(side * placement.growth) for side in image.size]
    matrix = cv2.getRotationMatrix2D((np.array(image.size) - 1) / 2, -placement.skew, 1)
    matrix[:, 2] += (np.array(size) - image.size) / 2
    paper = ImageStat.Stat(image.resize((64, 64), Image.Resampling.NEAREST)).median
    return Image.fromarray(cv2.warpAffine(np.asarray(image), matrix, size, borderValue=paper))


def _growth(ink: Ink, glyphs: GlyphStatistics) -> float:
    """Return how much larger the page must be to keep all its print once it is straightened."""
    angle, (height, width) = math.radians(glyphs.skew), ink.grey.shape
    cos, sin = math.cos(angle), math.sin(angle)
    points = [((x - 0.5) * width, (y - 0.5) * height) for x, y in glyphs.outline]
    reaches = (
        max(abs(x * cos - y * sin) / width, abs(x * sin + y * cos) / height) for x, y in points
    )
    return round(max(1, *(2 * reach + _CORNER_MARGIN for reach in reaches)), 3)


def find(
    page: Raster, ink: Ink, rotation: int | None, straighten: bool, classifier: Path | None
) -> tuple[Placement, Ink, GlyphStatistics]:
    """Work out how to turn and straighten a page. Returns that, with its ink and glyphs then.

    With no `rotation` its letters decide, and the classifier where they leave a doubt. Only a page
    that moves is binarised again.
    """
    grey = Image.fromarray(ink.grey)

    def ink_at(placement: Placement) -> Ink:
        return Ink.of(np.asarray(placed(grey, placement)))

    placement = Placement(rotation or 0)
    if rotation:
        ink = ink_at(placement)
    if not page.is_sheet:
        return placement, ink, GlyphStatistics()
    glyphs = glyph_statistics.measure(ink, page.dpi)
    if straighten and glyphs.skew:
        placement = replace(placement, skew=glyphs.skew, growth=_growth(ink, glyphs))
        ink = ink_at(placement)
        if abs(placement.skew) > _HIDES_SHAPES:
            glyphs = glyph_statistics.measure(ink, page.dpi)
    if rotation is None:
        rotation = glyphs.rotation
        if classifier and not glyphs.is_sure:
            from pagestream_page.image import orientation

            rotation = orientation.rotation(grey, classifier)
        if rotation:
            placement = replace(placement, rotation=rotation)
            ink = ink_at(placement)
            glyphs = glyph_statistics.measure(ink, page.dpi)
    return placement, ink, glyphs
