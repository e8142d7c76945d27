"""Recognises the text of a page, line by line."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Recognition, Rect, Word
from pagestream_page.image import graphics
from pagestream_page.image.ink import Ink, around
from pagestream_page.ocr import (
    cascade,
    cleaning,
    dashes,
    dirt,
    function_words,
    line_images,
    numbers,
    plan,
    sideways,
    spacing,
    typography,
)
from pagestream_page.ocr.bidi import in_reading_order
from pagestream_page.ocr.cascade import Doubt
from pagestream_page.ocr.cleaning import Cleaned, CombWord
from pagestream_page.ocr.numbers import Amounts
from pagestream_page.ocr.page_lines import PageLines
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.options import ReadOptions

# A word that is less sure than this is read again, and so is one that is unknown and not certain.
_UNSURE = 0.5
_UNSURE_IF_UNKNOWN = 0.95
# On a hard page, a whole line is read again for one word that is less sure than this.
_UNSURE_IF_HARD = 0.9
# On a hard page, the strong recogniser is this many times likelier to be right than it seems.
_TRUST_IF_HARD = 10
# In line heights: how much of a page the strong recogniser reads, in about four seconds.
_MOST_REREAD = 900
# Turned lines and raised figures are guesses about the ink, which only a sure reading bears out.
_BORNE_OUT = 0.7
_BORNE_OUT_IF_HARD = 0.95
# In line heights.
_SHORTEST_ORNAMENT = 2
_RAISED_NUMBER = re.compile("-?[0-9]+")


def _fitted(words: Line, line: TextLine, letter_height: float) -> Line:
    """Give each word the box of the components nearest to it, since a recogniser's is rough."""
    parts = line.parts[: len(line.components)]
    middles = (parts[:, 0] + parts[:, 2])[:, None] / 2
    left, _, right, _ = np.array([word.box for word in words]).T
    nearest = np.maximum(left - middles, middles - right).argmin(axis=1)
    result = []
    for index, word in enumerate(words):
        own = parts[nearest == index]
        box = (
            around(own) if len(own) else word.box._replace(top=line.box.top, bottom=line.box.bottom)
        )
        text = typography.as_one_letter(typography.in_its_case(word.text, own), own, letter_height)
        result.append(
            replace(
                word,
                box=box,
                text=numbers.with_sign(typography.with_capital_i(text, own, line), own),
            )
        )
    return result


