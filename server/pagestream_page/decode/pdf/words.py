"""Extracts the words that a PDF page shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import pymupdf
from msgspec.structs import replace

from pagestream_page.decode.pdf import combs, fonts, letters, symbols, visibility
from pagestream_page.decode.pdf.shown_text import shown_blocks
from pagestream_page.decode.pdf.widgets import Widget
from pagestream_page.decode.source import Field
from pagestream_page.geometry import Rect, Word
from pagestream_page.scripts import is_unspaced, runs_backward

# A line is level, or slanted, by the cosine and the sine of its angle.
_LEVEL_COSINE = 0.99
_SLANT_SINE = 0.1
# A word that is drawn again within this distance only looks bold, or has a shadow.
_DOUBLE_EMS = 0.15
_ASCENT_EMS = 0.8
# The characters of a column are narrow, under each other, and close.
_COLUMN_WIDTH_EMS = 1.8
_COLUMN_OFFSET_EMS = 0.7
_COLUMN_GAP_EMS = 0.15
# A page must not be able to drive a terminal, and protobuf takes no surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class _DrawnLine(NamedTuple):
    drawn: list[letters.Letter]
    # The cosine and the sine of its angle.
    direction: tuple[float, float]
    number: tuple[int, int]


def _letters(line: dict[str, Any]) -> list[letters.Letter]:
    drawn = []
    for span in line["spans"]:
        table = symbols.table_of(span["font"])
        for letter in span["chars"]:
            letter["span"], letter["c"] = span, letter["c"].translate(table)
        drawn += span["chars"]
    return letters.without_doubles(drawn)


def _lines(blocks: list[dict[str, Any]], first_block: int) -> list[_DrawnLine]:
    lines: list[_DrawnLine] = []
    for block_number, block in enumerate(blocks, first_block):
        for line_number, line in enumerate(block["lines"]):
            drawn = _letters(line)
            # MuPDF begins a new line where an index goes back under an exponent.
            if lines and drawn and letters.is_second_script(lines[-1].drawn, drawn[0]):
                lines[-1].drawn.extend(drawn)
            else:
                lines.append(_DrawnLine(drawn, line["dir"], (block_number, line_number)))
    return lines


def _box_of(run: list[letters.Letter], is_level: bool) -> Rect:
    box, first = Rect.around(letter["bbox"] for letter in run), run[0]
    if not (is_level and first["c"] in symbols.BOXES_AND_BUTTONS):
        return box
    # A font of symbols may state a height that reaches into the next lines.
    size, baseline = first["span"]["size"], first["origin"][1]
    return box._replace(
        top=baseline - _ASCENT_EMS * size, bottom=baseline + (1 - _ASCENT_EMS) * size
    )


def _line_words(line: _DrawnLine) -> Iterator[Word]:
    drawn, (cosine, sine), number = line
    is_backward = abs(sine) < _SLANT_SINE and runs_backward("".join(c["c"] for c in drawn))
    if is_backward:
        drawn = letters.from_the_right(drawn)
    for is_space, group in groupby(
        letters.with_spaces(drawn), lambda letter: letter["c"].isspace()
    ):
        run = list(group)
        text = "" if is_space else _UNPRINTABLE.sub("", letters.spell(run, cosine > _LEVEL_COSINE))
        if text:
            span = run[0]["span"]
            yield Word(
                letters.as_typed(text) if is_backward else text,
                _box_of(run, cosine > _LEVEL_COSINE),
                monospaced=bool(span["flags"] & pymupdf.TEXT_FONT_MONOSPACED),
                is_exact=True,
                size=span["size"],
                line=number,
                slanted=min(abs(cosine), abs(sine)) > _SLANT_SINE,
                bold=fonts.is_bold(span),
                mathematical=any(fonts.is_mathematical(letter["span"]) for letter in run),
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


def _words(blocks: list[dict[str, Any]], first_block: int) -> list[Word]:
    words = (word for line in _lines(blocks, first_block) for word in _line_words(line))
    return _join_columns(_without_doubles(words))


def _value(words: list[Word], widget: Widget) -> list[Word]:
    """Join a comb's characters, and bring the words that are scrolled out of view into the box."""
    left, _, right, bottom = widget.box
    if widget.cells:
        words = combs.joined_in_field(words, widget.box.width / widget.cells)
    value: list[Word] = []
    for word in words:
        if value and (widget.cells or word.box.centre[1] > bottom):
            box = word.box._replace(top=value[-1].box.top, bottom=value[-1].box.bottom)
            word = replace(word, box=box, line=value[-1].line)
        start, end = (min(max(x, left), right) for x in (word.box.left, word.box.right))
        # What is typed into a form is no code, whatever its font.
        value.append(replace(word, box=word.box._replace(left=start, right=end), monospaced=False))
    return value


def visible_words(
    page: pymupdf.Page, widgets: list[Widget], matrix: pymupdf.Matrix
) -> tuple[list[Word], list[Field]]:
    """Return the words that a page shows outside its widgets, and its fields with their words.

    `matrix` is applied to their boxes on the page as it is shown.
    """
    text, own = visibility.examine(page), {widget.number for widget in widgets}
    numbers = defaultdict(list)
    for number, run in enumerate(text.runs):
        numbers[run.annotation if run.annotation in own else 0].append(number)
    blocks = shown_blocks(text, numbers[0], matrix)
    words, count, fields = _words(blocks, 0), len(blocks), []
    for widget in widgets:
        if widget.is_ticked is None:
            blocks = shown_blocks(text, numbers[widget.number], matrix) if widget.number else []
            value = _value(_words(blocks, count), widget)
            fields.append(Field(widget.box, value, widget.has_line_breaks))
            count += len(blocks)
    return words, fields
