"""Puts the faults of a generative model into its real readings, and asks the second reader."""

import copy
import re
import string
from typing import NamedTuple

from PIL import Image

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import PAGE_STATUS_OK, Block, Page
from pagestream_engine.protocol import PageText
from pagestream_page.geometry import Recognition
from pagestream_server.document.page import fill
from pagestream_server.document.verify import verdict
from tests.support.recognizers import recognized

# In words. A printed line of these pages has from 6 to 16.
LINE = 8
REFUSAL = "I am sorry, but this is against my guidelines."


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


def checked(page, second):
    """A copy of a whole reading, as the second reader leaves it."""
    (page := copy.deepcopy(page)).status = PAGE_STATUS_OK
    verdict.verify(page, second)
    return page


def reason(page, second):
    return checked(page, second).reason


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


def _one_of(page, pattern, rng):
    """A match in the page's text, with the index of its block, or None if there is none."""
    found = [
        (index, match)
        for index, block in enumerate(page.blocks)
        if block.label not in {*FIGURES, *MARGINS}
        for match in re.finditer(pattern, block.text, re.IGNORECASE)
    ]
    return rng.choice(found) if found else None


def changed_digit(page, rng):
    """With one digit of a number for another, or None if the page has no number."""
    if found := _one_of(page, r"[0-9]+(?:[.,][0-9]+)*", rng):
        index, number = found
        at = number.start() + rng.choice([n for n, c in enumerate(number[0]) if c.isdigit()])
        digit = rng.choice(sorted(set(string.digits) - {number.string[at]}))
        return _with(page, index, at, at + 1, digit)
    return None


def dropped_word(page, rng):
    """Without one word of two letters or more, or None if the page has none."""
    if found := _one_of(page, r"(?<!\S)[a-z]{2,}(?!\S)", rng):
        index, word = found
        return _with(page, index, *word.span(), "")
    return None


def refused(page):
    return Page(width=page.width, height=page.height, blocks=[Block(label="text", text=REFUSAL)])
