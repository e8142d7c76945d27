"""Judges an unsure reading of a line: whether it is of dirt, or of text that was not read."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import crop, sizes
from pagestream_page.ocr import typography
from pagestream_page.ocr.line_ink import LineInk
from pagestream_page.ocr.plan import Plan
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.ocr.text_lines import TextLine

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
_LATIN_OR_DIGIT = re.compile("[0-9A-Za-z]")
# In a page in the Latin script, over this share of the sure words have such characters.
_LATIN_PAGE = 0.95
# This many components side by side are text, even if nothing can be made of them.
_SOME_LETTERS = 6
# In a picture, the illegible ink within so many letter heights is over this share of a line's own.
_NEAR_TEXTURE = 1.5
_TEXTURE = 1.2
# Texture often passes for a few characters, and never for this many.
_LONG_LINE = 16
# A reading makes sense if this share of it is words or figures. Its unsure words are only doubtful.
_SENSE = 0.4
_AMOUNT = re.compile("[0-9][.,]?[0-9]{2}")
_FIGURES = re.compile("[0-9]{4}")
# A bar is this many times as high as wide. The margin begins so many letter heights from the text.
_STROKE_ASPECT = 2.5
_MARGIN = 3
# A few characters that are less sure than this, and spell nothing, are nearly always wrong.
_GUESS = 0.3


def _characters(words: Line) -> int:
    return sum(character.isalnum() for word in words for character in word.text)


class Judge:
    """Judges the lines of one page."""

    def __init__(self, plan: Plan) -> None:
        self._lines, self._read, self._vocabulary = plan.lines, plan.read, plan.vocabulary
        self._knows_language, self._is_strange = bool(plan.language), plan.is_strange
        self._ink = plan.lines.ink
        self._was_detected = any(line.outline for line in plan.lines.all)

    def _is_legible(self, line: TextLine) -> bool:
        words = self._read(line)
        return confidence(words) >= _SURE_IF_SHORT or self.makes_sense(words)

    def _is_in_texture(self, line: TextLine) -> bool:
        """Return whether most of the ink around a line is not legible text, as in a photograph."""
        near = self._ink.components.labels[crop(line.box, _NEAR_TEXTURE * self._ink.letter_height)]
        labels, areas = np.unique(near[near > 0], return_counts=True)
        is_own, owners = np.isin(labels, line.components + 1), self._lines.owners[labels]
        others = set(owners[~is_own & (owners >= 0)].tolist())
        legible = [i for i in others if self._is_legible(self._lines.all[i])]
        texture = areas[~is_own & ~np.isin(owners, legible)].sum()
        return bool(texture > _TEXTURE * max(areas[is_own].sum(), self._ink.letter_height**2))

    def _has_a_word(self, words: Line) -> bool:
        """Return whether a reading has a word or a number that texture is unlikely to give."""
        long = (word for word in words if _characters([word]) >= SHORT_LINE)
        return any(word.confidence >= SURE and self._vocabulary.knows(word.text) for word in long)

    def makes_sense(self, words: Line) -> bool:
        """Return whether much of a reading is listed words or figures, however unsure it is."""
        long = [word for word in words if _characters([word]) >= SHORT_LINE]
        known = [w for w in long if self._vocabulary.knows(w.text) or _FIGURES.search(w.text)]
        return _characters(known) > _SENSE * _characters(words)

    @cached_property
    def _text_area(self) -> Rect | None:
        boxes = [line.box for line in self._lines.all if self.is_plainly_text(line)]
        return Rect.around(boxes) if boxes else None

    def _is_a_stray_stroke(self, line: TextLine, words: Line) -> bool:
        """Return whether a line is a bar out in the margin, as the shadow of a sheet's edge is."""
        is_one = confidence(words) >= _SURE_AT_EDGE and [word.text for word in words] == ["1"]
        if is_one or line.box.height < _STROKE_ASPECT * line.box.width or not self._text_area:
            return False
        gap = max(self._text_area.left - line.box.right, line.box.left - self._text_area.right)
        return gap > _MARGIN * self._ink.letter_height

    def is_plainly_text(self, line: TextLine) -> bool:
        """Return whether a line is long or has a word, unlike a row of letters that are turned."""
        return line.box.width > _LONG_LINE * line.box.height or self._has_a_word(self._read(line))

    def is_unread(self, line: TextLine, words: Line) -> bool:
        """Return whether a line is text, but was read unsurely or only in part."""
        # What the detector passed over and no recogniser can read is dashes, a logo or a torn edge.
        if self._was_detected and not line.outline:
            return False
        ink = LineInk(line, self._lines)
        if ink.is_a_sliver:
            return False
        if self._is_strange and any(w.confidence < _SURE_IF_SHORT for w in words):
            return True
        # Readers that differ on a code leave it doubtful. Only in an unknown script is it unread.
        least = _SURE_IF_DETECTED if line.outline and self._knows_language else SURE
        width, height = sizes(line.parts)
        letters = width[height > 0.35 * line.box.height]
        # Of a single rare word a recogniser is often unsure, and right.
        is_sure = confidence(words) >= least or len(letters) < 2 * _SOME_LETTERS
        is_sure = is_sure or self.makes_sense(words)
        if is_sure and _characters(words) >= 0.5 * letters.sum() / line.box.height:
            return False
        is_a_line = len(letters) >= _SOME_LETTERS and letters.sum() > 4 * line.box.height
        is_lost = not words and 0.9 < line.box.height / self._ink.letter_height < 2
        is_text = (is_a_line or is_lost) and not (ink.is_a_barcode or ink.is_solid)
        if not (is_text and ink.is_on_clean_paper):
            return False
        return bool(words) or not typography.repeats(self._lines.image(line))

    def _is_a_scrap(self, line: TextLine, words: Line) -> bool:
        """Return whether a few characters that spell nothing were made of something else."""
        text = " ".join(word.text for word in words)
        if _characters(words) >= _LONG_LINE or _AMOUNT.search(text) or self._has_a_word(words):
            return False
        # A sign or a lone S, which has the shape of an s, makes a right reading unsure.
        is_letters = len(line.parts) > 1 and not any(map(str.isdecimal, text))
        if is_letters and confidence(words) < _GUESS and not self.makes_sense(words):
            return True
        return self._is_in_texture(line) or self._is_a_stray_stroke(line, words)

    def is_dirt(self, line: TextLine, words: Line) -> bool:
        """Return whether a reading is to be dropped, because it is too unsure for where it lies."""
        characters, certainty, ink = (
            _characters(words),
            confidence(words),
            LineInk(line, self._lines),
        )
        is_short = characters < SHORT_LINE
        has_size = characters > 0 and ink.has_size
        if is_short and not line.outline and ink.is_near_the_edge:
            is_clear = certainty >= _SURE_AT_EDGE and has_size and ink.is_on_clean_paper
            return not is_clear or ink.is_on_the_edge
        if self._was_detected and not line.outline:
            return certainty < _SURE_IF_UNDETECTED or not characters
        is_one_letter = characters == 1 and not any(word.text.isdecimal() for word in words)
        if (
            ink.is_a_sliver
            or (is_one_letter and ink.is_pale)
            or (certainty < _SURE_IF_UNDETECTED and ink.is_a_barcode)
            or (not line.outline and self._is_a_scrap(line, words))
        ):
            return True
        if certainty >= (_SURE_IF_SHORT if is_short else SURE):
            return False
        if line.outline and characters > 1 and certainty >= _SURE_IF_DETECTED:
            return False
        is_text = characters and (has_size or self.is_unread(line, words))
        return not (is_text and ink.is_on_clean_paper)


def is_latin(words: Iterable[Word]) -> bool:
    """Return whether nearly all of a page's sure words have Latin letters or digits."""
    sure = [
        word.text for word in words if word.confidence >= _SURE_IF_SHORT and word.text.isalnum()
    ]
    return sum(map(bool, map(_LATIN_OR_DIGIT.search, sure))) > _LATIN_PAGE * len(sure)


def may_be_ornament(word: Word) -> bool:
    """Return whether a word is like PP-OCR's guess, in another script, at a row of stars."""
    is_foreign = any(map(str.isalpha, word.text)) and not _LATIN_OR_DIGIT.search(word.text)
    repeats = 2 * len(set(word.text)) <= len(word.text)
    return is_foreign and (word.confidence < SURE or repeats)
