"""Cuts a page out of its background, turns it upright, and straightens it."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageStat

from pagestream_page.decode.source import Raster
from pagestream_page.image import curves, glyph_statistics, sheet, warp
from pagestream_page.image.ink import Ink
from pagestream_page.placement import Mesh, Placement
from pagestream_page.results import GlyphStatistics

# In degrees. On a steeper slope, the shapes of letters no longer tell the way up.
_HIDES_SHAPES = 1.5
# As a share of the page: the paper that is kept around the print at the corners.
_CORNER_MARGIN = 0.005


def placed(image: Image.Image, placement: Placement) -> Image.Image:
    """Turn and straighten an image as `placement` says. New corners get the paper's shade."""
    if placement.mesh:
        return warp.drawn(image, placement.mesh)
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


def _turn(
    page: Raster, ink: Ink, rotation: int | None, straighten: bool, classifier: Path | None
) -> tuple[Placement, Ink, GlyphStatistics]:
    """Work out a page's rotation and skew. Returns them, with its ink and glyphs then."""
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


def _mesh(
    cut: sheet.Sheet | None, turn: Placement, bend: curves.Bend | None, turned: tuple[int, int]
) -> Mesh:
    """Join the steps into one map. `turned` is the page's size once it is cut out and turned."""
    affine = np.reshape(turn.to_original(*turned), (2, 3))

    def to_original(points: warp.Points) -> warp.Points:
        points = cv2.transform(bend.on_page(points) if bend else points, affine)
        return cut.on_image(points) if cut else points

    return warp.mesh_of(to_original, bend.aspect if bend else turned[0] / turned[1])


def find(
    page: Raster, ink: Ink, rotation: int | None, straighten: bool, classifier: Path | None
) -> tuple[Placement, Ink, GlyphStatistics]:
    """Work out how to crop, turn and flatten a page. Returns that, with its ink and glyphs then.

    With no `rotation` its letters decide, and the classifier where they leave a doubt. Only a page
    that moves is binarised again.
    """
    grey = Image.fromarray(ink.grey)
    is_paper = straighten and page.is_sheet and not page.clean
    if cut := sheet.find(page.image, ink) if is_paper else None:
        ink = Ink.of(np.asarray(warp.drawn(grey, warp.mesh_of(cut.on_image, cut.aspect))))
    turn, ink, glyphs = _turn(page, ink, rotation, straighten, classifier)
    bend = curves.find(ink) if is_paper and not glyphs.sideways else None
    if not (cut or bend):
        return turn, ink, glyphs
    height, width = ink.grey.shape
    placement = replace(turn, growth=1, mesh=_mesh(cut, turn, bend, (width, height)))
    if bend or turn.skew:
        # Drawn from the original in one step, the print is sharper.
        ink = Ink.of(np.asarray(placed(grey, placement)))
    return placement, ink, glyphs
