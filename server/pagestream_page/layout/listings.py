"""Finds listings of code: lines of monospaced print on a page of other print."""

import re
from collections.abc import Iterator

from pagestream_page.geometry import Region, Word
from pagestream_page.layout import words

_CODE = re.compile(r"[=(){}\[\]<>_$#;]")
# A recogniser cannot tell whether a line with fewer letters is monospaced.
_SHORT = 8


def _runs(shown: list[Word]) -> Iterator[list[list[Word]]]:
    run: list[list[Word]] = []
    for row in words.rows(shown):
        if run and row[0].box.top - run[-1][0].box.bottom > 2 * row[0].size:
            yield run
            run = []
        letters = sum(letter.isalpha() for word in row for letter in word.text)
        if all(word.monospaced for word in row) or (run and letters < _SHORT):
            run.append(row)
        elif run:
            yield run
            run = []
    yield run


def find(shown: list[Word]) -> list[Region]:
    """Return a region for each listing. Typewritten prose has too few signs to pass for one."""
    runs = [[word for row in run for word in row] for run in _runs(shown) if len(run) > 1]
    listings = [run for run in runs if 5 * sum(bool(_CODE.search(w.text)) for w in run) >= len(run)]
    return [Region(words.around(run), "code", run) for run in listings]
