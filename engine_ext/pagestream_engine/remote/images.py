"""Encodes a page, or regions of it, for a request."""

import base64
from collections.abc import Sequence
from typing import Any

import cv2

from pagestream_page.geometry import Rect

_JPEG = cv2.IMWRITE_JPEG_QUALITY, 95
# Of the page's longer side. A region's box hugs its ink, and models are used to some paper.
_MARGIN = 0.004


def _data_url(image: Any, edge: int | None) -> str:
    if edge and (scale := edge / max(image.shape[:2])) < 1:
        size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
        # Averaging is several times slower, and only needed where pixels would be skipped.
        way = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
        image = cv2.resize(image, size, interpolation=way)
    kind = "jpeg" if edge else "png"
    _, data = cv2.imencode(f".{kind}", image, _JPEG if edge else ())
    return f"data:image/{kind};base64,{base64.b64encode(data.data).decode()}"


def page_url(path: str, edge: int | None) -> str:
    """Return a page as a data URL: a JPEG no longer than `edge`, or with None a whole PNG."""
    return _data_url(cv2.imread(path, cv2.IMREAD_UNCHANGED), edge)


def region_urls(path: str, boxes: Sequence[Rect], edge: int | None) -> list[str]:
    """Return the parts of a page in these boxes, which run from 0 to 1, as `page_url` would."""
    page: Any = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    height, width = page.shape[:2]
    margin = _MARGIN * max(height, width)

    def between(first: float, last: float, side: int) -> slice:
        return slice(max(int(first * side - margin), 0), int(last * side + margin) + 1)

    return [
        _data_url(page[between(top, bottom, height), between(left, right, width)], edge)
        for left, top, right, bottom in boxes
    ]
