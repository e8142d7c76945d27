"""Lays out a page that is one column of running text, at no cost beside the layout model's."""

from itertools import pairwise

from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout import formulas, lists
from pagestream_page.layout.lines import (
    bounds,
    flatten,
    font_size,
    group_lines,
    group_rows,
    group_runs,
    text_of,
)
from pagestream_page.layout.regions import mark_footnotes, region_of
from pagestream_page.scripts import is_unspaced

# A wider gap in a row parts two columns or cells.
_GUTTER_EMS = 2.2
# Justified text is broken into several lines in no more than this share of its rows.
_BROKEN_ROW_SHARE = 1 / 6
# A paragraph's first line is indented a little, and a formula or a running head a lot.
_INDENT_EMS = 0.6
_DISPLAY_INDENT_EMS = 3
# So many rows that end at one place were justified to it.
_NARROWED_ROWS = 3
# Lines are at most double-spaced, and paragraphs are further apart than lines.
_SINGLE_SPACING_EMS = 1.4
_DOUBLE_SPACING_EMS = 2.5
_PARAGRAPH_SPACING_RATIO = 1.3
# A running head or a page number lies within this share of the top or the bottom.
_MARGIN_SHARE = 0.18
# A heading is larger than the text and has few rows, or is one row that does not fill the column.
_HEADING_SIZE_RATIO = 1.2
_MAX_HEADING_ROWS = 3
_HEADING_WIDTH_SHARE = 0.8


class _Row:
    def __init__(self, words: Line) -> None:
        self.words = words
        self.box = bounds(words)
        self.size = font_size(words)
        self.text = text_of(words)
        self.cells = group_runs(words, self._continues_cell)
        self.is_item = lists.begins_item(words)

    def _continues_cell(self, cell: Line, word: Word) -> bool:
        last = cell[-1]
        return word.line == last.line or word.box.left - last.box.right <= _GUTTER_EMS * self.size


