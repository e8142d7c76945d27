"""Judges an unsure reading of a line: whether it is of dirt, or of text that was not read."""

import re

import numpy as np

from pagestream_page.geometry import Line, Word
from pagestream_page.image.ink import crop, sizes
from pagestream_page.ocr.page_lines import PageLines
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.ocr.vocabulary import Vocabulary

# A line that is less sure than this may be a part of a picture.
SURE = 0.5
# Dirt often passes for fewer characters than this, so a short line must be surer.
SHORT_LINE = 4
_SURE_IF_SHORT = 0.8
# A line that the detector saw is seldom dirt, and one that it passed over seldom anything else.
_SURE_IF_DETECTED = 0.2
_SURE_IF_UNDETECTED = 0.9
# The shadow of a sheet's edge breaks into strokes that pass for letters.
_SURE_AT_EDGE = 0.95
# In letter heights: where such strokes lie, and where nothing else does.
_NEAR_EDGE, _ON_EDGE = 1, 0.2
_LATIN_OR_DIGIT = re.compile("[0-9A-Za-z]")
# This many components side by side are text, even if nothing can be made of them.
_SOME_LETTERS = 6
# On clean paper, the stray ink around a line is less than this share of its own.
_CLUTTER = 0.1
# In letter heights. A smaller image is a cutting, whose text may reach its edge.
_SMALLEST_SHEET = 20


def _characters(words: Line) -> int:
    return sum(character.isalnum() for word in words for character in word.text)


class Judge:
    """Judges the lines of one page."""

    def __init__(self, lines: PageLines) -> None:
        self._ink, self._is_text = lines.ink, lines.is_text
        self._was_detected = any(line.outline for line in lines.all)

    def _is_on_clean_paper(self, line: TextLine) -> bool:
        components = self._ink.components
        near = components.labels[crop(line.box, self._ink.letter_height)]
        clutter = np.count_nonzero(~self._is_text[near[near > 0]])
        return bool(clutter < _CLUTTER * components.areas[line.components].sum())

    def _is_at_the_edge(self, line: TextLine, letter_heights: float) -> bool:
        (height, width), box, size = self._ink.grey.shape, line.box, self._ink.letter_height
        margin = min(box.left, box.top, width - box.right, height - box.bottom)
        return margin < letter_heights * size and min(height, width) > _SMALLEST_SHEET * size

    def is_unread(self, line: TextLine, words: Line) -> bool:
        """Return whether a line is text, but was read unsurely or only in part."""
        width, height = sizes(line.parts)
        letters = width[height > 0.35 * line.box.height]
        # Of a single rare word a recogniser is often unsure, and right.
        is_sure = confidence(words) >= SURE or len(letters) < 2 * _SOME_LETTERS
        if is_sure and _characters(words) >= 0.5 * letters.sum() / line.box.height:
            return False
        is_a_line = len(letters) >= _SOME_LETTERS and letters.sum() > 4 * line.box.height
        is_lost = not words and 0.9 < line.box.height / self._ink.letter_height < 2
        return bool(is_a_line or is_lost) and self._is_on_clean_paper(line)

    def is_dirt(self, line: TextLine, words: Line) -> bool:
        """Return whether a reading is to be dropped, because it is too unsure for where it lies."""
        characters, certainty = _characters(words), confidence(words)
        is_short = characters < SHORT_LINE
        has_size = characters > 0 and 0.7 < line.box.height / self._ink.letter_height < 2.5
        if is_short and not line.outline and self._is_at_the_edge(line, _NEAR_EDGE):
            is_clear = certainty >= _SURE_AT_EDGE and has_size and self._is_on_clean_paper(line)
            return not is_clear or self._is_at_the_edge(line, _ON_EDGE)
        if self._was_detected and not line.outline:
            return certainty < _SURE_IF_UNDETECTED or not characters
        if certainty >= (_SURE_IF_SHORT if is_short else SURE):
            return False
        if line.outline and characters > 1 and certainty >= _SURE_IF_DETECTED:
            return False
        is_text = characters and (has_size or self.is_unread(line, words))
        return not (is_text and self._is_on_clean_paper(line))


def is_ornament(word: Word, vocabulary: Vocabulary) -> bool:
    """Return whether a word is PP-OCR's unsure guess, in another script, at a row of stars."""
    is_foreign = not (vocabulary.can_spell(word.text) or _LATIN_OR_DIGIT.search(word.text))
    return is_foreign and (word.confidence < _SURE_IF_SHORT or len(set(word.text)) == 1)
