"""Defines the interface that every kind of open file offers."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from PIL import Image

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.inputs import UnreadableError

# A3 at 300 dpi, which is more than any of the models takes in.
MAX_EDGE = 5000
# A line recogniser takes a page at its own size: up to A1 at 300 dpi, or 2.5 m of till roll.
MAX_TILED_EDGE, _MAX_PIXELS = 30_000, 72_000_000


def fitting(width: float, height: float, max_edge: int) -> float:
    """Return the largest factor by which a page of this size may be scaled."""
    return min(max_edge / max(width, height), math.sqrt(_MAX_PIXELS / (width * height)))


@dataclass(frozen=True)
class Raster:
    """Holds a page's pixels, with their resolution and what the decoder knows of them."""

    # 8-bit grey or RGB with square pixels, turned as the file asks.
    image: Image.Image
    dpi: float
    # Made of text and shapes alone, so that nothing on it is dirt or show-through.
    clean: bool = False
    # The decoder complained.
    damaged: bool = False

    @property
    def is_sheet(self) -> bool:
        """Whether the image is large enough to be a whole sheet.

        A smaller one is a cutting, with no edges or specks and too little to turn it by.
        """
        return min(self.image.size) >= 300


@dataclass(frozen=True)
class Scan:
    """Holds a page's image as it was sent, for a PDF."""

    # Of the paper, in points.
    size: tuple[float, float]
    # Decodes it: 8-bit grey or RGB, turned as the file asks, and never resampled.
    pixels: Callable[[], Image.Image]
    is_lossy: bool = False
    # The file, if a PDF can hold its bytes as they are, and its EXIF orientation.
    file: Path | None = None
    orientation: int = 1
    # It is CMYK, or JPEG 2000.
    is_exotic: bool = False


class Field(NamedTuple):
    """Holds a form's field for text, with the words of its value, which are among the page's."""

    box: Rect
    words: list[Word]
    has_line_breaks: bool


@dataclass(frozen=True)
class TextContent:
    """Holds what a page that was born digital shows when it is upright, in points."""

    # PyMuPDF's page, which the layout model reads.
    page: Any
    preview: Image.Image
    words: list[Word]
    rules: list[Rect]
    pictures: list[Rect]
    fields: list[Field]
    # How many of the words stand for check boxes and radio buttons.
    check_boxes: int


class TextLayer(Protocol):
    """Gives the text of a page that was born digital."""

    @property
    def rotation(self) -> int:
        """The degrees clockwise that bring it upright."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height, in pixels, of the image that the page would give."""

    def upright(self) -> AbstractContextManager[TextContent]:
        """Give the page's content, whose `page` is open only inside the block."""

    def nearby_words(self) -> set[str]:
        """Return the words of the pages around it, in lower case."""

    def sample(self) -> list[list[Line]]:
        """Return the lines of pages from all over the file, which are the same for every page."""


class Page(Protocol):
    """Gives one page of an open file, as an image or as its text layer."""

    def draw(self, max_edge: int) -> Raster:
        """Draw the page, with neither side longer than `max_edge` pixels."""

    def text_layer(self) -> TextLayer | None:
        """Return the page's text layer, or None unless the page was born digital."""


class Source(Protocol):
    """Gives the pages of an open PDF or image file."""

    page_count: int

    def check(self) -> None:
        """Refuse a file that is not whole."""

    def page(self, index: int) -> Page:
        """Return the page at `index`, from 0."""

    def close(self) -> None:
        """Close the file, and free what was decoded from it."""


def check_size(what: str, width: int, height: int, limit: int) -> None:
    """Raise UnreadableError if an image has over `limit` pixels. The message calls it `what`."""
    if width * height > limit:
        raise UnreadableError(
            "INPUT_TOO_LARGE", f"{what} is {width} x {height} pixels, over the limit of {limit:,}"
        )
