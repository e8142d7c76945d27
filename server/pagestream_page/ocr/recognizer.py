"""Turns the image of a line into words, with any network that ends in CTC."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.ocr import ctc
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.vocabulary import Vocabulary

# No other reading is sought for a word that is at least this sure.
_CERTAIN = 0.97
# With more rival labels than this for each step, a word is not text, and a search finds nothing.
_HOPELESS = 1.5
_NOT_READ = "\N{REPLACEMENT CHARACTER}"
# A reading that ends inside a character is taken only if there is no other.
_CUT_OFF_ODDS = 0.001
# A label's step lies within its letter, whose edge is about this share of the line's height away.
_HALF_A_LETTER = 0.12


def confidence(words: Line) -> float:
    """Return a line's mean confidence, in which a long word counts for more, or 0 with no words."""
    weights = [len(word.text) for word in words]
    return fmean([word.confidence for word in words], weights) if words else 0


class Recognizer(ABC):
    """Reads lines. `characters` maps the labels that stand for each character to its text."""

    # How many times likelier than the network thinks a word is, if the vocabulary knows it.
    known_odds: float

    def __init__(self, characters: Mapping[ctc.Labels, str], blank: int, space: int) -> None:
        self._characters, self._blank, self._space = characters, blank, space
        self._unfinished = {code[:end] for code in characters for end in range(1, len(code))}

    @abstractmethod
    def _run(self, image: LineImage) -> ctc.Probabilities:
        """Run the network. Its steps are spread evenly over the image's width."""

    def _padded(self, image: LineImage) -> LineImage:
        """Return the image with the margins that the network is used to."""
        return image

    def _parses(self, labels: ctc.Labels) -> dict[ctc.Labels, str]:
        """Map the labels that may be left over, as a character's start, to the text before them.

        One character's labels can begin another's, and then the longer is preferred.
        """
        parses: dict[ctc.Labels, str] = {(): ""}
        for label in labels:
            before, parses = parses, {}
            for pending, text in before.items():
                code = (*pending, label)
                if code in self._unfinished:
                    parses[code] = text
                if code in self._characters:
                    parses.setdefault((), text + self._characters[code])
        return parses

    def _spelling(
        self, span: ctc.Span, probabilities: ctc.Probabilities, vocabulary: Vocabulary
    ) -> tuple[str, float]:
        """Return the likeliest text of a word, given the vocabulary, and its confidence."""
        text = self._parses(span.labels).get((), "")
        is_plain = span.confidence >= _CERTAIN and vocabulary.can_spell(text)
        if text and (is_plain or vocabulary.knows(text)):
            return text, span.confidence
        steps = probabilities[span.steps]
        if ctc.rivals(steps) > _HOPELESS * len(steps):
            return text or _NOT_READ, span.confidence if text else 0
        may_begin = self._parses if self._unfinished else bool
        chances: dict[str, float] = defaultdict(float)
        for labels, chance in ctc.readings(steps, self._blank, may_begin).items():
            parses = self._parses(labels)
            if () not in parses:
                chance *= _CUT_OFF_ODDS
            reading = parses.get((), max(parses.values(), key=len))
            chances[" ".join(reading.split())] += chance
        text = max(chances, key=lambda text: chances[text] * vocabulary.odds(text, self.known_odds))
        return text, min(span.confidence, chances[text])

    def read(self, image: LineImage, vocabulary: Vocabulary) -> Line:
        """Return a line's words and their letters from left to right, whatever the script.

        Only the left and right edges of their boxes are known, and those roughly.
        """
        image = self._padded(image)
        probabilities = self._run(image)
        height, width = image.pixels.shape
        step, reach = width / len(probabilities), _HALF_A_LETTER * height
        words = []
        for span in ctc.best_path(probabilities, self._blank, self._space):
            text, certainty = self._spelling(span, probabilities, vocabulary)
            left, right = span.first * step - reach, (span.last + 1) * step + reach
            # The vocabulary may have found two words in it, which then share its box.
            for part in re.finditer(r"\S+", text):
                start, end = (left + (right - left) * at / len(text) for at in part.span())
                box = Rect(start, 0, end, height).moved(image.left, image.top)
                words.append(Word(part[0], box, min(certainty, 1)))
        return words


def centred(pixels: NDArray[Any]) -> NDArray[Any]:
    """Map black to -1 and white to 1, as the networks were trained."""
    return np.asarray(pixels * np.float32(2 / 255) - 1)
