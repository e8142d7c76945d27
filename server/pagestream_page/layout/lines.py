"""Groups words into lines and rows, and joins those into text.

A line is what the recogniser or the text layer gave as one. A row is all the lines at one height.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from itertools import pairwise
from statistics import median
from typing import TypeVar

from pagestream_page import hyphens
from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.scripts import is_unspaced

T = TypeVar("T")

# A space is measured, within these bounds.
_NARROWEST_SPACE_EMS = 0.3
_WIDEST_SPACE_EMS = 1


def bounds(words: Iterable[Word]) -> Rect:
    """Return the smallest box that holds all these words."""
    return Rect.around(word.box for word in words)


def font_size(words: Iterable[Word]) -> float:
    """Return the median font size of these words."""
    return median(word.size for word in words)


def text_of(words: Iterable[Word]) -> str:
    """Join words with spaces."""
    return " ".join(word.text for word in words)


def flatten(lines: Iterable[Iterable[Word]]) -> list[Word]:
    """Return the words of all these lines."""
    return [word for line in lines for word in line]


def group_runs(items: Iterable[T], continues: Callable[[list[T], T], bool]) -> list[list[T]]:
    """Group consecutive items. Each joins the run before it if `continues(run, item)`."""
    runs: list[list[T]] = []
    for item in items:
        if runs and continues(runs[-1], item):
            runs[-1].append(item)
        else:
            runs.append([item])
    return runs


def group_lines(words: Iterable[Word]) -> list[Line]:
    """Group words into the lines that their source put them in."""
    lines = defaultdict(list)
    for word in words:
        lines[word.line].append(word)
    return list(lines.values())


def group_rows(words: Iterable[Word]) -> list[Line]:
    """Group words into rows from top to bottom, each with its lines from left to right."""

    def is_beside(row: list[Line], line: Line) -> bool:
        first = row[0][0]
        return line[0].box.centre[1] - first.box.centre[1] < first.size / 2

    lines = sorted(group_lines(words), key=lambda line: line[0].box.centre[1])
    rows = group_runs(lines, is_beside)
    return [flatten(sorted(row, key=lambda line: line[0].box.left)) for row in rows]


def space_ems(rows: list[Line]) -> float:
    """Return the width of a space between two words."""
    pairs = [(a, b) for row in rows for a, b in pairwise(row) if a.line == b.line and b.size]
    in_sentences = [(a, b) for a, b in pairs if b.text[0].islower()]
    # A till or a dot-matrix printer may have only capitals.
    in_capitals = [(a, b) for a, b in pairs if (a.text + b.text).isalpha() and b.text.isupper()]
    gaps = ((b.box.left - a.box.right) / b.size for a, b in max(in_sentences, in_capitals, key=len))
    spaces = [gap for gap in gaps if gap < _WIDEST_SPACE_EMS]
    return max(median(spaces or [0]), _NARROWEST_SPACE_EMS)


def paragraph_text(words: Iterable[Word], vocabulary: Container[str]) -> str:
    """Join words into a paragraph. A hyphen at a row's end is dropped, unless it is the word's."""
    text = ""
    for row in map(text_of, group_rows(words)):
        head, tail = text.rpartition(" ")[2], row.partition(" ")[0]
        if hyphens.is_added(head, tail, vocabulary):
            text = text[:-1] + row
        elif not text or re.search(r"\S[-/\u2013\u2014]$", head) or is_unspaced(text, row):
            text += row
        else:
            text += " " + row
    return text
