"""Rebuilds a page's printed rows from its words, whatever blocks the layout has put them in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Rect
from pagestream_page.results import rect_of

# A gap parts two cells if it is so many times the text's height, and the width of a letter. The
# second is for a till's type, whose spaces are as wide as its letters.
_GAP_IN_HEIGHTS, _GAP_IN_LETTERS = 1.1, 1.8
# Two cells are in one row if their middles are within this share of the text's height.
_ROW_DRIFT = 0.6
# A row is not looked for among more cells than this, which bounds the work on a dense table.
_NEIGHBOURS = 24
# A block's lines stand for it if they have this share of its letters.
_COVERED = 0.8
# As a share of the page's width, for text that has no box.
_NOMINAL_HEIGHT = 0.015
# The rules take longer for each word the longer its row is, so a paragraph is cut into lines.
_LONGEST_ROW = re.compile(r".{1,400}(?: |$)|.{400}")
# A model joins short lines into a paragraph. One began after a date, an amount or a code.
_RUN_ON = re.compile(r"(\d[.,/-]\d{2,}(?: ?[\u20ac\xa3$]| [A-Z]{3})?) (?=[A-Z][a-z]|[A-Z]{4})")


class Word(NamedTuple):
    """Holds a word, and where it lies."""

    text: str
    # In page widths along both axes. It is estimated for a word that has no box of its own.
    place: Rect
    # What a citation gives: the word's own box, or else its block's, or none.
    box: Rect | None
    confidence: float


@cache
def _folded(character: str) -> str:
    if unicodedata.category(character) == "No":
        # The 2 of a square metre is no digit.
        return character
    plain = unicodedata.normalize("NFKD", character)[0].lower()[0]
    return "-" if character in "\u2010\u2011\u2012\u2013\u2014\u2212" else plain


def fold(text: str) -> str:
    """Return a text without case or accents. Every character keeps its offset."""
    return text.lower() if text.isascii() else "".join(map(_folded, text))


class Row:
    """Holds the words that are printed side by side. In its `text`, a tab parts two cells."""

    def __init__(self, page: int, cells: Sequence[Sequence[Word]]) -> None:
        self.page = page
        self.text = "\t".join(" ".join(word.text for word in cell) for cell in cells)
        self.folded = fold(self.text)
        self.words = [word for cell in cells for word in cell]
        self.starts = [0]
        for word in self.words[:-1]:
            self.starts.append(self.starts[-1] + len(word.text) + 1)
        # Its place among the document's rows.
        self.index = 0
        self.cells = [Span(self, *found.span()) for found in re.finditer(r"[^\t]+", self.text)]


@dataclass(frozen=True)
class Span:
    """Names a part of a row's text."""

    row: Row
    start: int
    end: int

    @property
    def text(self) -> str:
        """What is printed there."""
        return self.row.text[self.start : self.end].replace("\t", " ")

    @property
    def folded(self) -> str:
        """The same, without case or accents."""
        return self.row.folded[self.start : self.end]

    @cached_property
    def words(self) -> list[Word]:
        """The words that it touches."""
        return [
            word
            for start, word in zip(self.row.starts, self.row.words, strict=True)
            if start < self.end and start + len(word.text) > self.start
        ]

    @cached_property
    def place(self) -> Rect:
        """Where those words lie."""
        return Rect.around(word.place for word in self.words)

    @property
    def height(self) -> float:
        """How tall its letters are, in page widths."""
        return _height(self.words)

    @property
    def confidence(self) -> float:
        """That of its least sure word."""
        return min(word.confidence for word in self.words)

    def overlaps(self, other: "Span") -> bool:
        """Return whether two spans share a character."""
        return self.row is other.row and self.start < other.end and other.start < self.end


def _height(words: Sequence[Word]) -> float:
    # A box may hug the ink, and that of a dash or a dot says nothing of the size of the text.
    lettered = [word for word in words if any(map(str.isalnum, word.text))]
    return median(word.place.height for word in lettered or words)


def _widest_space(words: Sequence[Word]) -> float:
    letter = sum(word.place.width for word in words) / sum(len(word.text) for word in words)
    return max(_GAP_IN_HEIGHTS * _height(words), _GAP_IN_LETTERS * letter)


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))


def _printed_cells(line: pb.Line, aspect: float) -> Iterator[list[Word]]:
    words = []
    for word in line.words:
        box = rect_of(word.box)
        place = Rect(box.left, box.top * aspect, box.right, box.bottom * aspect)
        words += [Word(_clean(part), place, box, word.confidence) for part in word.text.split()]
    if not words:
        return
    widest, cell = _widest_space(words), words[:1]
    for before, after in pairwise(words):
        if after.place.left - before.place.right > widest:
            yield cell
            cell = []
        cell.append(after)
    yield cell


