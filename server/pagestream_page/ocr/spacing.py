"""Mends the narrow letters of a typewriter's type, which pass for a 1 or leave false spaces."""

import re
from itertools import pairwise

from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.ocr.vocabulary import Vocabulary, bare

# As a share of the letters' height. In such type a real space is wider.
_FALSE_GAP = 0.5
# A word is in no more pieces than this.
_MOST_PIECES = 4
# Unless the type is known to be such, a shorter word is too often listed by chance.
_SHORTEST_WORD = 6
_SHORTEST_IF_MONOSPACED = 4
_WITH_ONES = re.compile(r"\b[A-Z]?[a-z]+1[a-z1]*\b")


def with_ells(text: str, vocabulary: Vocabulary) -> str:
    """Read each 1 among small letters as the l that has its shape, if that makes a listed word."""

    def spelt(match: re.Match[str]) -> str:
        word = match[0].replace("1", "l")
        return word if len(word) >= _SHORTEST_IF_MONOSPACED and vocabulary.lists(word) else match[0]

    return _WITH_ONES.sub(spelt, text) if "1" in text else text


def _whole(pieces: Line, vocabulary: Vocabulary, is_monospaced: bool) -> Word | None:
    """Return the listed word that these pieces spell, or None."""
    text, box = "".join(word.text for word in pieces), Rect.around(word.box for word in pieces)
    text = with_ells(text, vocabulary) if is_monospaced else text
    shortest = _SHORTEST_IF_MONOSPACED if is_monospaced else _SHORTEST_WORD
    is_close = all(b.box.left - a.box.right < _FALSE_GAP * box.height for a, b in pairwise(pieces))
    if not (is_close and len(text) >= shortest and bare(text).isalpha() and vocabulary.lists(text)):
        return None
    return replace(pieces[0], text=text, box=box, confidence=min(w.confidence for w in pieces))


def without_false_spaces(words: Line, vocabulary: Vocabulary, is_monospaced: bool) -> Line:
    """Join the pieces of each word that the vocabulary knows better as a whole."""
    result: Line = []
    for word in words:
        result.append(word)
        for count in range(min(_MOST_PIECES, len(result)), 1, -1):
            pieces = result[-count:]
            if all(vocabulary.lists(piece.text) for piece in pieces):
                continue
            if whole := _whole(pieces, vocabulary, is_monospaced):
                result[-count:] = [whole]
                break
    return result
