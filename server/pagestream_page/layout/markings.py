"""Finds what was added to a page's text: strokes through words, line numbers and watermarks."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.layout.lines import bounds, flatten, font_size, group_lines, group_rows
from pagestream_page.layout.regions import share_a_column
from pagestream_page.scripts import STROKE

# A stroke is flat, passes through the middle of its words, and ends soon after them.
_STROKE_ASPECT = 3
_STROKE_OFFSET_EMS = 0.2
_STROKE_OVERRUN_EMS = 1.5
# Letters are placed only roughly, so a stroke through most of a word strikes out all of it.
_WHOLE_WORD_SHARE = 0.75
# Line numbers are short and come in runs. Two may be missed, or stand beside empty lines.
_MAX_NUMBER_DIGITS = 5
_MIN_NUMBERS = 3
_MAX_SKIPPED_NUMBERS = 2
# A line of prose has several words and no wide gap, and fills most of its column.
_PROSE_WORDS = 6
_PROSE_GAP_EMS = 1.5
_RAGGED_SHARE = 0.2
# In prose, at least this share of the lines end inside a sentence.
_RUN_ON_SHARE = 0.25
# A watermark is much larger than the text, and lies across several of its words.
_WATERMARK_SIZE_RATIO = 2
_WATERMARK_CROSSED_WORDS = 3


def _strike(word: Word, rule: Rect) -> Word:
    left, width = word.box.left, word.box.width
    is_whole = min(rule.right, word.box.right) - max(rule.left, left) > _WHOLE_WORD_SHARE * width
    text = ""
    for index, letter in enumerate(word.text):
        middle = left + width * (index + 0.5) / len(word.text)
        text += letter + STROKE if is_whole or rule.left <= middle <= rule.right else letter
    return replace(word, text=text.replace(2 * STROKE, STROKE))


def _crosses(rule: Rect, word: Word) -> bool:
    is_midway = abs(word.box.centre[1] - rule.centre[1]) < _STROKE_OFFSET_EMS * word.size
    is_flat = rule.width > _STROKE_ASPECT * rule.height
    return is_flat and is_midway and share_a_column(rule, word.box)


def with_strokes(words: list[Word], rules: list[Rect]) -> tuple[list[Word], list[Rect]]:
    """Mark the letters that are struck out. Returns all the words, and the other rules."""
    words, other_rules = list(words), []
    order = sorted(range(len(words)), key=lambda index: words[index].box.centre[1])
    middles = [words[index].box.centre[1] for index in order]
    reach = _STROKE_OFFSET_EMS * max((word.size for word in words), default=0)
    for rule in rules:
        y = rule.centre[1]
        near = order[bisect(middles, y - reach) : bisect(middles, y + reach)]
        crossed = [index for index in near if _crosses(rule, words[index])]
        # A chart's line or a table's runs on beyond a label that it passes through.
        covered = sum(words[index].box.width + words[index].size / 2 for index in crossed)
        if crossed and rule.width < covered + _STROKE_OVERRUN_EMS * words[crossed[0]].size:
            for index in crossed:
                words[index] = _strike(words[index], rule)
        else:
            other_rules.append(rule)
    return words, other_rules


def _counting_runs(words: list[Word]) -> Iterator[list[int]]:
    """Given a word of each row, yield the indexes of numbers that count up in one column."""
    run: list[int] = []
    for index, word in enumerate(words):
        if not word.text.isdecimal() or len(word.text) > _MAX_NUMBER_DIGITS:
            continue
        if run:
            last = words[run[-1]]
            if word.box.left >= last.box.right + 1 or last.box.left >= word.box.right + 1:
                continue
            if not 0 < int(word.text) - int(last.text) <= index - run[-1] + _MAX_SKIPPED_NUMBERS:
                yield run
                run = []
        run.append(index)
    yield run


def _are_line_numbers(numbers: set[Word], rows: list[Line]) -> bool:
    """Return whether numbers fall inside sentences, as those of a list or a table do not."""
    lines = [[word for word in row if word not in numbers] for row in rows]
    if not any(lines):
        return False
    column = bounds(flatten(lines))
    if any(column.left < number.box.centre[0] < column.right for number in numbers):
        return False
    pairs = list(pairwise(filter(None, lines)))
    run_ons = sum(
        len(above) >= _PROSE_WORDS
        and above[-1].box.right > column.right - _RAGGED_SHARE * column.width
        and all(b.box.left - a.box.right < _PROSE_GAP_EMS * a.size for a, b in pairwise(above))
        and above[-1].text[-1] not in ".;"
        and below[0].text[0].islower()
        for above, below in pairs
    )
    return run_ons > 1 and run_ons >= _RUN_ON_SHARE * len(pairs)


def line_numbers(words: list[Word]) -> list[Word]:
    """Return the numbers that count lines in a margin, as in a manuscript or a pleading."""
    rows, counting = group_rows(words), set()
    for margin in [row[0] for row in rows], [row[-1] for row in rows]:
        for run in _counting_runs(margin):
            numbers = {margin[index] for index in run}
            if len(run) >= _MIN_NUMBERS and _are_line_numbers(numbers, rows[run[0] : run[-1] + 1]):
                counting |= numbers
    return [word for word in words if word in counting]


def _lies_across_text(line: Line, words: list[Word]) -> bool:
    if len(line) == len(line[0].text) == 1:
        # It is a drop capital.
        return False
    box, max_size = bounds(line), line[0].size / _WATERMARK_SIZE_RATIO
    # The boxes of large letters reach well above and below their ink.
    ink = box._replace(top=box.top + box.height / 4, bottom=box.bottom - box.height / 4)
    crossed = [word for word in words if word.size < max_size and word.box.overlap(ink)]
    return len(crossed) >= _WATERMARK_CROSSED_WORDS


def watermarks(words: list[Word]) -> list[Line]:
    """Return the lines of large text that are slanted, or that lie across other words."""
    min_size = _WATERMARK_SIZE_RATIO * font_size(words)
    large = [line for line in group_lines(words) if line[0].size >= min_size]
    return [line for line in large if line[0].slanted or _lies_across_text(line, words)]
