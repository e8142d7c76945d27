"""Finds what a page has beside its barcodes, so that only a true separator sheet is left out."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageStat

from pagestream.v1 import document_pb2 as pb
from pagestream_page.image import barcodes, marks
from pagestream_page.image.ink import Grey

_MM_PER_INCH = 25.4
# In millimetres. A barcode's reported corners may lie this far inside its ink.
_BARCODE_SLACK = 3
# In millimetres. A caption ends within this distance below its barcode, as on our own sheet.
_CAPTION_REACH = 32
# A file may misstate its resolution, so a sheet is taken to be at least as long as A5.
_SHORTEST_SHEET_MM = 210


def beside_barcodes(
    grey: Grey, dpi: float, codes: Sequence[barcodes.Barcode]
) -> pb.BesideBarcodes.ValueType:
    """Return what an upright page has on it when these barcodes are erased."""
    if not codes:
        return pb.BESIDE_BARCODES_UNSPECIFIED
    sheet = Image.fromarray(grey.copy())
    millimetre = min(dpi / _MM_PER_INCH, max(sheet.size) / _SHORTEST_SHEET_MM)
    slack = _BARCODE_SLACK * millimetre
    paper = int(ImageStat.Stat(sheet).median[0])
    boxes = [code.box for code in codes]
    draw = ImageDraw.Draw(sheet)
    for left, top, right, bottom in boxes:
        draw.rectangle((left - slack, top - slack, right + slack, bottom + slack), paper)
    if not marks.has_marks(sheet, dpi):
        return pb.BESIDE_BARCODES_NOTHING
    for _, _, _, bottom in boxes:
        draw.rectangle((0, bottom, sheet.width, bottom + _CAPTION_REACH * millimetre), paper)
    return pb.BESIDE_BARCODES_MORE if marks.has_marks(sheet, dpi) else pb.BESIDE_BARCODES_CAPTION
