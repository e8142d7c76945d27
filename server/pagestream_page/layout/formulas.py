"""Tells displayed formulas from prose, and decides whether a formula's text can be given."""

import re
from statistics import fmean

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Line, Word
from pagestream_page.layout.lines import group_rows, text_of

_MATHS = re.compile(r"[=<>\u2200-\u22ff]")
# A recogniser has little confidence in what it makes of a formula, and much in a plain equation.
_GARBLED_CONFIDENCE = 0.6
_PLAIN_CONFIDENCE = 0.85
# The layout model takes some small tables for formulas, but a formula has few whole words.
_WHOLE_WORD_LETTERS = 4
_MAX_FORMULA_WORDS = 2


def may_be_formula(row: Line) -> bool:
    """Return whether a row that is set off from the text looks like mathematics."""
    is_garbled = fmean(word.confidence for word in row) < _GARBLED_CONFIDENCE
    return is_garbled or bool(_MATHS.search(text_of(row)))


def _is_garbled(words: list[Word]) -> bool:
    """Return whether a formula is more than the one plain line that a recogniser can read."""
    confidences = [word.confidence for word in words if not word.is_exact]
    whole_words = sum(w.text.isalpha() and len(w.text) >= _WHOLE_WORD_LETTERS for w in words)
    if not confidences or whole_words > _MAX_FORMULA_WORDS:
        return False
    return min(confidences) < _PLAIN_CONFIDENCE or len(group_rows(words)) > 1


def block_of(words: list[Word]) -> Block:
    """Return the block for a region that was taken for a formula. A garbled one has no text."""
    if _is_garbled(words):
        return Block(label="formula")
    return Block(label="text", text="\n".join(map(text_of, group_rows(words))))
