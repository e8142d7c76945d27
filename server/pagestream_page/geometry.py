"""Defines what lies on a page: rectangles, words, lines and regions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct


class Rect(NamedTuple):
    """Holds an axis-aligned rectangle by its edges, with y growing downwards."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        """The distance from the left edge to the right."""
        return self.right - self.left

    @property
    def height(self) -> float:
        """The distance from the top edge to the bottom."""
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        """The middle point, as (x, y)."""
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        """The width times the height."""
        return self.width * self.height

    def overlap(self, other: "Rect") -> float:
        """Return the area that two rectangles share, which is 0 if they are apart."""
        across = min(self.right, other.right) - max(self.left, other.left)
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(across, 0) * max(down, 0)

    def scaled(self, factor: float) -> "Rect":
        """Return a copy with every coordinate multiplied by `factor`."""
        return Rect(*(edge * factor for edge in self))

    def moved(self, x: float, y: float) -> "Rect":
        """Return a copy shifted right by `x` and down by `y`."""
        return Rect(self.left + x, self.top + y, self.right + x, self.bottom + y)

    @classmethod
    def around(cls, rects: "Iterable[Rect]") -> "Rect":
        """Return the smallest rectangle that contains all of `rects`, which must not be empty."""
        left, top, right, bottom = zip(*rects, strict=True)
        return cls(min(left), min(top), max(right), max(bottom))


class Word(Struct, frozen=True):
    """Holds one word of a page, whether it was recognised or taken from a text layer."""

    text: str
    # A recogniser's box is in pixels, and hugs the ink. In the layout it is in points, and as high
    # as the font.
    box: Rect
    confidence: float = 1
    monospaced: bool = False
    # It is from a text layer, so nothing about it was guessed.
    is_exact: bool = False
    # The layout needs the rest: the font's size, and the numbers of the paragraph and the line
    # that the word's source puts it in.
    size: float = 0
    line: tuple[int, int] = (0, 0)
    slanted: bool = False
    # Only a text layer tells these: its font is bold, or is one that is made for mathematics.
    bold: bool = False
    mathematical: bool = False


# The words of one text line, in reading order.
Line = list[Word]


@dataclass(eq=False)
class Cell:
    """Holds the words of a table cell, and how many rows and columns it spans."""

    words: list[Word] = field(default_factory=list)
    row_span: int = 1
    column_span: int = 1


@dataclass(eq=False)
class Region:
    """Holds one part of a page, such as a paragraph, a table or a picture, with its words."""

    box: Rect
    # One of the layout model's classes.
    kind: str
    words: list[Word] = field(default_factory=list)
    # The cells that start in each row of a table.
    rows: list[list[Cell]] = field(default_factory=list)
    # The rules that a ruled table is drawn with.
    rules: list[Rect] = field(default_factory=list)
    # Its rows stay apart, as those of an address or a receipt do.
    keeps_lines: bool = False


class Recognition(Struct, frozen=True):
    """Holds what a line recogniser found on a page, in the pixels of its image."""

    # A line may be a part of a printed one.
    lines: list[Line]
    # Straight lines, as in a table.
    rules: list[Rect] = []
    # Areas of ink or tone that are neither words nor rules.
    pictures: list[Rect] = []
    # Lines of print, and marks of a letter's size, of which the recogniser made little or nothing.
    unread: list[Rect] = []
    # Rows of marks that it took for dirt. Handwriting may be among them.
    dismissed: list[Rect] = []
    # By Tesseract's codes: those that it was read in, and one that it is in but is not installed.
    languages: tuple[str, ...] = ()
    missing_language: str = ""

    @property
    def text(self) -> str:
        """Its lines, each with a newline."""
        return "".join(" ".join(word.text for word in line) + "\n" for line in self.lines)
