"""Finds the numbers that a model changed and the words that it dropped, by sure print alone.

A dispute needs a word that the print has more often than the text, so no difference in the order
of reading can raise one. Its place is found by the words around it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, product
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.verify import numbers
from pagestream_server.document.verify.align import Alignment, Printed, Token, Written
from pagestream_server.document.verify.rows import rows_of, without_furniture

# Print is clear if the readers differ in at most this share of its other letters.
_CLEAR = 0.01
# On poor print, such as a receipt's, a recogniser is fairly sure of many of its mistakes.
_SURE_IF_POOR = 0.99
# A longer run is a missing line, which the verdict looks for.
_MOST_DROPPED_WORDS = 3
# Shorter words and numbers are as often specks, bullets or the marks of footnotes.
_SHORTEST_WORD = 2
_SHORTEST_NUMBER = 3
# So many words on each side tell one place from another.
_CONTEXT = 3
# A page with more to compare than this has so many differences that some of these will flag it.
_MOST_PAIRS = 20_000

_ROMAN_MARKER = re.compile(r"\(?[ivx]+[.)]", re.IGNORECASE)


class Dispute(NamedTuple):
    """Holds a word of the model's, and what the second reader is sure stands in its place."""

    word: Written
    second_reading: str
    confidence: float


def _letters_at(words: Sequence[Token], at: int) -> str:
    """Return a word's letters, or "" beyond either end."""
    return words[at].letters if 0 <= at < len(words) else ""


def _unmatched(words: Sequence[Token], others: Sequence[Token]) -> list[int]:
    """Return the places of the words that the other reading has less often in such surroundings."""

    def passages(reading: Sequence[Token]) -> list[tuple[str, ...]]:
        padded = [*[""] * _CONTEXT, *(word.letters for word in reading), *[""] * _CONTEXT]
        return [tuple(padded[at : at + 2 * _CONTEXT + 1]) for at in range(len(reading))]

    own = passages(words)
    extra = Counter(own) - Counter(passages(others))
    return [at for at, passage in enumerate(own) if passage in extra]


def _matters(word: Printed, counts_numbers: bool) -> bool:
    """Return whether a word says something, and is no mark that a model may leave out."""
    if word.letters.isalpha():
        return len(word.letters) >= _SHORTEST_WORD and not _ROMAN_MARKER.fullmatch(word.word.text)
    return counts_numbers and len("".join(numbers.values(word.word.text))) >= _SHORTEST_NUMBER


