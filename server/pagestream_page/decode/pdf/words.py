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
from pagestream_page.layout.direction import runs_backward
from pagestream_page.layout.words import is_unspaced

# Without the flag that preserves them, ligatures come as their letters.
_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP | pymupdf.TEXT_PRESERVE_WHITESPACE
# In pixels: the least and the most for a preview's longer side, and the least for its print.
_PREVIEW_EDGE, _LARGEST_PREVIEW, _PRINT = 1400, 5000, 10
# A page must not be able to drive a terminal, and protobuf takes no surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _line_words(line: dict[str, Any], number: tuple[int, int]) -> Iterator[Word]:
    drawn = []
    for span in (span for span in line["spans"] if span["alpha"]):
        for letter in span["chars"]:
            letter["span"] = span
        drawn += span["chars"]
    drawn, (across, down) = letters.without_doubles(drawn), line["dir"]
    is_level, slanted = across > 0.99, min(abs(across), abs(down)) > 0.1
    if is_backward := abs(down) < 0.1 and runs_backward("".join(letter["c"] for letter in drawn)):
        drawn = letters.from_the_right(drawn)
    for is_space, group in groupby(drawn, lambda letter: letter["c"].isspace()):
        run = [] if is_space else list(group)
        if run and (text := _UNPRINTABLE.sub("", letters.spelled(run, is_level))):
            box, span = Rect.around(letter["bbox"] for letter in run), run[0]["span"]
            monospaced = bool(span["flags"] & pymupdf.TEXT_FONT_MONOSPACED)
            text = letters.as_typed(text) if is_backward else text
            yield Word(
                text,
                box,
                monospaced=monospaced,
                is_exact=True,
                size=span["size"],
                line=number,
                slanted=slanted,
            )


def _once(found: Iterable[Word]) -> Iterator[Word]:
    """A line may be drawn again, slightly moved, to make it look bold or to give it a shadow."""
    seen: dict[tuple[str, float, int], list[float]] = defaultdict(list)
    for word in found:
        near, (left, top, _, _) = 0.15 * word.size or 1, word.box
        row = round(top / near)
        others = (other for step in (-1, 0, 1) for other in seen[word.text, near, row + step])
        if not any(abs(other - left) < near for other in others):
            seen[word.text, near, row].append(left)
            yield word


def _in_columns(found: Iterable[Word]) -> list[Word]:
    """MuPDF gives vertical text a character at a time, each as a line of its own."""
    joined: list[Word] = []
    for word in found:
        last = joined[-1] if joined else word
        is_below = (
            abs(word.box.centre[0] - last.box.centre[0]) < 0.7 * last.size
            and last.box.top < word.box.top < last.box.bottom + 0.15 * last.size
            and max(word.box.width, last.box.width) < 1.8 * last.size
        )
        if is_below and (is_unspaced(last.text, last.text) or is_unspaced(word.text, word.text)):
            box = Rect.around([last.box, word.box])
            joined[-1] = replace(last, text=last.text + word.text, box=box)
        else:
            joined.append(word)
    return joined


def visible_words(page: pymupdf.Page) -> tuple[list[Word], Image.Image]:
    """Return the words of the text layer that can be seen on the page, and a picture of it.

    It leaves out what is white on white or lies under a box, which the model would not see either.
    """
    found = [
        word
        for block_number, block in enumerate(page.get_text("rawdict", flags=_FLAGS)["blocks"])
        for line_number, line in enumerate(block["lines"])
        for word in _line_words(line, (block_number, line_number))
    ]
    size, side = statistics.median([word.size for word in found] or [0]), max(page.rect[2:])
    scale = min(max(_PREVIEW_EDGE / side, _PRINT / (size or _PRINT)), _LARGEST_PREVIEW / side)
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale), colorspace=pymupdf.csGRAY)
    preview = Image.frombytes("L", (pixmap.width, pixmap.height), pixmap.samples_mv)

    def is_visible(word: Word) -> bool:
        box = pymupdf.Rect(word.box)
        # The rim may show the edge of what covers the word. But punctuation lies at the rim.
        if len(word.text) > 1 and any(map(str.isalnum, word.text)):
            across, down = box.width / 5, box.height / 4
            box += (across, down, -across, -down)
        return shows_something(preview, box * scale)

    return _in_columns(_once(filter(is_visible, found))), preview
