"""Encodes a page image as a small file for people to view. The same page gives the same bytes."""

import io

from PIL import Image, ImageChops

_JPEG_QUALITY = 80
# With this share of one exact shade, a page is print on clean paper, which PNG may suit better.
_FLAT = 0.6


def without_colour(page: Image.Image) -> Image.Image:
    """Return the page in grey if that loses nothing, and otherwise as it is."""
    if page.mode == "L":
        return page
    red, *others = page.split()
    return page if any(ImageChops.difference(red, band).getbbox() for band in others) else red


def saved(page: Image.Image, kind: str, **options: object) -> bytes:
    """Encode a page as a file of this kind, with no metadata."""
    page.info = {}
    page.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def encode(page: Image.Image) -> bytes:
    """Encode a page as JPEG, or as PNG if it is black and white, or clean and smaller that way."""
    page = without_colour(page)
    shades = page.convert("L").histogram()
    if page.mode == "L" and not any(shades[1:255]):
        return saved(page.convert("1", dither=Image.Dither.NONE), "PNG")
    files = [saved(page, "JPEG", quality=_JPEG_QUALITY, optimize=True)]
    if max(shades) > _FLAT * sum(shades):
        files.append(saved(page, "PNG", compress_level=4))
    return min(files, key=len)