class _Reader:
    """Carries a plan out."""

    def __init__(self, how: plan.Plan) -> None:
        self._plan, self._lines, self._vocabulary = how, how.lines, how.vocabulary
        self._judge = dirt.Judge(how.lines, self._first, how.vocabulary, bool(how.language))
        self._amounts = Amounts(lambda: map(self._first, how.lines.all))
        self.languages = {how.language: None} if how.language else {}

    def _first(self, line: TextLine) -> Line:
        return self._lines.read(line, self._plan.first, self._vocabulary)

    def _is_unsure(self, word: Word) -> bool:
        if word.confidence >= _UNSURE_IF_UNKNOWN:
            return False
        return word.confidence < _UNSURE or not self._vocabulary.knows(word.text)

    def _turned(self, line: TextLine) -> Line:
        """Read a line that runs up or down, as on the axis of a chart. It becomes one word."""
        lines, readings = self._lines, []
        for turns in 1, 3:
            image = line_images.from_components(lines.ink, line, lines.is_text, turns)
            words = self._plan.first.read(image, self._vocabulary)
            # Turned digits and bars make sure readings too.
            if any(len(set(word.text)) >= dirt.SHORT_LINE for word in words):
                readings.append(words)
        words = max(readings, key=confidence, default=[])
        text = " ".join(word.text for word in in_reading_order(words))
        return [Word(text, line.box, confidence(words))] if confidence(words) >= _BORNE_OUT else []

    def _superscripts(self, line: TextLine) -> tuple[TextLine, Line]:
        """Return a line without its raised numbers, and those. In it they would pass for quotes."""
        raised, is_left = [], np.ones(len(line.components), bool)
        for run in typography.superscripts(line):
            words = self._first(run)
            text = "".join(word.text for word in words)
            is_number = _RAISED_NUMBER.fullmatch(text) and len(text) == len(run.components)
            if is_number and confidence(words) >= _BORNE_OUT:
                raised.append(Word(text, run.box, confidence(words)))
                is_left &= ~np.isin(line.components, run.components)
        if not raised:
            return line, []
        rest = line.only(is_left)
        # In broken print, the top of a letter looks like a raised figure too.
        if line.outline and min(map(confidence, (raised, self._first(rest)))) < _BORNE_OUT_IF_HARD:
            return line, []
        return rest, raised

    def _in_any_language(self, line: TextLine) -> Line:
        words = self._first(line)
        for language, recognizer in self._plan.other_languages.items():
            if not words or any(map(self._is_unsure, words)):
                other = self._lines.read(line, recognizer, self._vocabulary)
                before, words = words, cascade.merged(words, other, self._vocabulary, dispute=False)
                if [word.text for word in before] != [word.text for word in words]:
                    self.languages[language] = None
        return words

    def _looked_at_again(self, line: TextLine) -> Line:
        words = self._in_any_language(line)
        for recognizer in self._plan.other_looks:
            if not self._judge.is_hopeless(line, words):
                unsure = cascade.doubts(self._lines.image(line), words, self._is_worth_a_look)
                words = cascade.reread(words, unsure, recognizer, self._vocabulary, dispute=False)
        return words

    def _is_worth_a_look(self, word: Word) -> bool:
        # No word list vouches for a figure.
        has_digit = any(map(str.isdecimal, word.text))
        return word.confidence < _UNSURE_IF_HARD if has_digit else self._is_unsure(word)

    def _doubts(self, line: TextLine, words: Line) -> list[Doubt]:
        image = self._lines.image(line)
        # The strong recogniser has no time for what the first took for dirt.
        if not line.outline and self._judge.is_dirt(line, words):
            return []
        if not self._plan.is_hard:
            return cascade.doubts(image, words, self._is_unsure)
        is_sure = words and min(word.confidence for word in words) >= _UNSURE_IF_HARD
        return [] if is_sure else [Doubt(slice(0, len(words)), image, confidence(words))]

    def _read(self, lines: list[TextLine]) -> Iterator[Line]:
        """Yield each line's words. The strong recogniser gets the worst doubts, up to its limit."""
        strong = self._plan.strong
        if strong is None:
            yield from map(self._looked_at_again, lines)
            return
        readings = {line: self._in_any_language(line) for line in lines}
        doubts = [(line, doubt) for line in lines for doubt in self._doubts(line, readings[line])]
        chosen, spent = defaultdict(list), 0.0
        for line, doubt in sorted(doubts, key=lambda item: item[1].confidence):
            if spent < _MOST_REREAD:
                chosen[line].append(doubt)
                spent += doubt.image.aspect
        trust = _TRUST_IF_HARD if self._plan.is_hard else 1
        for line in lines:
            yield cascade.reread(readings[line], chosen[line], strong, self._vocabulary, trust)

    @cached_property
    def _is_latin(self) -> bool:
        return dirt.is_latin(word for line in self._lines.all for word in self._first(line))

    def _is_ornament(self, word: Word, line: TextLine) -> bool:
        if dirt.may_be_ornament(word):
            is_foreign = not self._vocabulary.can_spell(word.text)
            if is_foreign if self._plan.language else self._is_latin:
                return True
        # A row of noughts or of crosses repeats too, but is read surely or as what it is.
        is_plain = word.confidence >= _UNSURE_IF_HARD or len(set(word.text)) == 1
        if is_plain or word.box.width < _SHORTEST_ORNAMENT * line.box.height:
            return False
        image = self._lines.image(line).between(word.box.left, word.box.right)
        return not self._vocabulary.knows(word.text) and typography.is_ornament(image)

    def _finished(self, line: TextLine, words: Line, raised: Line) -> Line:
        if not words or self._judge.is_dirt(line, words):
            return []
        words = _fitted(words, line, self._lines.ink.letter_height)
        words = self._amounts.mended(
            spacing.without_false_spaces(words, self._vocabulary), line.parts
        )
        for number in raised:
            words = typography.with_superscript(words, number)
        if typography.is_monospaced(line):
            words = [replace(word, monospaced=True) for word in words]
        return in_reading_order(words)

    def lines(self) -> Iterator[tuple[Rect, Line, bool]]:
        """Yield each line's box, its words, and whether it is text that was not read."""
        level, turned = self._lines.all, []
        is_turned = np.zeros(len(self._lines.ink.components.boxes), bool)
        for line in sideways.find(self._lines.ink, filter(self._judge.is_plainly_text, level)):
            # Otherwise it is a column of a table.
            if words := self._turned(line):
                turned.append(words)
                is_turned[line.components] = True
        level = [
            line for line in level if 2 * is_turned[line.components].sum() <= len(line.components)
        ]
        parted = [self._superscripts(line) for line in level]
        readings = self._read([line for line, _ in parted])
        for (line, raised), reading in zip(parted, readings, strict=True):
            words = [word for word in reading if not self._is_ornament(word, line)]
            has_ornament = len(words) < len(reading)
            words = self._finished(line, words, raised)
            yield line.box, words, not has_ornament and self._judge.is_unread(line, words)
        yield from ((words[0].box, words, False) for words in turned)

    def comb_word(self, comb: CombWord) -> Line:
        """Read the characters of a comb as one word, which is doubtful unless it has them all."""
        recognizers = self._plan.strong or self._plan.first, *self._plan.other_looks
        readings = [recognizer.read(comb.image, self._vocabulary) for recognizer in recognizers]
        words = [Word("".join(w.text for w in one), comb.box, confidence(one)) for one in readings]
        best = max(words, key=lambda word: (len(word.text) == comb.length, word.confidence))
        if len(best.text) != comb.length:
            best = replace(best, confidence=min(best.confidence, _UNSURE))
        return [best] if best.text else []


