"""Gives headings their levels, so that one style has one level all through a document."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout.lines import flatten, text_of

# Gives the lines of pages from all over a document. They are the same for each of its pages.
Sample = Callable[[], Sequence[list[Line]]]

# Two sizes are one if they differ by less than this share. A recogniser measures them roughly.
EXACT_TOLERANCE = 0.02
MEASURED_TOLERANCE = 0.08
_SECTION_NUMBER = re.compile(r"(\d{1,3}|[A-Z](?=\.\d))((?:\.\d{1,3})*)\.? ")
# A chapter's heading is much larger than the text, and a section's a little.
_CHAPTER_SIZE_RATIO = 1.7
_SECTION_SIZE_RATIO = 1.15
_DEEPEST_LEVEL = 6
# A large or bold line with fewer letters is a drop capital, a symbol or a label.
_MIN_LETTERS = 3
# Among so many pages, a style that only one has is that of a cover or a figure.
_MANY_PAGES = 6


class Style(NamedTuple):
    """Holds how a heading is set. The more prominent of two styles is the greater."""

    size: float
    bold: bool = False

    @classmethod
    def of(cls, words: Sequence[Word]) -> "Style":
        """Return the style of a heading. A text layer's small capitals are smaller than it."""
        sizes = [word.size for word in words]
        size = max(sizes) if words[0].is_exact else median(sizes)
        return cls(round(size, 2), 2 * sum(word.bold for word in words) >= len(words))


def _depth(text: str) -> int | None:
    """Return how many parts a heading's number has after its first, or None if it has no number."""
    number = _SECTION_NUMBER.match(text)
    return number[2].count(".") if number else None


@dataclass
class _Entry:
    style: Style
    level: int
    # That of the numbers of the headings which have this level.
    depth: int | None


class Outline:
    """Remembers the level that each style was given, and fits new styles in among those."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._entries: list[_Entry] = []

    def _known(self, style: Style, depth: int | None) -> _Entry | None:
        def distance(entry: _Entry) -> float:
            # Numbers of one depth are a sign of one style, which makes up for a rough size.
            weight = 0.5 if depth is not None and depth == entry.depth else 1
            larger = max(style.size, entry.style.size)
            return weight * abs(style.size - entry.style.size) / larger if larger else 0

        alike = (entry for entry in self._entries if entry.style.bold == style.bold)
        nearest = min(alike, key=distance, default=None)
        return nearest if nearest and distance(nearest) < self._tolerance else None

    def level(self, style: Style, text: str, guess: int) -> int:
        """Return a heading's level. A new style's is as near to `guess` as the others allow."""
        depth = _depth(text)
        entry = self._known(style, depth)
        if entry is None:
            above = [other.level for other in self._entries if other.style > style]
            below = [other.level for other in self._entries if other.style < style]
            level = max(min(guess, min(below, default=guess + 1) - 1), max(above, default=0) + 1)
            entry = _Entry(style, level, depth)
            self._entries.append(entry)
        if entry.depth is None:
            entry.depth = depth
        # Only their numbers tell "2.1" from "2.1.1" where both are set alike.
        deeper = 0 if depth is None or entry.depth is None else depth - entry.depth
        return min(max(entry.level + deeper, 1), _DEEPEST_LEVEL)


def _guess(style: Style, text: str, body_size: float) -> int:
    if (depth := _depth(text)) is not None:
        return 2 + depth
    if style.size >= _CHAPTER_SIZE_RATIO * body_size:
        return 1
    return 2 if style.size > _SECTION_SIZE_RATIO * body_size else 3


def _body_size(words: Iterable[Word]) -> float:
    return median(word.size for word in words for _ in word.text)


def _by_prominence(style: Style, text: str) -> tuple[float, bool, int]:
    depth = _depth(text)
    return -style.size, not style.bold, _DEEPEST_LEVEL if depth is None else depth


def _learn_styles(outline: Outline, pages: Sequence[list[Line]], body_size: float) -> None:
    """Give a level to the style of each line that is larger or bolder than the text."""
    body = Style(body_size * (1 + EXACT_TOLERANCE)), Style(body_size * (1 - EXACT_TOLERANCE), True)
    headings, page_counts = [], Counter[Style]()
    for lines in pages:
        styled = [(Style.of(line), text_of(line)) for line in lines]
        prominent = [
            (style, text)
            for style, text in styled
            if style > body[style.bold] and sum(map(str.isalpha, text)) >= _MIN_LETTERS
        ]
        headings += prominent
        page_counts.update({style for style, _ in prominent})
    headings.sort(key=lambda heading: _by_prominence(*heading))
    if len(pages) >= _MANY_PAGES:
        headings.sort(key=lambda heading: page_counts[heading[0]] == 1)
    for style, text in headings:
        outline.level(style, text, _guess(style, text, body_size))


def set_levels(blocks: list[tuple[Block, Region]], paper: Rect, sample: Sample | None) -> None:
    """Give each heading among a page's blocks its level.

    A scan has no `sample`, so its headings also get the size by which an export compares them.
    """
    titles = [(block, region) for block, region in blocks if block.label == "title"]
    if not titles:
        return
    pages = sample() if sample else []
    words = flatten(line for lines in pages for line in lines)
    body_size = _body_size(words or flatten(region.words for _, region in blocks))
    outline = Outline(EXACT_TOLERANCE if sample else MEASURED_TOLERANCE)
    _learn_styles(outline, pages, body_size)
    titles.sort(key=lambda title: _by_prominence(Style.of(title[1].words), title[0].text))
    for block, region in titles:
        style = Style.of(region.words)
        is_title = region.kind == "title" and not sample and _depth(block.text) is None
        guess = 1 if is_title else _guess(style, block.text, body_size)
        block.level = outline.level(style, block.text, guess)
        if not sample:
            block.heading_size = round(style.size / max(paper.width, paper.height), 5)
