"""Decides whether a page is empty. Losing faint writing is far worse than reading nothing."""

from typing import Literal

from PIL import Image, ImageStat

from pagestream_page.decode.source import Raster
from pagestream_page.image import marks

# Grey levels between the darkest and the lightest pixel of a page that is plainly empty.
_FLAT = 12
# An empty page is black if even its brightest colour is darker than this.
_BLACK = 100


def _is_flat(image: Image.Image) -> bool:
    shades = image.histogram()
    for start in range(0, len(shades), 256):
        used = [level for level, count in enumerate(shades[start : start + 256]) if count]
        if used[-1] - used[0] > _FLAT:
            return False
    return True


def emptiness(page: Raster) -> Literal["blank", "black"] | None:
    """Return "blank" for an empty page, "black" for a dark empty one, or None if it has marks."""
    if page.clean or not page.is_sheet:
        empty = _is_flat(page.image)
    else:
        empty = not marks.has_marks(page.image, page.dpi)
    if not empty:
        return None
    return "black" if max(ImageStat.Stat(page.image).median) < _BLACK else "blank"