def _estimated_rows(block: pb.Block, top: float, aspect: float) -> Iterator[list[list[Word]]]:
    """Yield the rows of a block that has no words' boxes, spread evenly over its own box."""
    text = block.text if block.rows else _RUN_ON.sub("\\1\n", block.text)
    lines = [part for line in text.splitlines() for part in _LONGEST_ROW.findall(line)]
    lines = [line for line in lines if line.strip()]
    box = rect_of(block.box) if block.HasField("box") else None
    area = Rect(0, top, 1, top + _NOMINAL_HEIGHT * len(lines))
    if box:
        area = Rect(box.left, box.top * aspect, box.right, box.bottom * aspect)
    doubts = {word.text: word.confidence for word in block.doubtful}
    for number, line in enumerate(lines):
        pitch, texts = area.height / len(lines), line.split("\t")
        width, cells = area.width / len(texts), []
        for column, text in enumerate(texts):
            left, above = area.left + column * width, area.top + number * pitch
            place = Rect(left, above, left + width, above + pitch)
            cells.append([Word(_clean(w), place, box, doubts.get(w, 1)) for w in text.split()])
        yield [cell for cell in cells if cell]


class _Piece(NamedTuple):
    """Holds one or more cells that are known to be in one row."""

    cells: list[list[Word]]
    left: float
    right: float
    middle: float
    height: float

    @classmethod
    def of(cls, cells: list[list[Word]]) -> "_Piece":
        words = [word for cell in cells for word in cell]
        middle = median(word.place.centre[1] for word in words)
        around = Rect.around(word.place for word in words)
        return cls(cells, around.left, around.right, middle, _height(words))

    def collides(self, other: "_Piece") -> bool:
        """Return whether one lies over the other, by more than neighbouring boxes may."""
        shared = min(self.right, other.right) - max(self.left, other.left)
        return shared > min(self.height, other.height, (self.right - self.left) / 2)


def _pieces(page: pb.Page) -> Iterator[_Piece]:
    """Yield a page's text in reading order."""
    aspect = page.height / page.width if page.width else 1
    lines = defaultdict(list)
    for line in page.lines:
        if all(word.HasField("box") for word in line.words):
            lines[line.block].append(line)
    bottom = 0.0
    for index, block in enumerate(page.blocks):
        placed = sum(len(word.text) for line in lines[index] for word in line.words)
        if placed >= _COVERED * len("".join(block.text.split())):
            found = [[cell] for line in lines[index] for cell in _printed_cells(line, aspect)]
        else:
            found = list(_estimated_rows(block, bottom, aspect))
        for piece in map(_Piece.of, found):
            bottom = max(bottom, piece.middle + piece.height)
            yield piece


def _grouped(pieces: list[_Piece]) -> list[list[_Piece]]:
    """Join pieces into rows, the best aligned first, as long as none lies over another."""
    pieces.sort(key=lambda piece: piece.middle)
    pairs = []
    for first, piece in enumerate(pieces):
        for second, other in enumerate(pieces[first + 1 : first + _NEIGHBOURS], first + 1):
            drift = other.middle - piece.middle
            if drift > _ROW_DRIFT * 2 * piece.height:
                break
            if drift <= _ROW_DRIFT * (piece.height + other.height) / 2:
                pairs.append((drift, first, second))
    groups = [[at] for at in range(len(pieces))]
    for _, first, second in sorted(pairs):
        one, another = groups[first], groups[second]
        if one is another or any(pieces[a].collides(pieces[b]) for a in one for b in another):
            continue
        one += another
        for at in another:
            groups[at] = one
    return [[pieces[at] for at in group] for first, group in enumerate(groups) if first == group[0]]


def _row(page: int, pieces: list[_Piece]) -> Row:
    cells: list[list[Word]] = []
    pieces.sort(key=lambda piece: piece.left)
    for before, piece in zip([None, *pieces], pieces, strict=False):
        first, *rest = piece.cells
        # The cells of a block whose words have no boxes all have the block's.
        is_placed = before and first[0].box != cells[-1][-1].box
        gap = piece.left - before.right if before else 0
        if is_placed and gap <= min(_widest_space(first), _widest_space(cells[-1])):
            cells[-1] = cells[-1] + first
        else:
            cells.append(first)
        cells += rest
    return Row(page, cells)


def words_of(page: pb.Page) -> list[Word]:
    """Return a page's words in reading order."""
    return [word for piece in _pieces(page) for cell in piece.cells for word in cell]


def rows_of(pages: Sequence[pb.Page]) -> list[Row]:
    """Return a document's rows, from the top of its first page to the foot of its last."""
    rows = []
    for page in pages:
        groups = _grouped(list(_pieces(page)))
        groups.sort(key=lambda group: median(piece.middle for piece in group))
        rows += [_row(page.number, group) for group in groups]
    for index, row in enumerate(rows):
        row.index = index
    return rows
