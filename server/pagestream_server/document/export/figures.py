"""Cuts a page's figures out of its picture."""

import io
import math
from typing import NamedTuple

from PIL import Image

from pagestream.labels import FIGURES
from pagestream.v1.document_pb2 import Page
from pagestream_page.results import Picture

# The longer edge of the picture that figures are cut from: A4 at 300 dpi.
EDGE = 3508
# A model that loops can name thousands.
_MOST_ON_A_PAGE = 64
_JPEG_QUALITY = 90


class Figure(NamedTuple):
    """Holds the image file of one figure, and says which block it shows."""

    # Among its page's blocks.
    block: int
    # Made of numbers alone, so nothing on the page can steer where the file goes.
    name: str
    data: bytes


def _edges(page: Page, index: int) -> tuple[int, int, int, int]:
    box = page.blocks[index].box
    return (
        round(box.left * 1000),
        round(box.top * 1000),
        round(box.right * 1000),
        round(box.bottom * 1000),
    )


def wanted(page: Page) -> list[int]:
    """Return the indexes of the blocks that are figures and have an area, each area once."""
    found: dict[tuple[int, int, int, int], int] = {}
    for index, block in enumerate(page.blocks):
        left, top, right, bottom = edges = _edges(page, index)
        if block.label in FIGURES and left < right and top < bottom:
            found.setdefault(edges, index)
    return list(found.values())[:_MOST_ON_A_PAGE]


def cut(page: Page, picture: Picture) -> list[Figure]:
    """Crop a page's figures from its picture: as JPEG files from a JPEG, and otherwise as PNG."""
    figures = []
    with Image.open(io.BytesIO(picture.data), formats=("JPEG", "PNG")) as image:
        kind, suffix = ("JPEG", "jpg") if image.format == "JPEG" else ("PNG", "png")
        for index in wanted(page):
            left, top, right, bottom = _edges(page, index)
            pixels = (
                left * image.width // 1000,
                top * image.height // 1000,
                math.ceil(right * image.width / 1000),
                math.ceil(bottom * image.height / 1000),
            )
            file = io.BytesIO()
            image.crop(pixels).save(file, kind, quality=_JPEG_QUALITY)
            name = f"page{page.position}_{left}_{top}_{right}_{bottom}.{suffix}"
            figures.append(Figure(index, name, file.getvalue()))
    return figures
