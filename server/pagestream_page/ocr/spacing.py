"""Closes the spaces that a recogniser sees beside the narrow letters of a typewriter's type."""

from itertools import pairwise

from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.ocr.vocabulary import Vocabulary

# As a share of the letters' height. In such type a real space is wider.
_FALSE_GAP = 0.5
# A word is in no more pieces than this. A shorter one is too often listed by chance.
_MOST_PIECES = 3
_SHORTEST_WORD = 6


def _whole(pieces: Line, vocabulary: Vocabulary) -> Word | None:
    """Return the listed word that these pieces spell, if one of them is no word by itself."""
    text, box = "".join(word.text for word in pieces), Rect.around(word.box for word in pieces)
    if len(text) < _SHORTEST_WORD or not text.rstrip(".,:").isalpha():
        return None
    is_close = all(b.box.left - a.box.right < _FALSE_GAP * box.height for a, b in pairwise(pieces))
    if not (is_close and vocabulary.knows(text)):
        return None
    return replace(pieces[0], text=text, box=box, confidence=min(w.confidence for w in pieces))


def without_false_spaces(words: Line, vocabulary: Vocabulary) -> Line:
    """Join the pieces of each word that the vocabulary knows only as a whole."""
    result: Line = []
    for word in words:
        result.append(word)
        for count in range(min(_MOST_PIECES, len(result)), 1, -1):
            pieces = result[-count:]
            if all(vocabulary.knows(piece.text) for piece in pieces):
                continue
            if whole := _whole(pieces, vocabulary):
                result[-count:] = [whole]
                break
    return result
