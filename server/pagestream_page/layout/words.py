"""Defines words with their places, and joins them into lines and paragraphs."""

import re
import statistics
from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import pairwise

from pagestream_page import hyphens
from pagestream_page.geometry import Rect, Word

# Chinese, Japanese and Thai put no space between words, and so none where a line ends.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\ufe10-\ufe4f\uff00-\uff9f]{2}")


def around(words: Iterable[Word]) -> Rect:
    """Return the smallest box that holds all these words."""
    return Rect.around(word.box for word in words)


def pieces(words: Iterable[Word]) -> list[list[Word]]:
    """Group words into the lines that their source put them in."""
    found = defaultdict(list)
    for word in words:
        found[word.line].append(word)
    return list(found.values())


def rows(words: Iterable[Word]) -> list[list[Word]]:
    """Group words into lines from top to bottom. Pieces that stand side by side make one line."""
    found: list[list[list[Word]]] = []
    for piece in sorted(pieces(words), key=lambda piece: piece[0].box.centre[1]):
        first = found[-1][0][0] if found else None
        if first and piece[0].box.centre[1] - first.box.centre[1] < first.size / 2:
            found[-1].append(piece)
        else:
            found.append([piece])
    return [
        [word for piece in sorted(row, key=lambda piece: piece[0].box.left) for word in piece]
        for row in found
    ]


def lines(words: Iterable[Word]) -> list[str]:
    """Return the text of each line, from top to bottom."""
    return [" ".join(word.text for word in row) for row in rows(words)]


def is_unspaced(before: str, after: str) -> bool:
    """Return whether two texts meet in a script that puts no space between words."""
    return bool(_UNSPACED.match(before[-1] + after[0]))


def paragraph(words: Iterable[Word], vocabulary: Container[str]) -> str:
    """Join words into the text of one paragraph.

    A hyphen at a line's end is dropped, unless it is the word's own.
    """
    text = ""
    for line in lines(words):
        head, tail = text.rpartition(" ")[2], line.partition(" ")[0]
        if head.endswith("\xad"):
            text = text[:-1] + line
        elif re.search(r"\S[-/\u2013\u2014]$", head):
            broken = head[-1] == "-" and head[-2].isalpha() and tail[0].islower()
            is_added = broken and not hyphens.is_own(_bare(head[:-1]), _bare(tail), vocabulary)
            text = text[: -1 if is_added else None] + line
        elif not text or is_unspaced(text, line):
            text += line
        else:
            text = f"{text} {line}"
    return text


def _bare(word: str) -> str:
    return re.sub(r"^\W+|\W+$", "", word)


def listing(words: list[Word]) -> str:
    """Join monospaced words into lines of code, with their indents, gaps and empty lines."""
    # A recogniser's boxes hug the ink, which leaves a fifth of a letter free.
    free = 0 if words[0].is_exact else 0.2
    pitch = statistics.median(w.box.width / (len(w.text) - free) for w in words for _ in w.text)
    left, found = around(words).left, rows(words)
    steps = [0, *(b[0].box.centre[1] - a[0].box.centre[1] for a, b in pairwise(found))]
    leading, text = max(min(steps[1:], default=0), words[0].size), ""
    for row, step in zip(found, steps, strict=True):
        text += "\n" * min(max(round(step / leading), 1), 3) * bool(step)
        text += " " * round((row[0].box.left - left) / max(pitch, 1)) + row[0].text
        for before, word in pairwise(row):
            gap = (word.box.left - before.box.right) / max(pitch, 1)
            text += " " * max(round(gap - 1.5 * free), 1) + word.text
    return text
