"""Has a stronger recogniser read again what a cheaper one was unsure of, and merges the two."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace
from rapidfuzz.distance import Indel

from pagestream_page.geometry import Line, Word
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.recognizer import Recognizer, confidence
from pagestream_page.ocr.vocabulary import Vocabulary

# Two recognisers seldom make the same mistake, so a word that both read is at least this sure.
_AGREED = 0.95
# A word on which they disagree keeps this share of its confidence, and so is marked as doubtful.
_DISPUTED = 0.8
# Between two readings, one whose words are all known is taken as this many times likelier.
_KNOWN_ODDS = 4
# A reading that finds nothing where the other finds a word is taken as this sure.
_NOTHING = 0.3
# Once this share of a line is in doubt, the rest is worth reading with it, for the context.
_MOSTLY = 0.5
# Two readings of the same print have more than this share of their letters in common.
_ALIKE = 0.5
# Recognisers differ in the shapes of quotation marks and dashes, which is no disagreement.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Doubt(NamedTuple):
    """Names a run of a line's words that is to be read again."""

    words: slice
    image: LineImage
    # That of the least sure of them.
    confidence: float


def doubts(image: LineImage, words: Line, is_unsure: Callable[[Word], bool]) -> list[Doubt]:
    """Return the runs of unsure words, or all if that is most of them."""
    unsure = list(map(is_unsure, words))
    width = sum(word.box.width for word in compress(words, unsure))
    if not words or width > _MOSTLY * image.pixels.shape[1]:
        return [Doubt(slice(0, len(words)), image, confidence(words))]
    gaps = [(a.box.right + b.box.left) / 2 for a, b in pairwise(words)]
    edges = [image.left, *gaps, image.left + image.pixels.shape[1]]
    result = []
    for is_doubt, run in groupby(range(len(words)), unsure.__getitem__):
        start, *rest = run
        own = slice(start, start + len(rest) + 1)
        if is_doubt:
            least = min(word.confidence for word in words[own])
            result.append(Doubt(own, image.between(edges[own.start], edges[own.stop]), least))
    return result


def _side_by_side(first: Line, second: Line) -> Iterator[tuple[Line, Line]]:
    """Yield the two readings of each stretch of a line, cut where both of them have a gap."""
    tagged = [(word, side) for side, words in enumerate((first, second)) for word in words]
    pair: tuple[Line, Line] = [], []
    end = -math.inf
    for word, side in sorted(tagged, key=lambda item: item[0].box.left):
        # Boxes are rough, so only their middles are taken to overlap.
        slack = min(word.box.height / 5, word.box.width / 4)
        if any(pair) and word.box.left + slack > end:
            yield pair
            pair = [], []
        pair[side].append(word)
        end = max(end, word.box.right - slack)
    if any(pair):
        yield pair


def _plain(words: Line) -> str:
    return "".join(word.text for word in words).translate(_PLAIN).replace("''", '"')


def _with_confidence(words: Line, factor: float = 1, least: float = 0) -> Line:
    return [replace(word, confidence=max(factor * word.confidence, least)) for word in words]


def merged(
    first: Line, second: Line, vocabulary: Vocabulary, trust: float = 1, dispute: bool = True
) -> Line:
    """Take the likelier of two readings for each stretch. The second gets `trust` times the odds.

    With `dispute`, the readers are independent: they become sure of a word on which they agree,
    and doubtful of any other.
    """

    def likelihood(words: Sequence[Word]) -> float:
        if not words:
            return _NOTHING
        odds = min(vocabulary.odds(word.text, _KNOWN_ODDS) for word in words)
        return odds * min(word.confidence for word in words)

    result, least = [], _AGREED if dispute else 0
    for old, new in _side_by_side(first, second):
        best = new if trust * likelihood(new) > likelihood(old) else old
        if _plain(old) == _plain(new):
            result += _with_confidence(old if len(old) == len(new) else best, least=least)
        else:
            result += _with_confidence(best, _DISPUTED if dispute else 1)
    return result


def overruled(words: Line, witnesses: Line, vocabulary: Vocabulary) -> Line:
    """Put a weaker reader's sure words in place of those that make no sense or are guesses."""
    result = []
    for own, theirs in _side_by_side(words, witnesses):
        text, other = _plain(own), _plain(theirs)
        is_known = all(vocabulary.knows(word.text) for word in own)
        # The weaker reader may have seen only a part of the stretch, or the line next to it.
        is_same_print = (
            len(other) >= len(text) - 1 and Indel.normalized_similarity(text, other) > _ALIKE
        )
        if text == other and (is_known or len(own) <= len(theirs)):
            result += _with_confidence(own, least=_AGREED)
        elif is_same_print and (not is_known or confidence(own) < _NOTHING):
            result += _with_confidence(theirs, _DISPUTED)
        else:
            result += own
    return result


def reread(
    words: Line,
    unsure: Sequence[Doubt],
    recognizer: Recognizer,
    vocabulary: Vocabulary,
    trust: float = 1,
    dispute: bool = True,
) -> Line:
    """Return a line's words, after the recogniser has had its say on the `unsure` runs."""
    words = list(words)
    for doubt in sorted(unsure, key=lambda doubt: -doubt.words.start):
        second = recognizer.read(doubt.image, vocabulary)
        words[doubt.words] = merged(words[doubt.words], second, vocabulary, trust, dispute)
    return words
