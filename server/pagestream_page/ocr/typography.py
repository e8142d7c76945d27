"""Sees in a line's components what a recogniser does not report: case, superscripts and spacing."""

import re
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Boxes, sizes
from pagestream_page.ocr.line_images import LineImage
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
_BOTH_CASES = re.compile(r"([^\W\d_])(\1)(\W?)", re.IGNORECASE)
# As shares of their heights: the width of a W, and that between a 0 and an O.
_WIDEST_LETTER = 1.6
_WIDEST_NOUGHT = 0.8
_BAR_OR_I = re.compile(r"([(\"\u201c]?)[1a-zI|!\[\]]{1,2}([,.]?|['\u2019](?:m|d|ll|ve))")
# A bar is this many times as high as wide, and a small letter has over this share of its height.
_BAR_ASPECT, _THIN_BAR = 4.5, 5.5
_X_HEIGHT = 0.6
# The baseline is that of this many letters, within this share of a capital's height.
_NEIGHBOURS = 9
_BASELINE_SLACK = 0.08
# An ornament has at least this many marks, and is this much like itself when shifted by one.
_REPEATS = 4
_ALIKE = 0.55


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


def as_one_letter(text: str, parts: Boxes, letter_height: float) -> str:
    """Keep one letter of a pair such as "Cc" if the ink has one, whose case the network doubted."""
    match = _BOTH_CASES.fullmatch(text)
    if not match or match[1] == match[2]:
        return text
    width, height = sizes(parts)
    is_tall = height > height.max(initial=0) / 2
    if is_tall.sum() != 1 or width[is_tall] > _WIDEST_LETTER * height[is_tall]:
        return text
    is_small = height.max() < _SMALL_CAPITAL * letter_height
    return (match[1].lower() if is_small else match[1].upper()) + match[3]


def as_nought(text: str, parts: Boxes, letter_height: float) -> str:
    """Read an O that is alone in its line as a 0 if it is as narrow as one."""
    if text not in ("o", "O", "Oo", "()") or len(parts) != 1:
        return text
    (width,), (height,) = sizes(parts)
    return (
        "0" if width < _WIDEST_NOUGHT * height and height > _SMALL_CAPITAL * letter_height else text
    )


def with_capital_i(text: str, parts: Boxes, line: TextLine) -> str:
    """Read a bar as an I if it stands on the baseline, since a real bar hangs below it."""
    match = _BAR_OR_I.fullmatch(text)
    if not match or not len(parts) or len(line.parts) <= len(parts):
        return text
    width, height = sizes(parts)
    is_tall = height > _X_HEIGHT * height.max()
    is_bar = is_tall.sum() == 1 and height.max() >= _BAR_ASPECT * width[height.argmax()]
    # A second mark is the dot of an i, unless the reading has punctuation for it.
    if not is_bar or (len(parts) > 1 and not (match[1] or match[2])):
        return text
    # In narrow type a 1 is nearly a bar too, as before each item on a receipt.
    is_prose = len(line.parts) > 2 * _NEIGHBOURS and height.max() >= _THIN_BAR * width.max()
    if "1" in text and not is_prose:
        return text
    height = sizes(line.parts)[1]
    letters = line.parts[height > height.max() / 2]
    _, top, _, bottom = parts[sizes(parts)[1].argmax()]
    near = letters[np.abs(letters[:, 0] - parts[0, 0]).argsort()[:_NEIGHBOURS]]
    slack = max(_BASELINE_SLACK * (bottom - top), 1)
    is_level = abs(bottom - np.median(near[:, 3])) <= slack and top >= near[:, 1].min() - 4 * slack
    return f"{match[1]}I{match[2]}" if is_level else text


def repeats(image: LineImage) -> bool:
    """Return whether an image repeats one mark all along, as a row of stars does."""
    darkness = 255 - image.pixels.astype(np.float32)
    darkness -= darkness.mean(axis=1, keepdims=True)
    height, width = darkness.shape
    spectrum = np.abs(np.fft.rfft(darkness, 2 * width)) ** 2
    likeness = np.fft.irfft(spectrum.sum(axis=0))[: min(width // _REPEATS, 2 * height)]
    # Any image is like itself at a shift of less than a stroke.
    shifted = likeness[np.maximum.accumulate(likeness <= 0)]
    return bool(len(shifted) and shifted.max() > _ALIKE * likeness[0])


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
