"""Takes from a page all that a recogniser would mistake for letters, and keeps what it means."""

from typing import NamedTuple

from pagestream_page.geometry import Rect
from pagestream_page.image import check_boxes, combs, dot_matrix, graphics, leaders, tints
from pagestream_page.image.check_boxes import CheckBox
from pagestream_page.image.ink import Ink
from pagestream_page.ocr import line_images
from pagestream_page.ocr.line_images import LineImage


class CombWord(NamedTuple):
    """Holds characters that each had a cell of their own, set close together as a word."""

    box: Rect
    image: LineImage
    length: int


class Cleaned(NamedTuple):
    """Holds a page that has only text and pictures left, and what was taken from it."""

    ink: Ink
    rules: list[Rect]
    check_boxes: list[CheckBox]
    comb_words: list[CombWord]


def clean(ink: Ink) -> Cleaned:
    """Remove tints, the boxes of a form, ruling lines and leaders. A page of prose has none."""
    ink, edges = tints.flattened(dot_matrix.joined(ink))
    found = list(combs.find(ink))
    comb_words = [
        CombWord(Rect.around(word), line_images.from_characters(ink, word), len(word))
        for comb in found
        for word in comb.words
    ]
    ink, rules = graphics.without_ruling_lines(ink.without(comb.box for comb in found))
    boxes = check_boxes.find(ink)
    ink = ink.without([*leaders.find(ink), *(one.box for one in boxes)])
    return Cleaned(ink, edges + rules, boxes, comb_words)
