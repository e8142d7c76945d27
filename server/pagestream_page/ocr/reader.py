"""Carries a plan out: has each line read, and what is in doubt read again."""

from collections import defaultdict
from collections.abc import Iterator

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.ocr import cascade, dirt, word_boxes
from pagestream_page.ocr.cascade import Doubt
from pagestream_page.ocr.plan import Plan
from pagestream_page.ocr.recognizer import confidence
from pagestream_page.ocr.text_lines import TextLine

# A word that is less sure than this is read again, and so is one that is unknown and not certain.
_UNSURE = 0.5
_UNSURE_IF_UNKNOWN = 0.95
# No word list vouches for a figure.
_UNSURE_IF_FIGURE = 0.9
# On a hard page, a whole line is read again for one word that is less sure than this.
_UNSURE_IF_HARD = 0.9
# On a hard page, the strong recogniser is this many times likelier to be right than it seems.
_TRUST_IF_HARD = 10
# In line heights: how much of a page each recogniser reads again. PP-OCR takes about 4 s for it.
_MOST_REREAD = 900


def _is_on(word: Rect, line: Rect) -> bool:
    x, y = word.centre
    return line.left < x < line.right and abs(y - line.centre[1]) < line.height / 3


class Reader:
    """Reads the lines of one page. `languages` has those that it has needed so far."""

    def __init__(self, plan: Plan, judge: dirt.Judge) -> None:
        self._plan, self._judge = plan, judge
        self._lines, self._vocabulary = plan.lines, plan.vocabulary
        self.languages = {plan.language: None} if plan.language else {}

    def _is_unsure(self, word: Word) -> bool:
        if word.confidence >= _UNSURE_IF_UNKNOWN:
            return False
        if word.confidence < _UNSURE_IF_FIGURE and any(map(str.isdecimal, word.text)):
            return True
        return word.confidence < _UNSURE or not self._vocabulary.knows(word.text)

    def _in_any_language(self, line: TextLine) -> Line:
        words = self._plan.read(line)
        for language, recognizer in self._plan.other_languages.items():
            if not words or any(map(self._is_unsure, words)):
                other = self._lines.read(line, recognizer, self._vocabulary)
                before, words = words, cascade.merged(words, other, self._vocabulary, dispute=False)
                if [word.text for word in before] != [word.text for word in words]:
                    self.languages[language] = None
        return words

    def _doubts(self, line: TextLine, words: Line) -> list[Doubt]:
        image = self._lines.image(line)
        if self._plan.is_hard:
            is_sure = words and min(word.confidence for word in words) >= _UNSURE_IF_HARD
        else:
            is_sure = words and not any(map(self._is_unsure, words))
        # There is no time for what the first reader took for dirt.
        if is_sure or (not line.outline and self._judge.is_dirt(line, words)):
            return []
        if self._plan.is_hard or not words:
            return [Doubt(slice(0, len(words)), image, confidence(words))]
        fitted = [word for word, _ in word_boxes.fitted(words, line)]
        return cascade.doubts(image, fitted, self._is_unsure)

    def _with_other_looks(self, lines: list[TextLine]) -> Iterator[Line]:
        spent, budget = 0.0, _MOST_REREAD * len(self._plan.other_looks)
        for line in lines:
            words = self._in_any_language(line)
            for recognizer in self._plan.other_looks:
                doubts = self._doubts(line, words) if spent < budget else []
                spent += sum(doubt.image.aspect for doubt in doubts)
                words = cascade.reread(words, doubts, recognizer, self._vocabulary, dispute=False)
            yield words

    def read(self, lines: list[TextLine]) -> Iterator[Line]:
        """Yield each line's words. The strong recogniser gets the worst doubts, up to its limit."""
        strong = self._plan.strong
        if strong is None:
            yield from self._with_other_looks(lines)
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
            words = cascade.reread(readings[line], chosen[line], strong, self._vocabulary, trust)
            witnesses = [w for w in self._plan.witnesses if _is_on(w.box, line.box)]
            yield cascade.overruled(words, witnesses, self._vocabulary) if witnesses else words
