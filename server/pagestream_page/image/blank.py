"""Decides whether a page is empty. Losing faint writing is far worse than reading nothing."""

from typing import Literal

from PIL import Image, ImageStat

from pagestream_page.decode.source import Raster
from pagestream_page.image import marks
from pagestream_page.image.ink import Ink, sizes

# Grey levels between the darkest and the lightest pixel of a page that is plainly empty.
_FLAT = 12
# An empty page is black if even its brightest colour is darker than this.
_BLACK = 100
# A page with this many dark components, each of so many millimetres, needs no closer look.
_PLAINLY_WRITTEN = 100
_LETTER_MILLIMETRES = 1.2, 8


def _is_flat(image: Image.Image) -> bool:
    shades = image.histogram()
    for start in range(0, len(shades), 256):
        used = [level for level, count in enumerate(shades[start : start + 256]) if count]
        if used[-1] - used[0] > _FLAT:
            return False
    return True


def _is_plainly_written(ink: Ink, dpi: float) -> bool:
    lowest, highest = (dpi / 25.4 * size for size in _LETTER_MILLIMETRES)
    width, height = sizes(ink.components.boxes)
    is_letter = (height > lowest) & (height < highest) & (height < 4 * width)
    is_letter &= ink.components.areas < 0.6 * width * height
    return is_letter.sum() >= _PLAINLY_WRITTEN and ink.peak > 2 * marks.STRONG * ink.brightness


def emptiness(page: Raster, ink: Ink) -> Literal["blank", "black"] | None:
    """Return "blank" for an empty page, "black" for a dark empty one, or None if it has marks."""
    if page.clean or not page.is_sheet:
        is_empty = _is_flat(page.image)
    else:
        is_empty = not (_is_plainly_written(ink, page.dpi) or marks.has_marks(page.image, page.dpi))
    if not is_empty:
        return None
    return "black" if max(ImageStat.Stat(page.image).median) < _BLACK else "blank"
