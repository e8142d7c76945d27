"""Shares a line's ink out among its words, since a recogniser places them only roughly."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Boxes
from pagestream_page.ocr.text_lines import TextLine

# As a share of the line's height: how far from its place a recogniser may put a space.
_DRIFT = 0.4


class Inked(NamedTuple):
    """Holds a word whose box hugs its ink, and the boxes of that ink's components."""

    word: Word
    parts: Boxes


def fitted(words: Line, line: TextLine) -> list[Inked]:
    """Part the words, which run from the left, at the widest gap in the ink near each space."""
    parts = line.parts[: len(line.components)]
    parts = parts[parts[:, 0].argsort()]
    left, _, right, _ = np.array([word.box for word in words]).T
    spaces = (right[:-1] + left[1:]) / 2
    cuts = np.searchsorted(np.sort(parts[:, 0] + parts[:, 2]), 2 * spaces)
    if len(parts) > 1:
        starts, ends = np.maximum.accumulate(parts[:-1, 2]), parts[1:, 0]
        distances = np.maximum(starts - spaces[:, None], spaces[:, None] - ends).clip(0)
        # Of two gaps that are as wide, the nearer is taken.
        scores = np.where(distances < _DRIFT * line.box.height, ends - starts - distances / 2, 0)
        snapped = np.where(scores.max(axis=1, initial=0) > 0, scores.argmax(axis=1) + 1, cuts)
        # A narrow word has a gap near both of its ends, and must not lose its ink to one.
        is_distinct = (np.diff(snapped, prepend=0) > 0) & (np.diff(snapped, append=len(parts)) > 0)
        cuts = np.maximum.accumulate(np.where(is_distinct, snapped, cuts))
    edges = [0, *cuts.tolist(), len(parts)]
    rows, result = parts.tolist(), []
    for word, (start, end) in zip(words, pairwise(edges), strict=True):
        if start < end:
            box = Rect.around(rows[start:end])
        else:
            box = word.box._replace(top=line.box.top, bottom=line.box.bottom)
        result.append(Inked(replace(word, box=box), parts[start:end]))
    return result
