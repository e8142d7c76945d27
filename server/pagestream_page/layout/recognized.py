"""Gives a recogniser's words the font sizes and baselines that a text layer's have."""

import re
from collections.abc import Iterator
from statistics import median

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.layout import sideways
from pagestream_page.scripts import is_unspaced

# A text layer's boxes are an em high, and reach this far below the baseline.
DESCENT_EMS = 0.25
# The ink of a usual book face has these heights.
_X_HEIGHT_EMS = 0.47
_ASCENDER_EMS = 0.23
_DESCENDER_EMS = 0.21
_ASCENDING = frozenset("bdfhijklt()[]{}/|!?'\"")
_DESCENDING = frozenset("gjpqyQ()[]{}|")
# Sizes are measured roughly, and the layout model takes any change of size for a meaning.
_SIZE_TOLERANCE = 0.08
# Recognisers take a bullet for one of these, but it floats above the baseline.
_BULLET_LOOKALIKES = frozenset("\u00a2\u00ab\u00b0\u00b7\u00bb\u00a9\u00ae\u25a0e+*.")
_BULLET_TOP_EMS = 0.6
_BULLET_BOTTOM_EMS = 0.04
_CLOSING_PUNCTUATION = re.compile("[,;:!?\u201d]+|\u2019\u2019")


def _has_letters(word: Word) -> bool:
    return any(map(str.isalnum, word.text))


def _word_metrics(word: Word) -> tuple[float, float]:
    """Return a word's font size and baseline, from the letters that set the height of its ink."""
    ascends = any(c in _ASCENDING or (c.isalnum() and not c.islower()) for c in word.text)
    ascent = _X_HEIGHT_EMS + _ASCENDER_EMS if ascends else _X_HEIGHT_EMS
    descent = 0.0
    if _DESCENDING & set(word.text):
        descent = _DESCENDER_EMS
    elif word.text[-1] in ",;":
        descent = _DESCENDER_EMS / 2
    size = word.box.height / (ascent + descent)
    return size, word.box.bottom - descent * size


def _line_metrics(line: Line) -> tuple[float, float]:
    words = list(filter(_has_letters, line)) or line
    sizes, baselines = zip(*map(_word_metrics, words), strict=True)
    return max(median(sizes), 1), median(baselines)


def _without_false_spaces(line: Line) -> Line:
    """Close the spaces that Tesseract puts into Chinese, and old type before punctuation."""
    words = line[:1]
    for word in line[1:]:
        last = words[-1]
        is_near = word.box.left - last.box.right < last.box.height / 2
        if is_unspaced(last.text, word.text) or (
            is_near and _CLOSING_PUNCTUATION.fullmatch(word.text)
        ):
            box = Rect.around([last.box, word.box])
            words[-1] = Word(last.text + word.text, box, min(last.confidence, word.confidence))
        else:
            words.append(word)
    return words


def _is_bullet(word: Word, size: float, baseline: float) -> bool:
    top, bottom = baseline - _BULLET_TOP_EMS * size, baseline - _BULLET_BOTTOM_EMS * size
    return word.text in _BULLET_LOOKALIKES and top < word.box.top < word.box.bottom < bottom


def _with_double_quotes(text: str) -> str:
    text = text.replace("\u2018\u2018", "\u201c").replace("\u2019\u2019", "\u201d")
    return text.replace("''", '"')


def body_size(lines: list[Line]) -> float:
    """Return the median font size of the words in these lines, in pixels."""
    sizes = []
    for line in lines:
        size, _ = _line_metrics(line)
        sizes += [size] * len(line)
    return median(sizes)


def to_points(line: Line, number: int, body_size: float, scale: float) -> Iterator[Word]:
    """Convert a recognised line to words with a font size, and with boxes in points.

    `body_size` is the page's font size in pixels, like the line, and `scale` makes points of them.
    """
    size, baseline = _line_metrics(line)
    first = line[0]
    is_sideways = sideways.is_sideways(first)
    if (
        is_sideways
        or abs(size / body_size - 1) < _SIZE_TOLERANCE
        or not any(map(_has_letters, line))
    ):
        size = body_size
    top, bottom = baseline - (1 - DESCENT_EMS) * size, baseline + DESCENT_EMS * size
    for index, word in enumerate(_without_false_spaces(line)):
        is_bullet = index == 0 and _is_bullet(word, size, baseline)
        text = "\N{BULLET}" if is_bullet else _with_double_quotes(word.text)
        box = word.box if is_sideways else word.box._replace(top=top, bottom=bottom)
        yield Word(
            text,
            box.scaled(scale),
            word.confidence,
            first.monospaced,
            size=size * scale,
            line=(number, 0),
        )
