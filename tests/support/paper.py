"""Sheets of paper as a scanner sees them: letters, blank sheets and barcodes."""

import numpy as np
import pymupdf
import zxingcpp
from PIL import Image

DPI = 150
BODY = (
    "Dear Ms Okafor, thank you for your order of garden tools, which left our yard this morning. "
    "The carrier will call before noon, and asks that the side gate be left open for the van."
)


def image_of(page, dpi=DPI):
    pixels = page.get_pixmap(dpi=dpi, colorspace=pymupdf.csGRAY)
    return Image.frombytes("L", (pixels.width, pixels.height), pixels.samples)


def sheet(title="", body="", dpi=DPI):
    page = pymupdf.open().new_page(width=420, height=595)
    page.insert_text((50, 90), title, fontsize=22)
    page.insert_textbox((50, 130, 370, 560), body, fontsize=11, lineheight=1.4)
    return image_of(page, dpi)


def with_barcode(image, text, kind="Code128", at=(400, 900)):
    code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind))
    image.paste(Image.fromarray(np.array(zxingcpp.write_barcode_to_image(code, scale=3))), at)
    return image
