"""Finds running heads and page numbers from the pages themselves: a model's labels are no proof.

A line in a margin is furniture if it repeats one from a page just before, or if its number counts
up with the pages. The first copy of a line that repeats stays, as a letterhead must, unless the
page's number shows that the document began earlier. So a line's fate can wait for two more pages.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from pagestream.labels import MARGINS
from pagestream.v1.document_pb2 import Block

# A running head is one line within this much of the top or the bottom.
_BAND, _LINE, _LONGEST = 0.18, 0.04, 200
# How far a head drifts from scan to scan.
_SAME_PLACE = 0.06
# In pages that have text. Heads alternate between left and right, and a model misses some.
_ALTERNATE, _REMEMBERED = 2, 6
_MOST_ON_A_PAGE = 16
# A printed number that runs further ahead than this is misread, or begins another document.
_MOST_LOST = 4

_FOLIO = re.compile(
    r"(?P<word>page |p\. ?)?[-\u2013\u2014\[( ]{0,3}(?P<number>[1-9][0-9]{0,4}|(?a:[ivx]{1,6}))"
    r"[-\u2013\u2014\]). ]{0,3}(?P<total>(?:of|/) ?[1-9][0-9]{0,2}|of [0-9]{4,5})?",
    re.IGNORECASE,
)
# Within a head: after the word for it, or at either end.
_INNER_FOLIO = re.compile(
    r"(?:\b(?P<word>page|p\.|seite|p[\u00e1a]gina) ?|\A|(?<=\s)(?=[0-9]+(?: ?/ ?[0-9]{1,3})?\Z))"
    r"(?P<number>[1-9][0-9]{0,4})(?=\s|/[0-9]{1,3}\Z|\Z)",
    re.IGNORECASE,
)
# What follows these counts up too, but names the document or one of its parts.
_NAMING = re.compile(
    r"(?:[#:\u2116]|\b(?:no|nr|number|invoice|order|receipt|ref|chapter|section|part|question"
    r"|exercise|problem|lesson|step|day|week|table|figure)\b\.?) ?\Z",
    re.IGNORECASE,
)
# A figure keeps its sign and its separators.
_TOKEN = re.compile(r"[-\u2212(]?\d(?:[\d.,]*\d)?|[^\W\d_]|[$%\u00a3\u00a5\u20ac]")
_YEARS = range(1900, 2101)
_ROMAN = {"i": 1, "v": 5, "x": 10}
# What a model makes of dirt on the scan.
_SPECK = re.compile(r"(?:[\W_] ?){1,3}")


def is_speck(block: Block) -> bool:
    """Return whether a block is only one to three marks, which are likely to be dirt."""
    return not block.rows and bool(_SPECK.fullmatch(block.text))


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [_ROMAN[letter] for letter in number.lower()]
    return sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text.casefold()))


@dataclass(eq=False)
class Line:
    """Describes a block in a page's margin, which may be a running head or a page number."""

    # Its page, counting all of them, and counting those with text.
    sheet: int
    side: int
    # How far down the page it is, if it has a box.
    place: float | None
    # Whether the model took it for a header, a footer or a page number.
    labelled: bool
    text: tuple[str, ...]
    # What may be the page's number, and the text without that.
    number: int | None = None
    rest: tuple[str, ...] = ()
    # A heading that ends in a number, as each of a set of slides may.
    may_be_title: bool = False
    # Its number has been seen to count up.
    counts: bool = False
    # None until later pages show it.
    is_furniture: bool | None = None

    @classmethod
    def of(cls, block: Block, sheet: int, side: int) -> "Line":
        """Describe a block, and pick out what may be the page's number in it."""
        place = (block.box.top + block.box.bottom) / 2 if block.HasField("box") else None
        text = " ".join(block.text.split())
        line = cls(sheet, side, place, block.label in MARGINS, _tokens(text))
        if folio := _FOLIO.fullmatch(text):
            is_bare = not (folio["word"] or folio["total"] or block.label == "page_number")
            if not (is_bare and _value(folio["number"]) in _YEARS):
                line.number = _value(folio["number"])
            return line
        for folio in sorted(_INNER_FOLIO.finditer(text), key=lambda folio: not folio["word"]):
            before, after = text[: folio.start("number")], text[folio.end() :]
            if folio["word"] or not (_NAMING.search(before) or int(folio["number"]) in _YEARS):
                line.number, line.rest = int(folio["number"]), _tokens(f"{before} {after}")
                line.may_be_title = block.label == "title" and not (folio["word"] or after)
                break
        return line

    @property
    def is_number(self) -> bool:
        """Whether it is a page number and nothing else."""
        return self.number is not None and not self.rest

    def is_level_with(self, other: "Line") -> bool:
        """Return whether both are about as far down their pages. True if either has no box."""
        if self.place is None or other.place is None:
            return True
        return abs(self.place - other.place) <= _SAME_PLACE

    def counts_from(self, earlier: "Line") -> bool:
        """Return whether its number follows an earlier line's, in step with the pages between."""
        if self.number is None or earlier.number is None:
            return False
        sides = self.side - earlier.side
        # Blank pages may or may not be counted.
        in_step = self.number - earlier.number in (sides, self.sheet - earlier.sheet)
        return in_step and (earlier.counts or sides <= _ALTERNATE)

    @property
    def wording(self) -> tuple[str, ...]:
        """Its text for comparing with other lines, without a number that is known to count up."""
        return self.rest if self.counts else self.text


