"""Puts the faults of a generative model into its real readings, and asks the second reader."""

import copy
import re
from typing import NamedTuple

from PIL import Image

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import Page
from pagestream_engine.protocol import PageText
from pagestream_page.geometry import Recognition
from pagestream_server.document.page import fill
from pagestream_server.document.verify import verdict
from tests.support.recognizers import recognized

# In words. A printed line of these pages has from 6 to 16.
LINE = 8


class Reading(NamedTuple):
    name: str
    page: Page
    second: Recognition


async def reading(image, raw, grammar, recognizer="tesseract"):
    width, height = Image.open(image).size
    fill(page := Page(width=width, height=height), PageText(0, raw, False, 0), grammar)
    return Reading(image.stem, page, recognized(image, recognizer))


async def of_unlimited_ocr(folder, recognizer="tesseract"):
    return [
        await reading(image, image.with_suffix(".raw.txt").read_text(), "unlimited-ocr", recognizer)
        for image in sorted(folder.glob("*.png"))
    ]


def reason(page, second):
    verdict.verify(page := copy.deepcopy(page), second)
    return page.reason


def _lines(page):
    """Each (block, start, end) that could be a line: a table's row, or some words of prose."""
    for index, block in enumerate(page.blocks):
        if block.rows:
            yield from ((index, *row.span()) for row in re.finditer(r".+", block.text))
        elif block.label not in {*FIGURES, *MARGINS}:
            words = list(re.finditer(r"\S*\w\S*", block.text))
            for first, last in zip(words, words[LINE - 1 :], strict=False):
                yield index, first.start(), last.end()


def _with(page, index, start, end, text):
    block = (page := copy.deepcopy(page)).blocks[index]
    block.text = block.text[:start] + text + block.text[end:]
    return page


def dropped(page, rng):
    return _with(page, *rng.choice(list(_lines(page))), "")


def invented(page, other, rng):
    """With a line of another page, which reads as well as the page's own."""
    index, start, end = rng.choice(list(_lines(other)))
    at, before, _ = rng.choice(list(_lines(page)))
    return _with(page, at, before, before, other.blocks[index].text[start:end] + " ")


def shifted(page, other):
    return Page(width=page.width, height=page.height, blocks=other.blocks)