class Column:
    """Treats a page's words as one column of text, and splits it into regions by their spacing."""

    def __init__(self, words: list[Word], paper: Rect) -> None:
        self._paper = paper
        self._rows = [_Row(row) for row in group_rows(words)]
        self._size = font_size(words)
        steps = sorted(b.box.bottom - a.box.bottom for a, b in pairwise(self._rows))
        # It takes a few rows to show that they are double-spaced.
        widest = _DOUBLE_SPACING_EMS if len(steps) > 2 else _SINGLE_SPACING_EMS
        # These quantiles leave out the gaps between paragraphs, and the rows that stick out.
        self._leading = min(steps[len(steps) // 3], widest * self._size) if steps else 0
        rights = sorted(row.box.right for row in self._rows)
        self._box = bounds(words)._replace(right=rights[len(rights) * 9 // 10])

    def _is_displayed(self, row: _Row) -> bool:
        return row.box.left - self._box.left > _DISPLAY_INDENT_EMS * self._size

    def _may_be_formula(self, row: _Row) -> bool:
        return self._is_displayed(row) and formulas.may_be_formula(row.words)

    def is_whole_page(self, rules: list[Rect]) -> bool:
        """Return whether the page has no other columns, and no cells or formulas."""
        body = self._rows[1:-1]
        if len(body) < 2:
            return sum(len(row.cells) > 2 for row in self._rows) < 2
        box = Rect.around(row.box for row in body)
        broken_rows = sum(len(group_lines(row.words)) > 1 for row in body)
        return not (
            sum(rule.overlap(box) > 0 for rule in rules) > 1
            or broken_rows / len(body) > _BROKEN_ROW_SHARE
            or any(len(row.cells) > 1 or self._may_be_formula(row) for row in body)
            or any(below.box.centre[1] < above.box.bottom for above, below in pairwise(body))
        )

    def _are_apart(self, above: _Row, below: _Row) -> bool:
        leading = self._leading * max(min(above.size, below.size) / self._size, 1)
        return below.box.bottom - above.box.bottom > _PARAGRAPH_SPACING_RATIO * leading

    def _continues(self, paragraph: list[_Row], row: _Row) -> bool:
        above, size = paragraph[-1], self._size
        if self._are_apart(above, row) or len(above.cells) > 1 or len(row.cells) > 1:
            return False
        first = row.words[0]
        # A line of Chinese or Japanese could have been broken after any character.
        needed = size if is_unspaced(first.text, first.text) else first.box.width
        # Text that flows round a picture has a margin of its own, which its last rows show.
        ends = [other.box.right for other in paragraph[-_NARROWED_ROWS:]]
        is_narrowed = len(ends) == _NARROWED_ROWS and max(ends) - min(ends) < size / 2
        had_room = not is_narrowed and self._box.right - above.box.right > needed + size
        if row.is_item and (paragraph[0].is_item or had_room or above.text[-1] in ".:;"):
            return False
        if row.text[0].islower() or above.text.endswith("-"):
            return True
        if max(above.size, row.size) > _HEADING_SIZE_RATIO * min(above.size, row.size):
            return False
        if row.size > _HEADING_SIZE_RATIO * size:
            return True
        may_hang = len(paragraph) == 1 and (above.is_item or above.text[-1] not in '.!?:"\u201d')
        return not had_room and (may_hang or row.box.left - above.box.left < _INDENT_EMS * size)

    def _kind(self, paragraph: list[_Row], following: list[_Row], body_size: float) -> str:
        first, text = paragraph[0], " ".join(row.text for row in paragraph)
        is_large = first.size > _HEADING_SIZE_RATIO * body_size
        if is_large and len(paragraph) <= _MAX_HEADING_ROWS and len(text) > 2:
            return "section-header"
        is_short = len(paragraph) == 1 and first.box.width < _HEADING_WIDTH_SHARE * self._box.width
        leads_in = is_short and len(following) > 1 and not following[0].text[0].islower()
        is_name = not text[0].islower() and text[-1].isalnum() and any(map(str.isalpha, text))
        if leads_in and (text.isupper() or (is_name and not following[0].is_item)):
            return "section-header"
        is_footnote = first.words[0].text == "*" and first.size < self._size
        return "list-item" if first.is_item and not is_footnote else "text"

    def _is_header_or_footer(self, row: _Row, neighbour: _Row, from_edge: float) -> bool:
        if from_edge >= _MARGIN_SHARE * self._paper.height:
            return False
        if len(row.cells) > 1 or row.text.isdecimal():
            return True
        above, below = sorted((row, neighbour), key=lambda one: one.box.top)
        is_small = row.size < _HEADING_SIZE_RATIO * self._size
        return is_small and self._is_displayed(row) and self._are_apart(above, below)

    def _paragraphs(self, rows: list[_Row], body_size: float) -> list[Region]:
        return [
            region_of(self._kind(own, following, body_size), flatten(row.words for row in own))
            for own, following in pairwise([*group_runs(rows, self._continues), []])
        ]

    def paragraphs(self, body_size: float) -> list[Region]:
        """Return the regions of a column that is a part of a page, whose text has that size."""
        return self._paragraphs(self._rows, body_size)

    def regions(self, page_is_full: bool) -> list[Region]:
        """Return the headers, headings, paragraphs, list items and notes, from top to bottom.

        A page of very few rows has no header, unless something else fills it.
        """
        rows, headers, footers = list(self._rows), [], []
        may_have_header = len(rows) > (1 if page_is_full else 3)
        if may_have_header and self._is_header_or_footer(rows[0], rows[1], rows[0].box.bottom):
            headers = [region_of("page-header", cell) for cell in rows.pop(0).cells]
        from_bottom = self._paper.height - rows[-1].box.top
        if len(rows) > 2 and self._is_header_or_footer(rows[-1], rows[-2], from_bottom):
            footers = [region_of("page-footer", cell) for cell in rows.pop().cells]
        regions = headers + self._paragraphs(rows, self._size) + footers
        mark_footnotes(regions, self._paper.height)
        return regions
