"""Cuts a table's lines of print into phrases, each of which lies in one cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.layout.lines import bounds, group_rows, group_runs, space_ems, text_of
from pagestream_page.layout.ruling import Ruling

# An amount, a count or a date, with perhaps a currency's code before it or a unit after it.
_FIGURE = re.compile(r"(?:[A-Z]{3} )?(?!:)[\W_]*\d[\W\d_]*(?<![-,/\u2013])(?:[^\W\d]{1,3}\.?)?")
_NO_VALUE = re.compile(r"[-.\u2012-\u2015\u2020\u2021\u2026\u2212#*]{1,3}|n[./]?a\.?", re.I)
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-/\u2013]\d{2,4})?")
# A number with a point or a comma is whole, so a number just after it is another.
_WHOLE_NUMBER = re.compile(r"[-+$\u00a3\u20ac\u2212]?\d+(?:[.,]\d+)+%?")
_PLAIN_NUMBER = re.compile(r"\d{1,3}")
# A currency's sign or a bullet can stand far before what it belongs to.
_PREFIXES = frozenset("$\u00a3\u00a5\u2022\u20ac\u25aa\u25cf\uf0b7")
_LEADER = re.compile(r"[._\u00b7]{4,}|\u2026{2,}|-{5,}")
_MIN_LEADER_DOTS = 4
# The width of a letter, where a word has to be cut from its leader.
_LETTER_EMS = 0.55
# A gap of this many spaces parts two cells.
_CELL_GAP_SPACES = 1.9


def is_year(text: str) -> bool:
    """Return whether a figure is a year, or a span of years."""
    return bool(_YEAR.fullmatch(text))


@dataclass(eq=False)
class Phrase:
    """Holds words that stand together on one line, and the columns that they lie in."""

    words: Line
    first: int = 0
    last: int = 0

    def __post_init__(self) -> None:
        self.box = bounds(self.words)
        self.text = text_of(self.words)
        self.size = self.words[0].size
        self.is_figure = bool(_FIGURE.fullmatch(self.text))

    @property
    def columns(self) -> range:
        """The indexes of its columns."""
        return range(self.first, self.last + 1)

    @property
    def is_value(self) -> bool:
        """Whether it is a figure, or a dash or the like in place of one."""
        return self.is_figure or bool(_NO_VALUE.fullmatch(self.text))

    @property
    def is_data(self) -> bool:
        """Whether it is a figure that is unlikely to head a column, as a year may."""
        return self.is_figure and not is_year(self.text)


# The phrases at one height, from left to right. A row of a table has one such line or several.
PrintedLine = list[Phrase]


def height_of(line: PrintedLine) -> float:
    """Return how far down the page the middle of a line is."""
    return line[len(line) // 2].box.centre[1]


def _cut_from_leader(word: Word) -> Iterator[Word]:
    if not (leader := _LEADER.search(word.text)):
        yield word
        return
    letter = min(_LETTER_EMS * word.size, word.box.width / 2)
    if before := word.text[: leader.start()]:
        right = min(word.box.left + letter * len(before), word.box.right)
        yield replace(word, text=before, box=word.box._replace(right=right))
    if after := word.text[leader.end() :]:
        left = max(word.box.right - letter * len(after), word.box.left)
        yield replace(word, text=after, box=word.box._replace(left=left))


def _without_leaders(row: Line) -> Line:
    """Leave out the dots that lead the eye to a cell, and the dashes that stand for a rule."""
    runs = group_runs(row, lambda run, word: run[-1].text == word.text == ".")
    words = (word for run in runs if len(run) < _MIN_LEADER_DOTS for word in run)
    return [part for word in words for part in _cut_from_leader(word)]


def _are_two_numbers(before: Word, word: Word) -> bool:
    is_first = _WHOLE_NUMBER.fullmatch(before.text) or _PLAIN_NUMBER.fullmatch(before.text)
    if not (is_first and _WHOLE_NUMBER.fullmatch(word.text)):
        return False
    # A space also parts the thousands of a number, as in "1 250,00".
    return not (before.text.isdecimal() and word.text[:3].isdecimal())


def _phrases(row: Line, ruling: Ruling, cell_gap_ems: float) -> PrintedLine:
    walls = ruling.walls_at(row[0].box.centre[1])

    def continues(run: Line, word: Word) -> bool:
        before = run[-1]
        if walls.part(before, word):
            return False
        if len(run) == 1 and before.text in _PREFIXES:
            return True
        is_near = word.box.left - before.box.right < cell_gap_ems * word.size
        return is_near and not _are_two_numbers(before, word)

    return [Phrase(run) for run in group_runs(row, continues)]


def printed_lines(words: list[Word], ruling: Ruling) -> list[PrintedLine]:
    """Return the phrases of each line, from top to bottom. Leaders are left out."""
    by_place = (sorted(row, key=lambda word: word.box.left) for row in group_rows(words))
    rows = [row for row in map(_without_leaders, by_place) if row]
    cell_gap_ems = _CELL_GAP_SPACES * space_ems(rows)
    return [_phrases(row, ruling, cell_gap_ems) for row in rows]


def words_of(lines: list[PrintedLine]) -> list[Word]:
    """Return the words of all these lines."""
    return [word for line in lines for phrase in line for word in phrase.words]


def words_behind(lines: list[PrintedLine], words: list[Word]) -> list[Word]:
    """Return those of the words that these lines were made of, with their leaders."""
    own = set(words_of(lines))

    def is_leader(word: Word) -> bool:
        return word.text == "." or own.issuperset(_cut_from_leader(word))

    box = box_of(lines)
    return [w for w in words if w in own or (box.overlap(w.box) and is_leader(w))]


def box_of(lines: list[PrintedLine]) -> Rect:
    """Return the box around these lines."""
    return Rect.around(phrase.box for line in lines for phrase in line)