def _in_band(block: Block) -> bool:
    box = block.box
    return (
        block.HasField("box")
        and (box.bottom <= _BAND or box.top >= 1 - _BAND)
        and box.bottom - box.top <= _LINE
        and len(block.text) <= _LONGEST
        and not (block.rows or block.continues or block.continuation)
    )


def _in_margins(blocks: Sequence[Block]) -> list[int]:
    """The blocks that are labelled so, and the lines that are level with a page's first or last."""
    printed = {n: b for n, b in enumerate(blocks) if b.text.strip() and not is_speck(b)}
    labelled = {n for n, b in printed.items() if b.label in MARGINS and not b.rows}
    boxes = [b.box for n, b in printed.items() if n not in labelled and b.HasField("box")]
    first = min((box.bottom for box in boxes), default=0)
    last = max((box.top + box.bottom) / 2 for box in boxes) if boxes else 1
    return [
        n
        for n, block in printed.items()
        if n in labelled
        or (
            block.label in ("text", "title")
            and _in_band(block)
            and ((block.box.top + block.box.bottom) / 2 < first or block.box.bottom > last)
        )
    ][:_MOST_ON_A_PAGE]


class Furniture:
    """Finds the running heads and page numbers in a document's pages, which it takes in order.

    It remembers the margins of the last few.
    """

    def __init__(self) -> None:
        self._pages: deque[list[Line]] = deque(maxlen=_REMEMBERED)
        self._sheet = self._side = 0
        # Whether the printed numbers show that pages are missing just before the latest.
        self.skipped = False

    def pass_over(self) -> None:
        """Count a page that has no text."""
        self._sheet += 1

    def add(self, blocks: Sequence[Block]) -> dict[int, Line]:
        """Take the next page, and return the lines in its margins by their blocks' indexes.

        It may also decide whether lines of earlier pages are furniture.
        """
        self._sheet, self._side = self._sheet + 1, self._side + 1
        lines = {n: Line.of(blocks[n], self._sheet, self._side) for n in _in_margins(blocks)}
        page, earlier = list(lines.values()), [line for page in self._pages for line in page]
        # Two facing pages on one scan bear two numbers, and are two pages.
        numbers = {line.number for line in page if line.is_number}
        for line in page:
            if (
                line.is_number
                and line.labelled
                and numbers >= {line.number, (line.number or 0) - 1}
            ):
                self._sheet = line.sheet = self._sheet + 1
        # A book's head changes from left to right, and is the only place for its page's number.
        headings = {
            line.rest for line in earlier if line.side == self._side - 1 and not line.counts
        }
        heads = {line.rest for line in earlier if line.labelled}
        for line in page:
            is_title = line.rest in headings or any(other.is_number for other in page)
            if line.may_be_title and is_title and line.rest not in heads:
                line.number = None
            for other in filter(line.counts_from, earlier):
                line.counts = other.counts = True
        self._pages.append(page)
        for line in page:
            for other in earlier:
                if self._repeats(line, other):
                    line.is_furniture = True
                    if other.is_furniture is None and self._goes_on(other.side):
                        other.is_furniture = True
        self._decide()
        self.skipped = self._has_skipped()
        return lines

    @staticmethod
    def _repeats(line: Line, other: Line) -> bool:
        # A figure by itself may well be the same on two pages.
        says_something = line.labelled or any(map(str.isalpha, line.wording))
        same = line.wording == other.wording or line.text == other.text
        return bool(line.wording) and same and says_something and line.is_level_with(other)

    def _goes_on(self, side: int, for_certain: bool = True) -> bool:
        """Whether that page bears a number above 1, and so no letterhead."""
        lines = (line for page in self._pages for line in page if line.side == side)
        return any((line.number or 0) > 1 and (line.counts or not for_certain) for line in lines)

    def _decide(self) -> None:
        for line in (line for page in self._pages for line in page if line.is_furniture is None):
            if line.is_number and line.counts:
                line.is_furniture = True
            elif self._side - line.side >= _ALTERNATE or not (
                line.is_number or self._goes_on(line.side, for_certain=False)
            ):
                line.is_furniture = False

    def _has_skipped(self) -> bool:
        *_, before, here = [], *self._pages
        return not any(line.counts for line in here) and any(
            0 < (line.number or 0) - (other.number or 0) - (line.sheet - other.sheet) <= _MOST_LOST
            for line, other in product(here, before)
            if line.is_number and other.is_number and (other.counts or other.labelled)
        )

    def close(self) -> None:
        """End the document. The lines that are still in doubt are not furniture, and so stay."""
        for page in self._pages:
            for line in page:
                line.is_furniture = bool(line.is_furniture)