class _Readings:
    """Holds the model's words in their order, and the printed ones row by row."""

    def __init__(self, page: pb.Page, both: Alignment, sure: Iterable[Printed]) -> None:
        self._page = page
        self._written = [word for word in both.written if word.letters]
        lines = [found for line in both.lines if (found := [w for w in line if w.letters])]
        rows = rows_of(chain(*lines))
        self._printed = list(chain(*rows))
        self._body = set(chain(*without_furniture(rows, page.height)))
        self._line_starts = {line[0] for line in lines}
        self._line_ends = {line[-1] for line in lines}
        self._sure = set(sure)
        self._tolerated = _CLEAR * sum(len(word.letters) for word in self._body)
        # By word, since a cell that is misread may leave any of its twins without a partner.
        self._unlike = Counter[str]()
        for word in self._body:
            self._unlike[word.letters] += len(word.letters) - word.same
        self._all_unlike = self._unlike.total()

    def _is_clear_around(self, words: Sequence[Printed]) -> bool:
        """Return whether the readers agree on nearly all of the page, apart from these words."""
        own = sum(min(self._unlike[word.letters], len(word.letters)) for word in words)
        return self._all_unlike - own <= self._tolerated

    def _is_trusted(self, words: Sequence[Printed]) -> bool:
        """Return whether these words are sure enough to contradict the model."""
        is_certain = all(word.word.confidence >= _SURE_IF_POOR for word in words)
        return self._sure.issuperset(words) and (is_certain or self._is_clear_around(words))

    def _alike(self, written: range, printed: range) -> tuple[int, int]:
        """Count the words that are the same just before two runs, and just after them."""

        def count(own: int, other: int, step: int) -> int:
            for distance in range(_CONTEXT):
                letters = _letters_at(self._written, own + step * distance)
                if letters != _letters_at(self._printed, other + step * distance):
                    return distance
                if not letters:
                    return distance + 1
            return _CONTEXT

        return count(written.start - 1, printed.start - 1, -1), count(written.stop, printed.stop, 1)

    def _is_misread(self, own: int, other: int) -> bool:
        """Return whether the model's word at `own` is the number at `other`, and is wrong."""
        written, printed = self._written[own], self._printed[other]
        before, after = self._alike(range(own, own + 1), range(other, other + 1))
        wrote, read = numbers.digits(written.text), numbers.digits(printed.word.text)
        is_beside = before or after or written.opposite == [printed]
        # A number that the readers cut into words differently has other words on that side.
        is_like = len(wrote) == len(read) and Levenshtein.distance(wrote, read) <= 1
        # On poor print, a recogniser can lose a digit at either end, and be sure of the rest.
        is_whole = len(wrote) <= len(read) or self._is_clear_around([printed])
        is_in_place = before and after and is_whole
        is_same_print = is_in_place or (is_beside and is_like)
        return bool(is_same_print) and numbers.differ(written.text, printed.word.text)

    def changed_numbers(self) -> Iterator[Dispute]:
        """Yield each number of the model's that stands where another one is surely printed."""
        written = [numbers.values(word.text) for word in self._written]
        printed = [numbers.values(word.word.text) for word in self._printed]
        excess = Counter(chain(*written))
        excess.subtract(chain(*printed))
        extra = [
            at
            for at in _unmatched(self._written, self._printed)
            if any(excess[value] > 0 for value in written[at]) and not self._written[at].is_maths
        ]
        lacking = [
            at
            for at in _unmatched(self._printed, self._written)
            if any(excess[v] < 0 for v in printed[at]) and self._is_trusted([self._printed[at]])
        ]
        pairs = [
            (sum(self._alike(range(own, own + 1), range(other, other + 1))), own, other)
            for own, other in islice(product(extra, lacking), _MOST_PAIRS)
            if self._is_misread(own, other)
        ]
        # The pair with the likest surroundings goes first, and uses up its numbers.
        for _, own, other in sorted(pairs, reverse=True):
            is_extra = any(excess[value] > 0 for value in written[own])
            if is_extra and any(excess[value] < 0 for value in printed[other]):
                excess.subtract(written[own])
                excess.update(printed[other])
                found = self._printed[other].word
                yield Dispute(self._written[own], found.text, found.confidence)

    def _lacking_runs(self, excess: Counter[str]) -> Iterator[range]:
        """Yield each short run of sure words that the text has less often than the print."""
        # Without spaces, since the readers may join a word to the next or break it at a hyphen.
        text = "".join(word.letters for word in self._written)
        whole = "".join(word.letters for word in self._printed)

        def is_lacking(word: Printed) -> bool:
            letters = word.letters
            return excess[letters] < 0 and text.count(letters) < whole.count(letters)

        for start in range(len(self._printed)):
            for end, word in enumerate(self._printed[start : start + _MOST_DROPPED_WORDS], start):
                if not (word in self._body and is_lacking(word)):
                    break
                if self._is_trusted(self._printed[start : end + 1]):
                    yield range(start, end + 1)

    def _gaps(self) -> Iterator[int]:
        """Yield each place where the text has two printed words together, and the print has not."""
        written = ["", *(word.letters for word in self._written), ""]
        pairs = Counter(pairwise(written))
        pairs.subtract(pairwise(["", *(word.letters for word in self._printed), ""]))
        for at, pair in enumerate(pairwise(written)):
            is_maths = any(word.is_maths for word in self._written[max(at - 1, 0) : at + 1])
            if pairs[pair] > 0 and not is_maths:
                yield at

    def _fit(self, gap: int, run: range, starts: set[str], ends: set[str]) -> tuple[int, int]:
        """Return what `_alike` does if the run of printed words belongs in the gap, or else zeros.

        Where the run ends its line, the text may go on with any line, as in a cell or a column.
        """
        before, after = self._alike(range(gap, gap), run)
        is_first = self._printed[run[0]] in self._line_starts
        is_last = self._printed[run[-1]] in self._line_ends
        goes_on = is_last and not is_first and _letters_at(self._written, gap) in starts
        follows = is_first and not is_last and _letters_at(self._written, gap - 1) in ends
        fits = (before and after) or (before and goes_on) or (after and follows)
        return (before, after) if fits else (0, 0)

    def dropped_words(self) -> Iterator[Dispute]:
        """Yield each word of the model's beside which it has left out words that are sure."""
        excess = Counter(word.letters for word in self._written)
        excess.subtract(word.letters for word in self._printed)
        # A word that the text has too often may be its reading of the one that seems dropped.
        extra = (+excess).keys()
        starts = {"", *(word.letters for word in self._line_starts)} - extra
        ends = {"", *(word.letters for word in self._line_ends)} - extra
        gaps = list(self._gaps()) if self._written else []
        fits = [
            (fit, gap, run)
            for run, gap in islice(product(self._lacking_runs(excess), gaps), _MOST_PAIRS)
            if any(fit := self._fit(gap, run, starts, ends))
        ]
        for (before, _), gap, run in sorted(fits, key=lambda one: -sum(one[0])):
            lost = self._printed[run.start : run.stop]
            goes_after = gap == len(self._written) or (gap > 0 and before > 0)
            word = self._written[gap - 1 if goes_after else gap]
            # At either end of a line of prose, a number may count lines or the items of a list.
            is_inside = lost[0] not in self._line_starts and lost[-1] not in self._line_ends
            counts_numbers = is_inside or bool(self._page.blocks[word.block].rows)
            is_lacking = all(excess[one.letters] < 0 for one in lost)
            if is_lacking and any(_matters(one, counts_numbers) for one in lost):
                excess.update(one.letters for one in lost)
                texts = [one.word.text for one in lost]
                whole = [word.text, *texts] if goes_after else [*texts, word.text]
                yield Dispute(word, " ".join(whole), min(one.word.confidence for one in lost))


def find(page: pb.Page, both: Alignment, sure: Iterable[Printed]) -> list[Dispute]:
    """Return the disputes that the `sure` words of the second reading raise."""
    readings = _Readings(page, both, sure)
    return [*readings.changed_numbers(), *readings.dropped_words()]
