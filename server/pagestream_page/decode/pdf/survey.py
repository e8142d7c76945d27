"""Finds out what a PDF page draws, without decoding any of its images."""

from dataclasses import dataclass
from typing import Any

import pymupdf
from pymupdf import mupdf


@dataclass(frozen=True)
class PlacedImage:
    """Describes an image on the page: its own size in pixels, and where it is drawn."""

    width: int
    height: int
    # The resolution is that of its finer side.
    dpi: float
    box: pymupdf.Rect
    # How much of the page it covers, from 0 to 1.
    share: float


class Survey(mupdf.FzDevice2):  # type: ignore[misc]
    """Lists the images that a page draws, and notes whether it draws any text.

    It sees inline images, masks and the images of patterns and annotations too.
    """

    def __init__(self, drawing: pymupdf.DisplayList) -> None:
        super().__init__()
        self._page = pymupdf.Rect(drawing.rect)
        self.images: list[PlacedImage] = []
        self.has_text = False
        self.use_virtual_fill_image()
        self.use_virtual_fill_image_mask()
        self.use_virtual_clip_image_mask()
        self.use_virtual_fill_text()
        self.use_virtual_stroke_text()
        everywhere = mupdf.FzRect(mupdf.FzRect.Fixed_INFINITE)
        mupdf.fz_run_display_list(
            drawing.this, self, mupdf.FzMatrix(), everywhere, mupdf.FzCookie()
        )
        mupdf.fz_close_device(self)

    def fill_image(self, _context: Any, image: Any, place: Any, *_: Any) -> None:
        """Record an image or a mask. MuPDF calls this for each one that the page draws."""
        matrix = pymupdf.Matrix(place.a, place.b, place.c, place.d, place.e, place.f)
        across, down = abs(complex(place.a, place.b)), abs(complex(place.c, place.d))
        dpi = 72 * max(image.w / across, image.h / down) if across and down else 0
        box = pymupdf.Rect(0, 0, 1, 1) * matrix & self._page
        self.images.append(PlacedImage(image.w, image.h, dpi, box, abs(box) / abs(self._page)))

    def fill_text(self, *_: Any) -> None:
        """Note that the page has text. MuPDF calls this for text that is filled or stroked."""
        self.has_text = True

    fill_image_mask = clip_image_mask = fill_image
    stroke_text = fill_text
