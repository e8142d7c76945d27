"""Extracts the words that a PDF page shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import pymupdf
from msgspec.structs import replace

from pagestream_page.decode.pdf import letters
from pagestream_page.decode.pdf.shown_text import shown_blocks
from pagestream_page.geometry import Rect, Word
from pagestream_page.scripts import is_unspaced, runs_backward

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


def visible_words(page: pymupdf.Page, turn: int) -> list[Word]:
    """Return the words that a page shows, as they lie once it is turned clockwise by `turn`."""
    words = (
        word
        for block_number, block in enumerate(shown_blocks(page, turn))
        for line_number, line in enumerate(block["lines"])
        for word in _line_words(line, (block_number, line_number))
    )
    return _join_columns(_without_doubles(words))
