"""Extracts the words that a PDF page shows."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import pymupdf
from msgspec.structs import replace
from PIL import Image

from pagestream_page.decode.pdf import letters
from pagestream_page.decode.pdf.born_digital import shows_something
from pagestream_page.geometry import Rect, Word
from pagestream_page.scripts import is_unspaced, runs_backward

# Without the flag that preserves them, ligatures come as their letters.
_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP | pymupdf.TEXT_PRESERVE_WHITESPACE
# The preview must show small text, but a poster must not fill the memory.
_MIN_PREVIEW_PIXELS = 1400
_MAX_PREVIEW_PIXELS = 5000
_MIN_FONT_PIXELS = 10
# A line is level, or slanted, by the cosine and the sine of its angle.
_LEVEL_COSINE = 0.99
_SLANT_SINE = 0.1
# A word that is drawn again within this distance only looks bold, or has a shadow.
_DOUBLE_EMS = 0.15
# The characters of a column are narrow, under each other, and close.
_COLUMN_WIDTH_EMS = 1.8
_COLUMN_OFFSET_EMS = 0.7
_COLUMN_GAP_EMS = 0.15
# A page must not be able to drive a terminal, and protobuf takes no surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _line_words(line: dict[str, Any], number: tuple[int, int]) -> Iterator[Word]:
    drawn = []
    for span in line["spans"]:
        if span["alpha"]:
            for letter in span["chars"]:
                letter["span"] = span
            drawn += span["chars"]
    drawn = letters.without_doubles(drawn)
    cosine, sine = line["dir"]
    is_backward = abs(sine) < _SLANT_SINE and runs_backward("".join(c["c"] for c in drawn))
    if is_backward:
        drawn = letters.from_the_right(drawn)
    for is_space, group in groupby(drawn, lambda letter: letter["c"].isspace()):
        run = list(group)
        text = "" if is_space else _UNPRINTABLE.sub("", letters.spell(run, cosine > _LEVEL_COSINE))
        if text:
            span = run[0]["span"]
            yield Word(
                letters.as_typed(text) if is_backward else text,
                Rect.around(letter["bbox"] for letter in run),
                monospaced=bool(span["flags"] & pymupdf.TEXT_FONT_MONOSPACED),
                is_exact=True,
                size=span["size"],
                line=number,
                slanted=min(abs(cosine), abs(sine)) > _SLANT_SINE,
            )


def _without_doubles(words: Iterable[Word]) -> Iterator[Word]:
    lefts: dict[tuple[str, float, int], list[float]] = defaultdict(list)
    for word in words:
        reach = _DOUBLE_EMS * word.size or 1
        row = round(word.box.top / reach)
        near = (left for step in (-1, 0, 1) for left in lefts[word.text, reach, row + step])
        if not any(abs(left - word.box.left) < reach for left in near):
            lefts[word.text, reach, row].append(word.box.left)
            yield word


def _continues_column(above: Word, word: Word) -> bool:
    return (
        abs(word.box.centre[0] - above.box.centre[0]) < _COLUMN_OFFSET_EMS * above.size
        and above.box.top < word.box.top < above.box.bottom + _COLUMN_GAP_EMS * above.size
        and max(word.box.width, above.box.width) < _COLUMN_WIDTH_EMS * above.size
        and (is_unspaced(above.text, above.text) or is_unspaced(word.text, word.text))
    )


def _join_columns(words: Iterable[Word]) -> list[Word]:
    """Join the characters of vertical text, which MuPDF gives as a line each."""
    joined: list[Word] = []
    for word in words:
        if joined and _continues_column(joined[-1], word):
            above = joined.pop()
            word = replace(
                above, text=above.text + word.text, box=Rect.around([above.box, word.box])
            )
        joined.append(word)
    return joined


def visible_words(page: pymupdf.Page) -> tuple[list[Word], Image.Image]:
    """Return the words of the text layer that can be seen on the page, and a picture of it.

    It leaves out what is white on white or lies under a box, which the model would not see either.
    """
    words = [
        word
        for block_number, block in enumerate(page.get_text("rawdict", flags=_FLAGS)["blocks"])
        for line_number, line in enumerate(block["lines"])
        for word in _line_words(line, (block_number, line_number))
    ]
    font_size = statistics.median([word.size for word in words] or [0])
    side = max(page.rect.width, page.rect.height)
    scale = max(_MIN_PREVIEW_PIXELS / side, _MIN_FONT_PIXELS / font_size if font_size else 1)
    scale = min(scale, _MAX_PREVIEW_PIXELS / side)
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale), colorspace=pymupdf.csGRAY)
    preview = Image.frombytes("L", (pixmap.width, pixmap.height), pixmap.samples_mv)

    def is_visible(word: Word) -> bool:
        box = pymupdf.Rect(word.box)
        # The rim may show the edge of what covers the word. But punctuation lies at the rim.
        if len(word.text) > 1 and any(map(str.isalnum, word.text)):
            across, down = box.width / 5, box.height / 4
            box += (across, down, -across, -down)
        return shows_something(preview, box * scale)

    return _join_columns(_without_doubles(filter(is_visible, words))), preview
