"""Reads the barcodes on a page, and draws the sheet that separates two documents."""

import numpy as np
import zxingcpp
from PIL import Image, ImageDraw

from pagestream_page.image import encoding

_KINDS = zxingcpp.BarcodeFormat
# Those of separator sheets and archive labels. A shop's codes are on many pages, and mean nothing.
_READ = zxingcpp.BarcodeFormats([_KINDS.QRCode, _KINDS.Code128, _KINDS.Code39])
_MOST, _LONGEST = 16, 256
# As wide as A4 and as high as Letter, at 100 dpi.
_SHEET, _DPI = (827, 1100), 100


def read(image: Image.Image) -> tuple[str, ...]:
    """Return what the barcodes on an upright page say, from the top down."""
    found = zxingcpp.read_barcodes(np.asarray(image.convert("L")), _READ, try_invert=False)
    found.sort(key=lambda code: code.position.top_left.y)
    return tuple(dict.fromkeys(code.text[:_LONGEST] for code in found if code.text))[:_MOST]


def boxes(image: Image.Image) -> list[tuple[int, int, int, int]]:
    """Return the left, top, right and bottom of each barcode on a grey page, in pixels."""
    found = []
    for code in zxingcpp.read_barcodes(np.asarray(image), _READ, try_invert=False):
        at = code.position
        corners = at.top_left, at.top_right, at.bottom_right, at.bottom_left
        xs, ys = [corner.x for corner in corners], [corner.y for corner in corners]
        found.append((min(xs), min(ys), max(xs), max(ys)))
    return found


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
