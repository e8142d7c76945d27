"""Reads lines that run up or down an upright page, as in a margin or on the axis of a chart."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pagestream_page.geometry import Rect, Word
from pagestream_page.image.ink import Boxes, Ink, sizes
from pagestream_page.ocr import cascade, line_images, text_lines
from pagestream_page.ocr.bidi import in_reading_order
from pagestream_page.ocr.plan import Plan
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.ocr.text_lines import TextLine

# Fewer letters than this may be a column of a table.
_FEWEST_LETTERS = 4
# As a share of their height: most letters of a line are no further apart, and no words are.
_LETTER_GAP = 0.45
_WIDEST_SPACE = 2
# A line is this many times as long as it is high.
_SHORTEST_LINE = 2.5
# More marks than this that are in no legible line are a picture's, and take long to sort.
_MOST_MARKS = 5000
# A sentence has this many letters, which are over this share of its marks and of its length.
_SENTENCE, _TIGHT = 20, 0.7
# As a share of the height of the page's letters. Anything smaller is specks.
_SMALLEST = 0.5
# That a line is turned is a guess about the ink, which only so sure a reading bears out.
_BORNE_OUT = 0.7
# The quarter turns anticlockwise that level a line.
_DOWNWARDS, _UPWARDS = 1, 3
_TRANSPOSED = [1, 0, 3, 2]


class Sideways(NamedTuple):
    """Holds a page's lines by their direction."""

    level: list[TextLine]
    # One for each line that runs up or down.
    words: list[Word]
    unread: list[Rect]


def _is_set_close(parts: Boxes) -> bool:
    """Return whether parts follow each other across the page, as the letters of words do."""
    height = sizes(parts)[1]
    left, _, right, _ = np.sort(parts[height > height.max() / 3], axis=0).T
    gaps = left[1:] - right[:-1]
    return len(left) >= _FEWEST_LETTERS and bool(np.median(gaps) < _LETTER_GAP * np.median(height))


def _across_spaces(pieces: list[TextLine]) -> list[TextLine]:
    """Join the pieces of each line. Among so few lines, any wide space passes for a gutter."""
    lines: list[TextLine] = []
    for piece in sorted(pieces, key=lambda piece: piece.box.left):
        middle, reach = piece.box.centre[1], _WIDEST_SPACE * piece.box.height
        for index, line in enumerate(lines):
            if line.box.top < middle < line.box.bottom and piece.box.left - line.box.right < reach:
                lines[index] = TextLine.joined([line, piece])
                break
        else:
            lines.append(piece)
    return lines


def _find(ink: Ink, legible: Iterable[TextLine]) -> list[TextLine]:
    """Return the lines that run down the page, among the ink that is in no `legible` line."""
    is_free = np.ones(len(ink.components.boxes), bool)
    for line in legible:
        is_free[line.components] = False
    transposed = replace(ink.components, boxes=ink.components.boxes[:, _TRANSPOSED])
    size = transposed.letter_height(len(ink.grey) / 8, is_free)
    if size is None or size < _SMALLEST * ink.letter_height or is_free.sum() > _MOST_MARKS:
        return []
    return [
        TextLine(line.components, line.parts[:, _TRANSPOSED])
        for line in _across_spaces(text_lines.among(transposed, is_free, size, []))
        if line.box.width > _SHORTEST_LINE * line.box.height and _is_set_close(line.parts)
    ]


def _is_plainly_text(line: TextLine) -> bool:
    """Return whether a sideways line is as long and as tightly set as only a sentence is."""
    across, down = sizes(line.parts)
    is_letter = (across > line.box.width / 3) & (down < 2 * across) & (across < 5 * down)
    inked = down[is_letter].sum() / line.box.height
    return bool(is_letter.sum() >= _SENTENCE and is_letter.mean() > _TIGHT and inked > _TIGHT)


def _as_word(plan: Plan, line: TextLine) -> tuple[Word, bool] | None:
    """Return the better of a line's two readings if it is sure, and whether that runs upwards."""
    readings = []
    for turns in _DOWNWARDS, _UPWARDS:
        image = line_images.from_components(plan.lines.ink, line, plan.lines.is_text, turns)
        words = plan.first.read(image, plan.vocabulary)
        # Turned digits and bars make sure readings too.
        if any(len(set(word.text)) >= _FEWEST_LETTERS for word in words):
            readings.append((words, image, turns == _UPWARDS))
    if not readings:
        return None
    words, image, is_upwards = max(readings, key=lambda one: confidence(one[0]))
    if plan.strong and confidence(words) >= _BORNE_OUT:
        words = cascade.merged(words, plan.strong.read(image, plan.vocabulary), plan.vocabulary)
    text = " ".join(word.text for word in in_reading_order(words))
    word = Word(text, line.box, confidence(words))
    return (word, is_upwards) if word.confidence >= _BORNE_OUT else None


def read(plan: Plan, legible: Iterable[TextLine]) -> Sideways:
    """Read the lines that run up or down, among the ink that is in no `legible` line."""
    is_turned, turned, unread = np.zeros(len(plan.lines.ink.components.boxes), bool), [], []
    for line in _find(plan.lines.ink, legible):
        if reading := _as_word(plan, line):
            turned.append(reading)
        elif _is_plainly_text(line):
            unread.append(line.box)
        else:
            continue
        is_turned[line.components] = True
    lines = plan.lines.all
    level = [line for line in lines if 2 * is_turned[line.components].sum() <= len(line.components)]
    # The first line of a block that is read upwards is on its left.
    turned.sort(key=lambda one: one[0].box.left if one[1] else -one[0].box.left)
    return Sideways(level, [word for word, _ in turned], unread)
