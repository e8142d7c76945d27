"""Implements the jobs that a render process runs."""

import hashlib
from dataclasses import replace
from pathlib import Path

from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_engine.protocol import Crop
from pagestream_page import separators
from pagestream_page.decode import files
from pagestream_page.decode.source import MAX_EDGE, MAX_TILED_EDGE
from pagestream_page.geometry import Recognition
from pagestream_page.image import barcodes, blank, encoding, strips, upright
from pagestream_page.inputs import InputFile, Limits, UnreadableError
from pagestream_page.layout import cutting, scan
from pagestream_page.layout.text_layer import lay_out as lay_out_text_layer
from pagestream_page.options import RenderOptions
from pagestream_page.pdf.job import PdfJob
from pagestream_page.placement import Placement
from pagestream_page.results import GlyphStatistics, Picture, Rendered

# A page that was born digital has clean barcodes, which can be read at about 200 dpi.
_BARCODE_EDGE = 2200


def count_pages(file: InputFile, limits: Limits) -> int:
    """Check that a file can be read, and return how many pages it has."""
    with files.reading(file, limits) as source:
        source.check()
        return source.page_count


def render(
    file: InputFile,
    index: int,
    target: Path,
    how: RenderOptions,
    limits: Limits,
    classifier: Path | None,
) -> Rendered:
    """Draw a page, turn it upright, and write it to `target` unless it needs no reading.

    The file is uncompressed PNM, which costs nothing to encode or decode.
    """
    rotation = how.rotation
    with files.reading(file, limits) as source:
        page = source.page(index)
        if text := page.text_layer():
            rotation = text.rotation if rotation is None else rotation
            if how.text_layer and (content := lay_out_text_layer(text, rotation)):
                width, height = text.size[::-1] if rotation % 180 else text.size
                small = page.draw(_BARCODE_EDGE)
                codes = barcodes.read(small.image)
                return Rendered(
                    width=width,
                    height=height,
                    dpi=round(small.dpi * max(text.size) / max(small.image.size)),
                    placement=Placement(rotation),
                    born_digital=True,
                    content=content,
                    barcodes=codes,
                    beside_barcodes=separators.beside_barcodes(small.image, small.dpi, codes),
                )
        is_upright = text is not None and rotation == text.rotation
        drawn = page.draw(MAX_TILED_EDGE if how.for_recognizer else MAX_EDGE)
        if max(size := drawn.image.size) == MAX_EDGE and strips.is_strip(*sorted(size)):
            drawn = source.page(index).draw(MAX_TILED_EDGE)
    empty = None if text else blank.emptiness(drawn)
    if empty and drawn.damaged:
        raise UnreadableError("CORRUPT_INPUT", "the page is damaged, and nothing could be drawn")
    if empty == "blank" and how.even_if_blank:
        empty = None
    if rotation is None and (empty or not how.turn_scans):
        rotation = 0
    if how.for_recognizer:
        drawn = replace(drawn, image=drawn.image.convert("L"))
    straighten = how.turn_scans and not (empty or text)
    placement, glyphs = upright.find(drawn, rotation, straighten, classifier)
    if is_upright:
        glyphs = GlyphStatistics(letters=glyphs.letters)
    if glyphs.is_show_through and not (how.even_if_blank or drawn.clean):
        empty = "blank"
    image = upright.placed(drawn.image, placement)
    edges: tuple[float, ...] = ()
    if not (empty or how.for_recognizer) and strips.is_strip(*image.size):
        edges = strips.write(image, target)
    elif not empty:
        if not how.for_recognizer and strips.is_strip(image.height, image.width):
            image.thumbnail((MAX_EDGE, MAX_EDGE), Image.Resampling.LANCZOS, reducing_gap=None)
        image.save(target, "PPM")
    codes = () if empty else barcodes.read(image)
    return Rendered(
        width=image.width,
        height=image.height,
        dpi=round(drawn.dpi),
        placement=placement,
        blank=empty == "blank",
        black=empty == "black",
        born_digital=text is not None,
        glyphs=glyphs,
        edges=edges,
        digest=_digest(image) if how.digest and not empty else "",
        barcodes=codes,
        beside_barcodes=separators.beside_barcodes(image, drawn.dpi, codes),
    )


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(f"{image.mode} {image.size}".encode())
    digest.update(image.tobytes())
    return digest.hexdigest()


def text_layer(file: InputFile, index: int, rotation: int, limits: Limits) -> Page | None:
    """Return the blocks and lines of a page that was born digital, or else None."""
    with files.reading(file, limits) as source:
        text = source.page(index).text_layer()
        return lay_out_text_layer(text, rotation) if text else None


def lay_out(found: Recognition, path: Path, confidence: bool) -> Page:
    """Group what a recogniser found on the image at `path` into blocks and lines."""
    with Image.open(path) as image:
        return scan.lay_out(found, image, confidence)


def regions(found: Recognition, path: Path) -> list[Crop]:
    """Cut the image at `path` into the regions that a region model is to read."""
    with Image.open(path) as image:
        return cutting.regions(scan.lay_out(found, image, False), found, image.size)


def picture(
    file: InputFile, index: int, placement: Placement, max_edge: int, limits: Limits
) -> Picture:
    """Draw a page as `placement` says, and encode it as a JPEG or PNG file."""
    with files.reading(file, limits) as source:
        drawn = source.page(index).draw(max_edge)
    image = upright.placed(drawn.image, placement)
    return Picture(encoding.encode(image), image.width, image.height, drawn.dpi)


def separator_sheet(text: str) -> bytes:
    """Draw a separator sheet, as a PDF."""
    return barcodes.separator_sheet(text)


def bind(job: PdfJob, limits: Limits) -> dict[int, str]:
    """Write a searchable PDF. Returns the pages whose scans it lacks, with the causes."""
    # Its libraries take a second to import, which reading need not wait for.
    from pagestream_page.pdf import writer

    return writer.write_pdf(job, limits)
