"""Gives a recogniser's words the font sizes and baselines that a text layer's have."""

import re
import statistics
from collections.abc import Iterator

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout import words

# In ems: the height of an x, and how far other letters rise above it and hang below it.
_X, _RISE, _HANG = 0.47, 0.23, 0.21
_RISING, _HANGING = frozenset("bdfhijklt()[]{}/|!?'\""), frozenset("gjpqyQ()[]{}|")
# What recognisers make of a bullet.
_BULLETS = frozenset("\u00a2\u00ab\u00b0\u00b7\u00bb\u00a9\u00ae\u25a0e+*")
_STOP = re.compile("[,;:!?\u201d]+|\u2019\u2019")
_DOUBLED = {"\u2018\u2018": "\u201c", "\u2019\u2019": "\u201d", "''": '"'}
_DOUBLED_QUOTE = re.compile("|".join(_DOUBLED))


def _has_letters(word: Word) -> bool:
    return any(map(str.isalnum, word.text))


def _metrics(word: Word) -> tuple[float, float]:
    """Its font's size and its baseline, from the letters that set the height of its ink."""
    rises = any(c in _RISING or (c.isalnum() and not c.islower()) for c in word.text)
    hang = _HANG if _HANGING & set(word.text) else _HANG / 2 if word.text[-1] in ",;" else 0
    size = word.box.height / (_X + _RISE * rises + hang)
    return size, word.box.bottom - hang * size


def _joined(line: list[Word]) -> list[Word]:
    """Tesseract puts spaces into scripts that have none, and old print has one before a stop."""
    joined = line[:1]
    for word in line[1:]:
        last = joined[-1]
        is_stop = (
            _STOP.fullmatch(word.text) and word.box.left - last.box.right < last.box.height / 2
        )
        if is_stop or words.is_unspaced(last.text, word.text):
            box, sure = Rect.around([last.box, word.box]), min(last.confidence, word.confidence)
            joined[-1] = Word(last.text + word.text, box, sure)
        else:
            joined.append(word)
    return joined


def _font(line: list[Word]) -> tuple[float, float]:
    sizes, baselines = zip(*map(_metrics, list(filter(_has_letters, line)) or line), strict=True)
    return max(statistics.median(sizes), 1), statistics.median(baselines)


def usual_size(lines: list[list[Word]]) -> float:
    """Return the median font size of the words in these lines, in pixels."""
    return statistics.median(size for line in lines for size in [_font(line)[0]] * len(line))


def placed(line: list[Word], number: int, usual: float, scale: float) -> Iterator[Word]:
    """Convert a recognised line to words with a font size, and with boxes in points.

    `usual` is the page's font size in pixels, like the line, and `scale` makes points of them.
    """
    size, baseline = _font(line)
    is_sideways = len(line[0].text) > 3 and line[0].box.height > 2 * line[0].box.width
    # The measure is rough, and the layout model takes any change of size for a meaning.
    if is_sideways or abs(size / usual - 1) < 0.08 or not any(map(_has_letters, line)):
        size = usual
    for at, word in enumerate(_joined(line)):
        box = word.box._replace(top=baseline - 0.75 * size, bottom=baseline + 0.25 * size)
        is_midway = baseline - 0.6 * size < word.box.top < word.box.bottom < baseline - 0.04 * size
        is_bullet = is_midway and not at and word.text in _BULLETS
        yield Word(
            "\u2022" if is_bullet else _DOUBLED_QUOTE.sub(lambda m: _DOUBLED[m[0]], word.text),
            (word.box if is_sideways else box).scaled(scale),
            word.confidence,
            line[0].monospaced,
            size=size * scale,
            line=(number, 0),
        )
