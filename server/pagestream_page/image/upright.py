"""Turns a page upright, and straightens it."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageStat

from pagestream_page.decode.source import Raster
from pagestream_page.image import glyph_statistics
from pagestream_page.placement import Placement
from pagestream_page.results import GlyphStatistics

# In degrees. On a steeper slope, the shapes of letters no longer tell the way up.
_HIDES_SHAPES = 1.5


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


def _growth(size: tuple[int, int], seen: GlyphStatistics) -> float:
    """What it takes to keep the corners of the print, with a little margin, on the page."""
    angle, (width, height) = math.radians(seen.skew), size
    cos, sin = math.cos(angle), math.sin(angle)
    points = [((x - 0.5) * width, (y - 0.5) * height) for x, y in seen.outline]
    needs = (
        max(abs(x * cos - y * sin) / width, abs(x * sin + y * cos) / height) for x, y in points
    )
    return round(max(1, *(2 * need + 0.005 for need in needs)), 3)


def _by_classifier(page: Raster, classifier: Path) -> int:
    from pagestream_page.image import orientation

    return orientation.rotation(page.image, classifier)


def find(
    page: Raster, rotation: int | None, straighten: bool, classifier: Path | None
) -> tuple[Placement, GlyphStatistics]:
    """Work out how to turn and straighten a page, and return that with its measured glyphs.

    With no `rotation` its letters decide, and the classifier where they leave a doubt.
    """
    if not page.is_sheet:
        return Placement(rotation or 0), GlyphStatistics()
    turned = placed(page.image, Placement(rotation or 0))
    seen = glyph_statistics.measure(turned, page.dpi)
    placement = Placement(rotation or 0)
    if straighten and seen.skew:
        placement = replace(placement, skew=seen.skew, growth=_growth(turned.size, seen))
    if abs(placement.skew) > _HIDES_SHAPES:
        seen = glyph_statistics.measure(placed(page.image, placement), page.dpi)
    if rotation is None:
        rotation = (
            _by_classifier(page, classifier) if classifier and not seen.is_sure else seen.rotation
        )
        if rotation:
            placement = replace(placement, rotation=rotation)
            seen = glyph_statistics.measure(placed(page.image, placement), page.dpi)
    return placement, seen
