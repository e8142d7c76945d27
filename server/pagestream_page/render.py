"""Turns a page of a file into an upright image, or else into the blocks of its text layer."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.decode import files
from pagestream_page.decode.source import MAX_EDGE, MAX_TILED_EDGE, Raster, TextLayer
from pagestream_page.decode.source import Page as FilePage
from pagestream_page.geometry import Rect
from pagestream_page.image import barcodes, blank, colour, encoding, separators, strips, upright
from pagestream_page.image.barcodes import Barcode
from pagestream_page.image.ink import Grey, Ink
from pagestream_page.inputs import InputFile, Limits, UnreadableError
from pagestream_page.layout.text_layer import lay_out
from pagestream_page.options import RenderOptions
from pagestream_page.placement import Placement
from pagestream_page.results import GlyphStatistics, Picture, Rendered

# A page that was born digital has clean barcodes, which can be read at about 200 dpi.
_BARCODE_EDGE = 2200


class Prepared(NamedTuple):
    """Holds a page that is ready to be read. One that needs no reading has no image."""

    rendered: Rendered
    # The page as it was decoded, and its ink once it is upright.
    raster: Raster | None = None
    ink: Ink | None = None
    # Of a page from its text layer: its upright pixels, and where images lie in them from 0 to 1.
    grey: Grey | None = None
    pictures: Sequence[Rect] = ()
    # Of a scan: where its barcodes lie, in pixels.
    barcodes: Sequence[Rect] = ()


def _with_barcodes(rendered: Rendered, grey: Grey, dpi: float, codes: list[Barcode]) -> Rendered:
    beside = separators.beside_barcodes(grey, dpi, codes)
    return replace(rendered, barcodes=barcodes.texts(codes), beside_barcodes=beside)


def _from_text_layer(page: FilePage, text: TextLayer, rotation: int) -> Prepared | None:
    if (laid_out := lay_out(text, rotation)) is None:
        return None
    content, pictures = laid_out
    width, height = text.size[::-1] if rotation % 180 else text.size
    raster = page.draw(MAX_EDGE if pictures else _BARCODE_EDGE)
    grey = np.asarray(upright.placed(raster.image.convert("L"), Placement(rotation)))
    rendered = Rendered(
        width=width,
        height=height,
        dpi=round(raster.dpi * max(text.size) / max(grey.shape)),
        placement=Placement(rotation),
        born_digital=True,
        content=content,
    )
    rendered = _with_barcodes(rendered, grey, raster.dpi, barcodes.find(grey))
    return Prepared(rendered, grey=grey, pictures=pictures)


def _from_raster(raster: Raster, text_rotation: int | None, options: RenderOptions) -> Prepared:
    """Decide whether a page is empty, and how it lies. A text layer gives `text_rotation`."""
    is_scan = text_rotation is None
    ink = Ink.of(colour.to_grey(raster.image))
    empty = blank.emptiness(raster, ink) if is_scan else None
    if empty and raster.damaged:
        raise UnreadableError("CORRUPT_INPUT", "the page is damaged, and nothing could be drawn")
    if empty == "blank" and options.is_retry:
        empty = None
    may_turn = is_scan and options.turn_scans and not empty
    rotation = options.rotation
    if rotation is None and not may_turn:
        rotation = text_rotation or 0
    placement, ink, glyphs = upright.find(raster, ink, rotation, may_turn, options.classifier)
    if placement.rotation == text_rotation:
        glyphs = GlyphStatistics(letters=glyphs.letters)
    if glyphs.is_show_through and not (options.is_retry or raster.clean):
        empty = "blank"
    rendered = Rendered(
        width=ink.grey.shape[1],
        height=len(ink.grey),
        dpi=round(raster.dpi),
        placement=placement,
        blank=empty == "blank",
        black=empty == "black",
        born_digital=not is_scan,
        glyphs=glyphs,
    )
    if empty:
        return Prepared(rendered)
    codes = barcodes.find(ink.grey)
    rendered = _with_barcodes(rendered, ink.grey, raster.dpi, codes)
    return Prepared(rendered, raster, ink, barcodes=[code.box for code in codes])


def _as_it_is(raster: Raster) -> Prepared:
    """Binarise an image that has been prepared before, without judging it again."""
    ink = Ink.of(colour.to_grey(raster.image))
    rendered = Rendered(width=raster.image.width, height=raster.image.height)
    return Prepared(rendered, raster, ink, barcodes=[code.box for code in barcodes.find(ink.grey)])


def prepare(file: InputFile, index: int, options: RenderOptions, max_edge: int) -> Prepared:
    """Decode and binarise the page at `index`, from 0. Only a strip may exceed `max_edge`."""
    with files.reading(file, options.limits) as source:
        page = source.page(index)
        text = page.text_layer()
        if text and options.text_layer:
            rotation = text.rotation if options.rotation is None else options.rotation
            if prepared := _from_text_layer(page, text, rotation):
                return prepared
        raster = page.draw(max_edge)
        shorter, longer = sorted(raster.image.size)
        if longer == max_edge < MAX_TILED_EDGE and strips.is_strip(shorter, longer):
            raster = source.page(index).draw(MAX_TILED_EDGE)
        text_rotation = text.rotation if text else None
    if options.is_prepared:
        return _as_it_is(raster)
    return _from_raster(raster, text_rotation, options)


def digest(pixels: NDArray[np.uint8]) -> str:
    """Return a digest of an image's shape and pixels."""
    result = hashlib.sha256(str(pixels.shape).encode())
    result.update(np.ascontiguousarray(pixels).data)
    return result.hexdigest()


def render_page(file: InputFile, index: int, target: Path, options: RenderOptions) -> Rendered:
    """Write a page's upright image to `target` for a model, unless it needs no reading.

    The file is uncompressed PNM, which costs nothing to encode or decode.
    """
    rendered, raster, ink, *_ = prepare(file, index, options, MAX_EDGE)
    if raster is None or ink is None:
        return rendered
    is_grey = raster.image.mode == "L"
    image = (
        Image.fromarray(ink.grey) if is_grey else upright.placed(raster.image, rendered.placement)
    )
    if strips.is_strip(*image.size):
        rendered = replace(rendered, edges=strips.write(image, target))
    else:
        if strips.is_strip(image.height, image.width):
            image.thumbnail((MAX_EDGE, MAX_EDGE), Image.Resampling.LANCZOS, reducing_gap=None)
        image.save(target, "PPM")
    pixels = digest(np.asarray(image)) if options.digest else ""
    return replace(rendered, width=image.width, height=image.height, digest=pixels)


def text_layer(file: InputFile, index: int, rotation: int, limits: Limits) -> Page | None:
    """Return the blocks and lines of a page that was born digital, or else None."""
    with files.reading(file, limits) as source:
        text = source.page(index).text_layer()
        laid_out = lay_out(text, rotation) if text else None
    return laid_out[0] if laid_out else None


def picture(
    file: InputFile, index: int, placement: Placement, max_edge: int, limits: Limits
) -> Picture:
    """Draw a page as `placement` says, and encode it as a JPEG or PNG file."""
    with files.reading(file, limits) as source:
        # A sheet may be a small part of its photo, so it is cut out before it is made smaller.
        raster = source.page(index).draw(MAX_EDGE if placement.mesh else max_edge)
    image, dpi = upright.placed(raster.image, placement), raster.dpi
    if placement.mesh:
        longer = max(image.size)
        image.thumbnail((max_edge, max_edge), Image.Resampling.LANCZOS)
        dpi *= max(image.size) / longer
    return Picture(encoding.encode(image), image.width, image.height, dpi)
