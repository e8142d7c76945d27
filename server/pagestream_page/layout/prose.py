"""Lays out a page that is one column of running text, at no cost beside the layout model's."""

import re
import statistics
from dataclasses import dataclass
from itertools import pairwise

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import words
from pagestream_page.layout.regions import mark_footnotes

BULLET = re.compile(r"[-*\u2013\u2022\u25aa\u25cf\u25e6]|\(?(\d{1,2}|[a-z])[.)]")
_MATHS = re.compile(r"[=<>\u2200-\u22ff]")
# In ems: a gap in a line that parts two columns or cells, and the least indent.
_GAP, _INDENT = 2.2, 0.6
# A running head or a page number lies within this share of the top or the bottom.
_MARGIN = 0.18
# How many times larger than the text a heading is at least, and lines of one paragraph at most.
_LARGER = 1.2


@dataclass(frozen=True)
class _Line:
    words: list[Word]
    box: Rect
    size: float

    @classmethod
    def of(cls, row: list[Word]) -> "_Line":
        return cls(row, words.around(row), statistics.median(word.size for word in row))

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def parts(self) -> list[list[Word]]:
        parts = [[self.words[0]]]
        for before, word in pairwise(self.words):
            if word.box.left - before.box.right > _GAP * self.size and word.line != before.line:
                parts.append([])
            parts[-1].append(word)
        return parts

    @property
    def is_item(self) -> bool:
        return len(self.words) > 1 and bool(BULLET.fullmatch(self.words[0].text))


class Column:
    """Treats a page's words as one column of text, and splits it into regions by their spacing."""

    def __init__(self, shown: list[Word], paper: Rect) -> None:
        self._paper = paper
        self._lines = [_Line.of(row) for row in words.rows(shown)]
        self._size = statistics.median(word.size for word in shown)
        steps = sorted(b.box.bottom - a.box.bottom for a, b in pairwise(self._lines))
        # It takes a few lines to show that they are double-spaced.
        widest = (2.5 if len(steps) > 2 else 1.4) * self._size
        self._pitch = min(steps[len(steps) // 3], widest) if steps else 0
        rights = sorted(line.box.right for line in self._lines)
        self._box = words.around(shown)._replace(right=rights[len(rights) * 9 // 10])

    def _may_be_a_formula(self, line: _Line) -> bool:
        is_displayed = line.box.left - self._box.left > 3 * self._size
        sure = statistics.fmean(word.confidence for word in line.words)
        return is_displayed and (sure < 0.6 or bool(_MATHS.search(line.text)))

    def is_all(self, rules: list[Rect]) -> bool:
        """Return whether this column is the whole page: no other columns, cells or formulas."""
        if len(body := self._lines[1:-1]) < 2:
            return True
        inner = Rect.around(line.box for line in body)
        return not (
            sum(rule.overlap(inner) > 0 for rule in rules) > 1
            or sum(len(words.pieces(line.words)) > 1 for line in body) > len(body) / 6
            or any(len(line.parts) > 1 or self._may_be_a_formula(line) for line in body)
            or any(b.box.centre[1] < a.box.bottom for a, b in pairwise(body))
        )

    def _is_apart(self, above: _Line, line: _Line) -> bool:
        pitch = self._pitch * max(min(above.size, line.size) / self._size, 1)
        return line.box.bottom - above.box.bottom > 1.3 * pitch

    def _goes_on(self, paragraph: list[_Line], line: _Line) -> bool:
        above, size = paragraph[-1], self._size
        if self._is_apart(above, line) or len(above.parts) > 1 or len(line.parts) > 1:
            return False
        first = line.words[0]
        # A line of Chinese or Japanese could have been broken after any character.
        needed = size if words.is_unspaced(first.text, first.text) else first.box.width
        has_room = self._box.right - above.box.right > needed + size
        if line.is_item and (paragraph[0].is_item or has_room or above.text[-1] in ".:;"):
            return False
        if line.text[0].islower() or above.text.endswith("-"):
            return True
        if max(above.size, line.size) > _LARGER * min(above.size, line.size):
            return False
        if line.size > _LARGER * size:
            return True
        hangs = len(paragraph) == 1 and (above.is_item or above.text[-1] not in '.!?:"\u201d')
        return not has_room and (hangs or line.box.left - above.box.left < _INDENT * size)

    def _kind(self, paragraph: list[_Line], after: list[_Line]) -> str:
        first, text = paragraph[0], " ".join(line.text for line in paragraph)
        if len(paragraph) <= 3 and first.size > _LARGER * self._size and len(text) > 2:
            return "section-header"
        is_short = len(paragraph) == 1 and first.box.width < 0.8 * self._box.width
        leads_in = is_short and len(after) > 1 and not after[0].text[0].islower()
        is_named = not text[0].islower() and text[-1].isalnum() and any(map(str.isalpha, text))
        if leads_in and (text.isupper() or (is_named and not after[0].is_item)):
            return "section-header"
        is_note = first.words[0].text == "*" and first.size < self._size
        return "list-item" if first.is_item and not is_note else "text"

    def _is_furniture(self, line: _Line, beside: _Line, depth: float) -> bool:
        """`depth` is how far it reaches from its end of the page."""
        is_numbered = len(line.parts) > 1 or line.text.isdecimal()
        is_set_off = self._is_apart(*sorted((line, beside), key=lambda one: one.box.top))
        is_indented = line.box.left - self._box.left > 3 * self._size
        return depth < _MARGIN * self._paper.height and (
            is_numbered or (is_set_off and is_indented and line.size < _LARGER * self._size)
        )

    def regions(self, is_full: bool = False) -> list[Region]:
        """Return the headers, headings, paragraphs, list items and notes, from top to bottom.

        A page of very few lines has no header, unless something else fills it.
        """
        lines, head, foot = list(self._lines), [], []
        if len(lines) > (1 if is_full else 3) and self._is_furniture(
            lines[0], lines[1], lines[0].box.bottom
        ):
            head = lines.pop(0).parts
        depth = self._paper.height - lines[-1].box.top
        if len(lines) > 2 and self._is_furniture(lines[-1], lines[-2], depth):
            foot = lines.pop().parts
        paragraphs = [[lines[0]]]
        for line in lines[1:]:
            if not self._goes_on(paragraphs[-1], line):
                paragraphs.append([])
            paragraphs[-1].append(line)
        parts = [
            *(("page-header", part) for part in head),
            *(
                (self._kind(paragraph, after), [word for line in paragraph for word in line.words])
                for paragraph, after in pairwise([*paragraphs, []])
            ),
            *(("page-footer", part) for part in foot),
        ]
        found = [Region(words.around(part), kind, part) for kind, part in parts]
        mark_footnotes(found, self._paper.height)
        return found
