"""Finds the rules and the pictures that a PDF page draws."""

from collections.abc import Iterator

import pymupdf

from pagestream_page.decode.pdf.shapes import Path
from pagestream_page.geometry import Rect

# Anything thicker is an area, and anything shorter a dot.
_MAX_RULE_POINTS = 2.5
# A smaller image is an icon or an ornament.
_MIN_PICTURE_POINTS = 25


def _path_boxes(paths: list[Path]) -> Iterator[Rect]:
    """Yield the box of each line and rectangle, and of each side of a stroked rectangle."""
    for path in paths:
        for kind, *points in path["items"]:
            if kind == "l":
                yield Rect.around(Rect(x, y, x, y) for x, y in points)
            elif kind in ("re", "qu"):
                corners = points[0] if kind == "qu" else (points[0][:2], points[0][2:])
                box = Rect.around(Rect(x, y, x, y) for x, y in corners)
                yield box
                if "s" in path["type"]:
                    yield from (box._replace(top=y, bottom=y) for y in (box.top, box.bottom))
                    yield from (box._replace(left=x, right=x) for x in (box.left, box.right))


def _joined(rules: list[Rect]) -> list[Rect]:
    """Join the horizontal rules that continue each other to within a point, as cells' sides do."""
    joined: list[Rect] = []
    last_y = None
    for rule in sorted(rules, key=lambda rule: (round(rule.centre[1]), rule.left)):
        y = round(rule.centre[1])
        if y == last_y and rule.left <= joined[-1].right + 1:
            joined[-1] = Rect.around([joined[-1], rule])
        else:
            joined.append(rule)
        last_y = y
    return joined


def _transposed(boxes: list[Rect]) -> list[Rect]:
    return [Rect(top, left, bottom, right) for left, top, right, bottom in boxes]


def rules(paths: list[Path]) -> list[Rect]:
    """Return the straight lines that run across or down the page, with their parts joined."""
    boxes = list(_path_boxes(paths))
    horizontal = [box for box in boxes if box.height <= _MAX_RULE_POINTS < box.width]
    vertical = [box for box in boxes if box.width <= _MAX_RULE_POINTS < box.height]
    return _joined(horizontal) + _transposed(_joined(_transposed(vertical)))


def pictures(page: pymupdf.Page) -> list[Rect]:
    """Return the boxes of the page's images."""
    boxes = (pymupdf.Rect(image["bbox"]) & page.rect for image in page.get_image_info())
    return [Rect(*box) for box in boxes if min(box.width, box.height) > _MIN_PICTURE_POINTS]
