"""Takes from a page all that a recogniser would mistake for letters, and keeps what it means."""

from collections.abc import Iterable
from typing import NamedTuple

from pagestream_page.geometry import Rect, Word
from pagestream_page.image import check_boxes, combs, dot_matrix, graphics, leaders, tints
from pagestream_page.image.check_boxes import CheckBox
from pagestream_page.image.ink import Ink
from pagestream_page.ocr import line_images
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.recognizer import Recognizer, confidence
from pagestream_page.ocr.vocabulary import Vocabulary


class CombWord(NamedTuple):
    """Holds characters that each had a cell of their own, set close together as a word."""

    box: Rect
    image: LineImage
    length: int

    def read(self, recognizers: Iterable[Recognizer], vocabulary: Vocabulary) -> Word:
        """Return the surest of the readings that have a character for each cell, or of all."""
        readings = (recognizer.read(self.image, vocabulary) for recognizer in recognizers)
        words = [Word("".join(w.text for w in one), self.box, confidence(one)) for one in readings]
        return max(words, key=lambda word: (len(word.text) == self.length, word.confidence))


class Cleaned(NamedTuple):
    """Holds a page that has only text and pictures left, and what was taken from it."""

    ink: Ink
    rules: list[Rect]
    check_boxes: list[CheckBox]
    comb_words: list[CombWord]
    # It has print from a dot-matrix printer.
    is_dotted: bool


def clean(ink: Ink) -> Cleaned:
    """Remove tints, the boxes of a form, ruling lines and leaders. A page of prose has none."""
    joined = dot_matrix.joined(ink)
    is_dotted = joined is not ink
    ink, edges = tints.flattened(joined)
    found = list(combs.find(ink))
    comb_words = [
        CombWord(Rect.around(word), line_images.from_characters(ink, word), len(word))
        for comb in found
        for word in comb.words
    ]
    ink, rules = graphics.without_ruling_lines(ink.without(comb.box for comb in found))
    boxes = check_boxes.find(ink)
    pieces = graphics.short_lines(ink, edges + rules)
    ink = ink.without([*pieces, *leaders.find(ink), *(one.box for one in boxes)])
    return Cleaned(ink, edges + rules + pieces, boxes, comb_words, is_dotted)
