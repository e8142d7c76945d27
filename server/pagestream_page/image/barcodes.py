"""Reads the barcodes on a page, and draws the sheet that separates two documents."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
import zxingcpp
from PIL import Image, ImageDraw

from pagestream_page.geometry import Rect
from pagestream_page.image import encoding
from pagestream_page.image.ink import Grey

_KINDS = zxingcpp.BarcodeFormat
# Those of separator sheets and archive labels. A shop's codes are on many pages, and mean nothing.
_READ = zxingcpp.BarcodeFormats([_KINDS.QRCode, _KINDS.Code128, _KINDS.Code39])
_BARS = zxingcpp.BarcodeFormats([_KINDS.Code128, _KINDS.Code39])
_MOST, _LONGEST = 16, 256
# As wide as A4 and as high as Letter, at 100 dpi.
_SHEET, _DPI = (827, 1100), 100


class Barcode(NamedTuple):
    """Holds what a barcode says, and where it lies in pixels."""

    text: str
    box: Rect


def _along_rows(grey: Any, kinds: zxingcpp.BarcodeFormats) -> Iterator[Barcode]:
    for code in zxingcpp.read_barcodes(grey, kinds, try_rotate=False, try_invert=False):
        at = code.position
        corners = at.top_left, at.top_right, at.bottom_right, at.bottom_left
        box = Rect.around(Rect(point.x, point.y, point.x, point.y) for point in corners)
        if code.text:
            yield Barcode(code.text[:_LONGEST], box)


def find(grey: Grey) -> list[Barcode]:
    """Return the barcodes on an upright page, from the top down."""
    result = list(_along_rows(grey, _READ))
    # The library's own search down the columns takes twice as long as this.
    for text, box in _along_rows(cv2.transpose(grey), _BARS):
        result.append(Barcode(text, Rect(box.top, box.left, box.bottom, box.right)))
    return sorted(result, key=lambda code: code.box.top)


def texts(codes: list[Barcode]) -> tuple[str, ...]:
    """Return what barcodes say, each text once."""
    return tuple(dict.fromkeys(code.text for code in codes))[:_MOST]


def separator_sheet(text: str) -> bytes:
    """Return a PDF of a sheet with the text as a QR code, and in print if it is ASCII."""
    made = zxingcpp.create_barcode(text, _KINDS.QRCode)
    code = Image.fromarray(np.array(zxingcpp.write_barcode_to_image(made)))
    code = code.resize((side := code.width * (300 // code.width), side), Image.Resampling.NEAREST)
    sheet = Image.new("L", _SHEET, 255)
    sheet.paste(code, ((_SHEET[0] - side) // 2, 300))
    caption = text if text.isascii() else ""
    ImageDraw.Draw(sheet).text((_SHEET[0] / 2, 640), caption[:40], 0, font_size=28, anchor="mm")
    return encoding.saved(sheet.convert("1", dither=Image.Dither.NONE), "PDF", resolution=_DPI)
