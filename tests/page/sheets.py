"""Sheets of paper as scanners and programs make them, and what the page library makes of them."""

import textwrap
from dataclasses import dataclass
from functools import cache

import pymupdf
from PIL import Image, ImageChops, ImageStat

from pagestream_page import render
from pagestream_page.decode import files
from pagestream_page.inputs import InputFile
from pagestream_page.options import RenderOptions
from pagestream_page.results import Rendered
from tests.support.limits import LIMITS

PROSE = (
    "The harbour master keeps a book of every vessel that enters, with her cargo, her draught and "
    "the name of her owner. Quite a few jobs depend on it: pilots, brokers and the Excise all send "
    "a clerk each morning to copy what was written by night. "
)


def typeset(text=PROSE * 9, font="tiro", **options):
    """A PDF with one A4 page of prose."""
    document = pymupdf.open()
    document.new_page().insert_text(
        (70, 90), textwrap.fill(text, 70), fontname=font, fontsize=12, lineheight=1.4, **options
    )
    return document


@cache
def scan(text=PROSE * 9):
    """That page in grey, at 150 dpi."""
    pixmap = typeset(text)[0].get_pixmap(dpi=150, colorspace=pymupdf.csGRAY)
    return Image.frombytes("L", (pixmap.width, pixmap.height), pixmap.samples)


def difference(one, other):
    """In grey levels, on average."""
    return ImageStat.Stat(ImageChops.difference(one.convert("L"), other.convert("L"))).mean[0]


@dataclass
class Prepared:
    page: Rendered
    # What the model would be given.
    image: Image.Image | None


def prepare(path, index=0, *, folder=None, password="", limits=None, **options):
    target = (folder or path.parent) / "page"
    target.unlink(missing_ok=True)
    file, how = InputFile(path, password), RenderOptions(limits=limits or LIMITS, **options)
    page = render.render_page(file, index, target, how)
    if not target.exists():
        return Prepared(page, None)
    with Image.open(target) as image:
        assert image.size == (page.width, page.height)
        return Prepared(page, image.copy())


def count(path, password="", limits=None):
    return files.count_pages(InputFile(path, password), limits or LIMITS)


def blocks_of(path, index=0):
    """The blocks of a page that is taken from its text layer."""
    content = render.text_layer(InputFile(path), index, 0, LIMITS)
    assert content is not None, "the page was not taken to be born digital"
    return content.blocks


def texts_of(path, index=0):
    return [block.text for block in blocks_of(path, index)]
