"""Finds listings of code, which are monospaced rows among other text, and keeps their spacing."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from pagestream_page.geometry import Line, Region, Word
from pagestream_page.layout.lines import bounds, flatten, group_rows, text_of
from pagestream_page.layout.regions import region_of

# More of the words of code have one of these signs than of typewritten prose.
_CODE_SIGN = re.compile(r"[=(){}\[\]<>_$#;]")
_MIN_SIGN_SHARE = 0.2
# A recogniser cannot tell whether a row with fewer letters is monospaced.
_MIN_LETTERS = 8
# A gap of more than an empty line ends a listing.
_MAX_GAP_EMS = 2
# A recogniser's boxes hug the ink, which leaves this share of a letter's width free.
_SIDE_BEARING_SHARE = 0.2
_MAX_LINE_BREAKS = 3


def _monospaced_runs(words: list[Word]) -> Iterator[list[Line]]:
    run: list[Line] = []
    for row in group_rows(words):
        if run and row[0].box.top - run[-1][0].box.bottom > _MAX_GAP_EMS * row[0].size:
            yield run
            run = []
        is_short = sum(map(str.isalpha, text_of(row))) < _MIN_LETTERS
        if all(word.monospaced for word in row) or (run and is_short):
            run.append(row)
        elif run:
            yield run
            run = []
    yield run


def _is_code(words: list[Word]) -> bool:
    return sum(bool(_CODE_SIGN.search(word.text)) for word in words) / len(words) >= _MIN_SIGN_SHARE


def find(words: list[Word]) -> list[Region]:
    """Return a region for each listing."""
    runs = [flatten(rows) for rows in _monospaced_runs(words) if len(rows) > 1]
    return [region_of("code", run) for run in runs if _is_code(run)]


def listing_text(words: list[Word]) -> str:
    """Join monospaced words into lines of code, with their indents, gaps and empty lines."""
    bearing = 0 if words[0].is_exact else _SIDE_BEARING_SHARE
    pitch = max(median(w.box.width / (len(w.text) - bearing) for w in words for _ in w.text), 1)
    left, rows = bounds(words).left, group_rows(words)
    steps = [below[0].box.centre[1] - above[0].box.centre[1] for above, below in pairwise(rows)]
    leading = max(min(steps, default=0), words[0].size)
    text = ""
    for row, step in zip(rows, [0, *steps], strict=True):
        if step:
            text += "\n" * min(max(round(step / leading), 1), _MAX_LINE_BREAKS)
        text += " " * round((row[0].box.left - left) / pitch) + row[0].text
        for before, word in pairwise(row):
            gap = (word.box.left - before.box.right) / pitch
            text += " " * max(round(gap - 1.5 * bearing), 1) + word.text
    return text
