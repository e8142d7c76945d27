"""Finds the rules and the pictures that a PDF page draws."""

from collections.abc import Iterator

import pymupdf

from pagestream_page.geometry import Rect
from pagestream_page.layout import grid

# In points. Anything thicker is an area.
_THICKEST = 2.5


def _lines(page: pymupdf.Page) -> Iterator[Rect]:
    for path in page.get_cdrawings():
        for kind, *points in path["items"]:
            if kind == "l":
                yield Rect.around(Rect(*point, *point) for point in points)
            elif kind in ("re", "qu"):
                corners = points[0] if kind == "qu" else (points[0][:2], points[0][2:])
                left, top, right, bottom = box = Rect.around(Rect(*p, *p) for p in corners)
                yield box
                if "s" in path["type"]:
                    yield from (Rect(left, y, right, y) for y in (top, bottom))
                    yield from (Rect(x, top, x, bottom) for x in (left, right))


def rules(page: pymupdf.Page) -> list[Rect]:
    """Return the straight lines that run across or down the page, with their parts joined."""
    sides = ((box, sorted((box.width, box.height))) for box in _lines(page))
    return grid.merged([box for box, (short, long) in sides if short <= _THICKEST < long])


def pictures(page: pymupdf.Page) -> list[Rect]:
    """Return the boxes of the page's images."""
    boxes = (pymupdf.Rect(image["bbox"]) & page.rect for image in page.get_image_info())
    return [Rect(*box) for box in boxes if min(box.width, box.height) > 10 * _THICKEST]
