"""Finds what was added to a page's text: strokes through words, line numbers and watermarks."""

import statistics
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout import words
from pagestream_page.scripts import STROKE

# In ems: how far from a word's middle a stroke may lie, and how far it may outrun its words.
_MIDDLE, _OVERRUN = 0.2, 1.5
# A line of prose has at least so many words.
_PROSE = 6
# A watermark is at least so many times as large as the text.
_LARGER = 2


def _struck(word: Word, rule: Rect) -> Word:
    left, width = word.box.left, word.box.width
    if min(rule.right, word.box.right) - max(rule.left, left) > 0.75 * width:
        rule = word.box
    middles = (left + width * (at + 0.5) / len(word.text) for at in range(len(word.text)))
    letters = (
        c + STROKE * (rule.left <= x <= rule.right) for c, x in zip(word.text, middles, strict=True)
    )
    return replace(word, text="".join(letters).replace(2 * STROKE, STROKE))


def with_strokes(shown: list[Word], rules: list[Rect]) -> tuple[list[Word], list[Rect]]:
    """Mark the letters that are struck out. Returns all the words, and the other rules."""
    order = sorted(range(len(shown)), key=lambda at: shown[at].box.centre[1])
    middles, shown, others = [shown[at].box.centre[1] for at in order], list(shown), []
    reach = _MIDDLE * max((word.size for word in shown), default=0)
    for rule in rules:
        y = rule.centre[1]
        near = order[bisect(middles, y - reach) : bisect(middles, y + reach)]
        crossed = [
            at
            for at in (near if rule.width > 3 * rule.height else ())
            if abs((word := shown[at]).box.centre[1] - y) < _MIDDLE * word.size
            and rule.left < word.box.right
            and word.box.left < rule.right
        ]
        # A chart's line or a table's runs on beyond a label that it passes through.
        covered = sum(shown[at].box.width + shown[at].size / 2 for at in crossed)
        if crossed and rule.width < covered + _OVERRUN * shown[crossed[0]].size:
            for at in crossed:
                shown[at] = _struck(shown[at], rule)
        else:
            others.append(rule)
    return shown, others


def _counting(rows: list[list[Word]], end: int) -> Iterator[list[int]]:
    """Runs of rows whose words at this end count the rows, and stand under each other."""
    run: list[int] = []
    for at, word in enumerate(row[end] for row in rows):
        if not (word.text.isdecimal() and len(word.text) <= 5):
            continue
        last = rows[run[-1]][end] if run else word
        is_under = word.box.left < last.box.right + 1 and last.box.left < word.box.right + 1
        if not is_under:
            continue
        # A recogniser can miss a number, and an empty line can have one.
        if run and not 0 < int(word.text) - int(last.text) <= at - run[-1] + 2:
            yield run
            run = []
        run.append(at)
    yield run


def _number_prose(rows: list[list[Word]], run: list[int], end: int) -> bool:
    """The numbers of a list or a table begin something. Those of lines fall inside sentences."""
    numbers = {rows[at][end] for at in run}
    lines = [[w for w in row if w not in numbers] for row in rows[run[0] : run[-1] + 1]]
    if not any(lines):
        return False
    text = words.around(word for line in lines for word in line)
    if any(text.left < number.box.centre[0] < text.right for number in numbers):
        return False
    pairs = list(pairwise(filter(None, lines)))
    runs_on = sum(
        len(above) >= _PROSE
        and above[-1].box.right > text.right - text.width / 5
        and all(b.box.left - a.box.right < 1.5 * a.size for a, b in pairwise(above))
        and above[-1].text[-1] not in ".;"
        and line[0].text[0].islower()
        for above, line in pairs
    )
    return runs_on >= max(2, len(pairs) / 4)


def without_line_numbers(shown: list[Word]) -> list[Word]:
    """Leave out the numbers that count lines in a margin, as in a manuscript or a pleading."""
    rows, numbers = words.rows(shown), set()
    for end in (0, -1):
        for run in _counting(rows, end):
            if len(run) >= 3 and _number_prose(rows, run, end):
                numbers |= {rows[at][end] for at in run}
    return [word for word in shown if word not in numbers] if numbers else shown


def watermarks(shown: list[Word]) -> list[list[Word]]:
    """Return the lines of large print that are slanted, or that lie across other words."""
    usual = statistics.median(word.size for word in shown)

    def is_across(piece: list[Word]) -> bool:
        box = words.around(piece)
        # The boxes of large letters reach well above and below their ink.
        box = box._replace(top=box.top + box.height / 4, bottom=box.bottom - box.height / 4)
        under = (w for w in shown if w.size < piece[0].size / _LARGER and w.box.overlap(box))
        return len(piece[0].text) + len(piece) > 2 and sum(1 for _ in under) >= 3

    return [
        piece
        for piece in words.pieces(shown)
        if piece[0].size >= _LARGER * usual and (piece[0].slanted or is_across(piece))
    ]