def _everything(
    reader: _Reader, cleaned: Cleaned, lines: PageLines
) -> Iterator[tuple[Rect, Line, bool]]:
    """Yield the text lines, each with the check box before it, and then what stands alone."""
    boxes, text = list(cleaned.check_boxes), []
    for box, words, is_unread in reader.lines():
        own = next((one for one in boxes if words and one.is_before(box)), None)
        if own:
            boxes.remove(own)
            words = [own.as_word(), *words]
        text += [word.box for word in words]
        yield box, words, is_unread
    for comb in cleaned.comb_words:
        words = reader.comb_word(comb)
        yield comb.box, words, not words or len(words[0].text) != comb.length
    for word in [*(one.as_word() for one in boxes), *dashes.find(lines, text)]:
        yield word.box, [word], False


def recognize(ink: Ink, options: ReadOptions, on_line: Callable[[str], object]) -> Recognition:
    """Return the words, ruling lines and pictures of an upright page. Raises ModelError.

    `on_line` gets each line's text as soon as it is final.
    """
    cleaned = cleaning.clean(ink)
    ink, rules = cleaned.ink, cleaned.rules
    reader = _Reader(how := plan.make(ink, rules, options))
    lines, unread, dismissed = [], [], []
    for box, words, is_unread in _everything(reader, cleaned, how.lines):
        # A sample's edges cut through lines.
        if options.extent == "sample" and (box.top < 2 or box.bottom > len(ink.grey) - 2):
            continue
        if words:
            lines.append(words)
            on_line(Recognition([words]).text)
        if is_unread:
            unread.append(box)
        elif not words:
            dismissed.append(box)
    sure = (word.box for line in lines if confidence(line) >= dirt.SURE for word in line)
    texts = [word.text for line in lines for word in line]
    languages = (
        [*reader.languages] or options.languages or function_words.likely_languages(texts)[:1]
    )
    is_guessed = how.language and not (options.languages or how.is_hard)
    return Recognition(
        lines,
        rules,
        graphics.pictures(ink, [*sure, *unread]),
        unread,
        dismissed,
        tuple(languages),
        function_words.missing_language(texts, options.models.tesseract) if is_guessed else "",
    )
