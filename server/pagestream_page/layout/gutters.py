"""Makes a page's lines end at its gutters, and nowhere else.

A recogniser can run a line across a narrow gutter, and break one at a wide space. A gutter shows
as a tab stop: words that begin in line with each other, with white before them all.
"""

from bisect import bisect

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Word
from pagestream_page.layout import lists
from pagestream_page.layout.lines import flatten, group_lines, group_runs, space_ems
from pagestream_page.layout.regions import LABEL_CONFIDENCE
from pagestream_page.layout.ruling import Ruling

# A gutter is wider than this many spaces.
_NARROWEST_SPACES = 1.7
# Spaces line up by chance in a few lines. Wide ones do so in fewer.
_NARROW_GUTTER_LINES = 6
_WIDE_GUTTER_LINES = 3
_WIDE_GUTTER_EMS = 1.3
# Letters begin in line to within this, on a scan.
_ALIGNED_EMS = 0.25
# A line has no wider space than this, unless it is justified and its neighbour covers the gap.
_WIDEST_SPACE_EMS = 2.2
_WIDEST_BREAK_EMS = 1.5
_WIDEST_JUSTIFIED_EMS = 7
_NEIGHBOUR_EMS = 1.5
# The parts of one line differ by less than these in height and in size.
_LEVEL_EMS = 0.4
_SPACE_EMS = 0.8
_SIZE_RATIO = 1.25
# A tab can put an item's text this far from its marker, and such a label is short.
_MARKER_GAP_EMS = 4
_MARKER_LENGTH = 6


def _is_marker(piece: Line, following: Word) -> bool:
    """Return whether a piece of a line only numbers what follows it, as "2.1" or "[7]" does."""
    word = piece[0]
    if piece[1:] or following.box.left - word.box.right > _MARKER_GAP_EMS * following.size:
        return False
    is_label = len(word.text) <= _MARKER_LENGTH and not any(map(str.isalpha, word.text))
    return is_label or lists.begins_item([word, following])


class _Page:
    def __init__(self, lines: list[Line], ruling: Ruling) -> None:
        self._ruling = ruling
        self._left, top, self._right, bottom = np.array([w.box for w in flatten(lines)]).T
        self._middle = (top + bottom) / 2
        self._narrowest = _NARROWEST_SPACES * space_ems(lines)

    def _is_tab_stop(self, x: float, word: Word, width_ems: float, min_lines: int) -> bool:
        """Return whether enough words begin at `x`, in the white that passes this word's line."""
        y, slack = word.box.centre[1], _ALIGNED_EMS * word.size
        blocks = self._middle[(self._left < x - slack) & (self._right > x - width_ems * word.size)]
        top = blocks[blocks < y].max(initial=-np.inf)
        bottom = blocks[blocks >= y].min(initial=np.inf)
        is_beside = (self._middle > top) & (self._middle < bottom)
        return int(np.count_nonzero(is_beside & (np.abs(self._left - x) <= slack))) >= min_lines

    def _has_gutter(self, before: Word, word: Word) -> bool:
        """Return whether a tab stop lies in a gap. A paragraph's first word is indented from it."""
        start = before.box.right + self._narrowest * word.size
        end = word.box.left + _ALIGNED_EMS * word.size
        is_near = np.abs(self._middle - word.box.centre[1]) < 2 * _NEIGHBOUR_EMS * word.size
        stops = self._left[is_near & (self._left > start) & (self._left <= end)].tolist()
        return len(stops) > 1 and any(
            self._is_tab_stop(x, word, self._narrowest, _NARROW_GUTTER_LINES)
            or self._is_tab_stop(x, word, _WIDE_GUTTER_EMS, _WIDE_GUTTER_LINES)
            for x in {round(x) for x in stops}
        )

    def _is_covered(self, before: Word, word: Word) -> bool:
        """Return whether the line above or below has print all along a gap."""
        is_near = np.abs(self._middle - word.box.centre[1]) < _NEIGHBOUR_EMS * word.size
        left, right = self._left[is_near] - word.size / 2, self._right[is_near] + word.size / 2
        places = np.arange(before.box.right, word.box.left, word.size / 2)[:, None]
        return bool(((left < places) & (places < right)).any(axis=1).all())

    def continues(self, piece: Line, word: Word) -> bool:
        """Return whether a word goes on with the piece of a line to its left."""
        before = piece[-1]
        gap_ems = (word.box.left - before.box.right) / (max(word.size, before.size) or 1)
        if self._ruling.vertical and self._ruling.walls_at(word.box.centre[1]).part(before, word):
            return False
        # The spaces of a listing line up, and have a meaning.
        is_listing = word.is_exact and word.monospaced and word.line == before.line
        if gap_ems < self._narrowest or is_listing or _is_marker(piece, word):
            return True
        if gap_ems > _WIDEST_JUSTIFIED_EMS or self._has_gutter(before, word):
            return False
        widest = _WIDEST_SPACE_EMS if word.line == before.line else _WIDEST_BREAK_EMS
        return gap_ems < widest or self._is_covered(before, word)


def _may_be_one_line(before: Word, word: Word) -> bool:
    small, large = sorted((before.size, word.size))
    is_upright = max(before.box.height, word.box.height) < 2 * large
    if not is_upright or abs(before.box.centre[1] - word.box.centre[1]) >= _LEVEL_EMS * large:
        return False
    # Across a plain space the sizes need not agree, since a recogniser measures short words badly.
    if word.box.left - before.box.right < _SPACE_EMS * small or _is_marker([before], word):
        return True
    return (
        large < _SIZE_RATIO * small and min(before.confidence, word.confidence) >= LABEL_CONFIDENCE
    )


def _joined(pieces: list[Line], page: _Page) -> list[Line]:
    """Join each piece to the nearest one on its left, if it goes on with that."""
    pieces = sorted(pieces, key=lambda piece: piece[-1].box.centre[1])
    heights = [piece[-1].box.centre[1] for piece in pieces]
    lines: dict[int, Line] = {}
    for index in sorted(range(len(pieces)), key=lambda index: pieces[index][0].box.left):
        first = pieces[index][0]
        x, y = first.box.centre
        near = range(bisect(heights, y - first.size), bisect(heights, y + first.size))
        open_ends = (n for n in near if n in lines and pieces[n][-1].box.right < x)
        level = (n for n in open_ends if _may_be_one_line(pieces[n][-1], first))
        before = max(level, key=lambda n: pieces[n][-1].box.right, default=None)
        is_new = before is None or not page.continues(lines[before], first)
        lines[index] = (
            pieces[index] if before is None or is_new else lines.pop(before) + pieces[index]
        )
    return list(lines.values())


def with_true_lines(words: list[Word], ruling: Ruling) -> list[Word]:
    """Return the words with their lines numbered anew, so that each lies in one column."""
    lines = group_lines(words)
    page = _Page(lines, ruling)
    by_place = (sorted(line, key=lambda word: word.box.left) for line in lines)
    pieces = [piece for line in by_place for piece in group_runs(line, page.continues)]
    order = {id(word): index for index, word in enumerate(words)}
    result = []
    for number, line in enumerate(_joined(pieces, page)):
        # Words of the other direction do not lie in the order in which they are read.
        parts = (sorted(part, key=lambda word: order[id(word)]) for part in group_lines(line))
        result += [replace(word, line=(number, 0)) for word in flatten(parts)]
    return result
