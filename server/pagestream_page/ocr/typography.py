"""Sees in a line's components what a recogniser does not report: superscripts and even spacing."""

import re
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Boxes, sizes
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.scripts import RAISED

# With fewer letters, any font can seem evenly spaced.
_ENOUGH_LETTERS = 8
# The pitches that are tried, as shares of the usual step from one letter to the next.
_PITCHES = np.linspace(0.92, 1.08, 80)
# How closely the letters must keep to a grid, from 0 for not at all to 1.
_ON_GRID = 0.85
# Small capitals are less than this share as high as a full one.
_SMALL_CAPITAL = 0.85


def is_monospaced(line: TextLine) -> bool:
    """Return whether the middles of a line's letters fall on a grid."""
    letters = line.parts[sizes(line.parts)[1] > 0.4 * line.box.height]
    if len(letters) < _ENOUGH_LETTERS:
        return False
    middles = np.sort(letters[:, 0] + letters[:, 2]) / 2
    steps = np.sort(np.diff(middles))
    pitches = max(steps[len(steps) // 2], 1) * _PITCHES
    phases = (2 * np.pi * middles / pitches[:, None]).astype(np.float32)
    agreement = np.hypot(np.cos(phases).sum(axis=1), np.sin(phases).sum(axis=1))
    return bool(agreement.max() > _ON_GRID * len(middles))


def in_its_case(text: str, parts: Boxes) -> str:
    """Write a word in small capitals with one capital, since recognisers give it any number."""
    if len(parts) < 3 or not (text[0].isupper() and any(map(str.isupper, text[1:]))):
        return text
    first, *rest = sizes(parts[parts[:, 0].argsort()])[1].tolist()
    is_small = text.rstrip(".,;:)").isalpha() and max(rest) < _SMALL_CAPITAL * first
    # A J or a Q may be taller than other capitals, by its tail.
    return text.capitalize() if is_small and text[0] not in "JQ" else text


def superscripts(line: TextLine) -> Iterator[TextLine]:
    """Yield the runs of raised components that follow a letter, and are too tall to be quotes."""
    if not len(line.components):
        return
    order = line.parts[:, 0].argsort()
    left, top, right, bottom = line.parts[order].T
    width, height = right - left, bottom - top
    baseline = np.sort(bottom)[len(order) // 2]
    capital = np.sort(height)[int(0.85 * len(order))]
    is_raised = (bottom < baseline - 0.3 * capital) & (top < baseline - 0.7 * capital)
    is_figure = is_raised & (height > 0.52 * capital) & (height < 0.9 * capital)
    is_figure &= width < 0.9 * height
    if not is_figure.any():
        return
    is_minus = is_raised & (width > 3 * height) & np.append(is_figure[1:], False)
    edges = np.flatnonzero(np.diff(is_figure | is_minus, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2):
        gap = left[start] - right[start - 1]
        follows_a_letter = start > 0 and bottom[start - 1] > baseline - capital / 5
        if follows_a_letter and -capital / 10 < gap < capital / 2:
            yield line.only(order[start:end])


def with_superscript(words: Line, raised: Word) -> Line:
    """Put a raised number at the end of the word before it, ahead of any later punctuation."""
    before = [index for index, word in enumerate(words) if word.box.left < raised.box.left]
    index = max(before, default=0)
    word = words[index]
    end = len(re.sub(r"\W+$", "", word.text) if word.box.right > raised.box.right else word.text)
    text = word.text[:end] + raised.text.translate(RAISED) + word.text[end:]
    word = replace(word, text=text, box=Rect.around([word.box, raised.box]))
    return [*words[:index], word, *words[index + 1 :]]
