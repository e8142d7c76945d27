"""Corrects the reading of a line by what its ink plainly shows."""

import dataclasses
import re
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Word
from pagestream_page.ocr import dirt, numbers, spacing, typography, word_boxes
from pagestream_page.ocr.bidi import in_reading_order
from pagestream_page.ocr.plan import Plan
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.ocr.text_lines import TextLine

# A raised figure is a guess about the ink, which only a sure reading bears out.
_BORNE_OUT = 0.7
_BORNE_OUT_IF_HARD = 0.95
_RAISED_NUMBER = re.compile("-?[0-9]+")
# An ornament is longer than this many line heights, and is read less surely than this.
_SHORTEST_ORNAMENT = 2
_SURE_WORD = 0.9
# The noughts and crosses of a code or of a card's number repeat, as an ornament does.
_MASKED_NUMBER = re.compile("000|[Xx]{4}|[0-9]{4}")
# What is left of a ruling line sticks to a word as these. Only a listing has them there.
_WALLS = re.compile(r"^[_|]+(?=[^\s_|])|(?<=[^\s_|])[_|]+$")
_LONG_WORD = re.compile("[A-Za-z]{5,}")


class Finisher:
    """Finishes the lines of one page."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._lines, self._vocabulary = plan, plan.lines, plan.vocabulary
        self._amounts = numbers.Amounts(lambda: map(plan.read, plan.lines.all))

    def without_superscripts(self, line: TextLine) -> tuple[TextLine, Line]:
        """Return a line without its raised numbers, and those. In it they would pass for quotes."""
        raised, is_left = [], np.ones(len(line.components), bool)
        for run in typography.superscripts(line):
            words = self._plan.read(run)
            text = "".join(word.text for word in words)
            is_number = _RAISED_NUMBER.fullmatch(text) and len(text) == len(run.components)
            if is_number and confidence(words) >= _BORNE_OUT:
                raised.append(Word(text, run.box, confidence(words)))
                is_left &= ~np.isin(line.components, run.components)
        if not raised:
            return line, []
        rest = dataclasses.replace(line.only(is_left), initial=line.initial)
        # In broken print, the top of a letter looks like a raised figure too.
        if (
            line.outline
            and min(map(confidence, (raised, self._plan.read(rest)))) < _BORNE_OUT_IF_HARD
        ):
            return line, []
        return rest, raised

    @cached_property
    def _is_latin(self) -> bool:
        return dirt.is_latin(word for line in self._lines.all for word in self._plan.read(line))

    def is_ornament(self, word: Word, line: TextLine) -> bool:
        """Return whether a word was made of a row of stars or the like."""
        if dirt.may_be_ornament(word):
            is_foreign = not self._vocabulary.can_spell(word.text)
            if is_foreign if self._plan.language else self._is_latin:
                return True
        is_plain = word.confidence >= _SURE_WORD or _MASKED_NUMBER.search(word.text)
        if is_plain or word.box.width < _SHORTEST_ORNAMENT * line.box.height:
            return False
        image = self._lines.image(line).between(word.box.left, word.box.right)
        # A heading may stand between two rows of stars with no space.
        has_text = any(map(self._vocabulary.knows, [word.text, *_LONG_WORD.findall(word.text)]))
        return not has_text and typography.repeats(image)

    def _fitted(self, words: Line, line: TextLine) -> Line:
        size, result = self._lines.ink.letter_height, []
        for word, parts in word_boxes.fitted(words, line):
            text = typography.as_one_letter(typography.in_its_case(word.text, parts), parts, size)
            text = numbers.with_sign(typography.with_capital_i(text, parts, line), parts)
            if len(words) == 1:
                text = numbers.with_both_ones(typography.as_nought(text, parts, size), parts)
            result.append(replace(word, text=spacing.with_ells(text, self._vocabulary)))
        return result

    def finished(self, line: TextLine, words: Line, ornaments: Line, raised: Line) -> Line:
        """Return a line's words but its ornaments, in order, with true boxes and raised numbers."""
        fitted = zip(words, self._fitted(words, line), strict=True)
        words = [word for rough, word in fitted if rough not in ornaments]
        is_monospaced = typography.is_monospaced(line)
        # Faded type may have too little ink to show its pitch.
        if is_monospaced or line.outline:
            words = spacing.without_false_spaces(words, self._vocabulary, is_monospaced)
        if not is_monospaced:
            words = [replace(w, text=_WALLS.sub("", w.text)) for w in words]
        words = self._amounts.mended(words, line.parts)
        for number in raised:
            words = typography.with_superscript(words, number)
        if is_monospaced:
            words = [replace(word, monospaced=True) for word in words]
        return in_reading_order(words)
