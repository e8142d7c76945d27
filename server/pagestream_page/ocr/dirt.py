"""Judges an unsure reading of a line: whether it is of dirt, or of text that was not read."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import crop, sizes
from pagestream_page.ocr import typography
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
# In letter heights: where such strokes lie, and where nothing else does.
_NEAR_EDGE, _ON_EDGE = 1, 0.2
_LATIN_OR_DIGIT = re.compile("[0-9A-Za-z]")
# In a page in the Latin script, over this share of the sure words have such characters.
_LATIN_PAGE = 0.95
# In letter heights: from a row of small letters to a heading with ascenders and descenders.
_LOWEST_LINE, _HIGHEST_LINE = 0.7, 2.5
# This many components side by side are text, even if nothing can be made of them.
_SOME_LETTERS = 6
# On clean paper, the stray ink around a line is less than this share of its own.
_CLUTTER = 0.1
# In a picture, the illegible ink within so many letter heights is over this share of a line's own.
_NEAR_TEXTURE = 1.5
_TEXTURE = 1.2
# Texture often passes for a few characters, and never for this many.
_LONG_LINE = 16
# A reading makes sense if this share of it is words or figures. Its unsure words are only doubtful.
_SENSE = 0.4
_AMOUNT = re.compile("[0-9][.,]?[0-9]{2}")
_FIGURES = re.compile("[0-9]{4}")
# As a share of the contrast of the print.
_PALE = 0.45
# A bar is this many times as high as wide. The margin begins so many letter heights from the text.
_STROKE_ASPECT = 2.5
_MARGIN = 3
# A few characters that are less sure than this, and spell nothing, are nearly always wrong.
_GUESS = 0.3
# One component that inks this share of its line is no word.
_SOLID = 0.45
# A barcode has this many bars or more, each this many times as high as wide.
_FEWEST_BARS = 15
_BAR_ASPECT = 8
# In letter heights. A smaller image is a cutting, whose text may reach its edge.
_SMALLEST_SHEET = 20


def _characters(words: Line) -> int:
    return sum(character.isalnum() for word in words for character in word.text)


def _is_barcode(line: TextLine) -> bool:
    width, height = sizes(line.parts)
    bars = np.count_nonzero((height > _BAR_ASPECT * width) & (height > 0.6 * line.box.height))
    return bool(bars >= max(_FEWEST_BARS, 1.5 * line.box.width / line.box.height))


class Judge:
    """Judges the lines of one page."""

    def __init__(self, plan: Plan) -> None:
        self._lines, self._read, self._vocabulary = plan.lines, plan.read, plan.vocabulary
        self._knows_language, self._is_strange = bool(plan.language), plan.is_strange
        self._ink, self._is_text = plan.lines.ink, plan.lines.is_text
        self._was_detected = any(line.outline for line in plan.lines.all)

    def _is_on_clean_paper(self, line: TextLine) -> bool:
        components = self._ink.components
        near = components.labels[crop(line.box, self._ink.letter_height)]
        clutter = np.count_nonzero(~self._is_text[near[near > 0]])
        return bool(clutter < _CLUTTER * components.areas[line.components].sum())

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

    def _is_solid(self, line: TextLine) -> bool:
        """Return whether a line is one blot, as a torn corner or a redaction is."""
        areas = self._ink.components.areas[line.components]
        return bool(areas.max(initial=0) > _SOLID * line.box.area)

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

    def _is_a_sliver(self, line: TextLine) -> bool:
        """Return whether a line is too low for print and on the edge, as a till's tear is."""
        is_low = line.box.height < _LOWEST_LINE * self._ink.letter_height / 2
        return is_low and self._is_at_the_edge(line, _ON_EDGE)

    def _is_a_smudge(self, line: TextLine, words: Line) -> bool:
        """Return whether a lone letter is far paler than the page's print."""
        is_letter = _characters(words) == 1 and not any(word.text.isdecimal() for word in words)
        darkest = self._ink.contrast[crop(line.box)].max(initial=0)
        return is_letter and darkest < _PALE * self._ink.peak

    def is_plainly_text(self, line: TextLine) -> bool:
        """Return whether a line is long or has a word, unlike a row of letters that are turned."""
        return line.box.width > _LONG_LINE * line.box.height or self._has_a_word(self._read(line))

    def _is_at_the_edge(self, line: TextLine, letter_heights: float) -> bool:
        (height, width), box, size = self._ink.grey.shape, line.box, self._ink.letter_height
        margin = min(box.left, box.top, width - box.right, height - box.bottom)
        return margin < letter_heights * size and min(height, width) > _SMALLEST_SHEET * size

    def _has_size(self, line: TextLine) -> bool:
        return _LOWEST_LINE < line.box.height / self._ink.letter_height < _HIGHEST_LINE

    def is_unread(self, line: TextLine, words: Line) -> bool:
        """Return whether a line is text, but was read unsurely or only in part."""
        # What the detector passed over and no recogniser can read is dashes, a logo or a torn edge.
        if self._was_detected and not line.outline:
            return False
        if self._is_a_sliver(line):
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
        is_text = (is_a_line or is_lost) and not (_is_barcode(line) or self._is_solid(line))
        if not (is_text and self._is_on_clean_paper(line)):
            return False
        return bool(words) or not typography.repeats(self._lines.image(line))

    def is_dirt(self, line: TextLine, words: Line) -> bool:
        """Return whether a reading is to be dropped, because it is too unsure for where it lies."""
        characters, certainty = _characters(words), confidence(words)
        is_short = characters < SHORT_LINE
        has_size = characters > 0 and self._has_size(line)
        if is_short and not line.outline and self._is_at_the_edge(line, _NEAR_EDGE):
            is_clear = certainty >= _SURE_AT_EDGE and has_size and self._is_on_clean_paper(line)
            return not is_clear or self._is_at_the_edge(line, _ON_EDGE)
        if self._was_detected and not line.outline:
            return certainty < _SURE_IF_UNDETECTED or not characters
        if certainty < _SURE_IF_UNDETECTED and _is_barcode(line):
            return True
        if self._is_a_sliver(line) or (is_short and self._is_a_smudge(line, words)):
            return True
        is_figure = any(_AMOUNT.search(word.text) for word in words)
        is_slight = characters < _LONG_LINE and not (
            line.outline or is_figure or self._has_a_word(words)
        )
        # A sign or a lone S, which has the shape of an s, makes a right reading unsure.
        is_letters = len(line.parts) > 1 and not any(c.isdecimal() for w in words for c in w.text)
        if is_slight and is_letters and certainty < _GUESS and not self.makes_sense(words):
            return True
        if is_slight and (self._is_in_texture(line) or self._is_a_stray_stroke(line, words)):
            return True
        if certainty >= (_SURE_IF_SHORT if is_short else SURE):
            return False
        if line.outline and characters > 1 and certainty >= _SURE_IF_DETECTED:
            return False
        is_text = characters and (has_size or self.is_unread(line, words))
        return not (is_text and self._is_on_clean_paper(line))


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
