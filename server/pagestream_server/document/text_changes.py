"""Works out which words of a block a correction has changed, and where the others now stand."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Indel

from pagestream_page.scripts import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


class Span(NamedTuple):
    """Holds where a piece of a text starts and ends."""

    start: int
    end: int

    def meets(self, other: "Span") -> bool:
        """Return whether two spans share a character, or one is a point inside the other."""
        return self.start < other.end and other.start < self.end


class Change(NamedTuple):
    """Pairs some neighbouring words of the old text with those that replace them."""

    old: Span
    new: Span


def _span(words: list[re.Match[str]], first: int, stop: int, otherwise: int) -> Span:
    if first == stop:
        return Span(otherwise, otherwise)
    return Span(words[first].start(), words[stop - 1].end())


def _same_words(old: list[str], new: list[str], head: int, tail: int) -> list[tuple[int, int]]:
    """Pair the indexes of the words that stay, among them the first `head` and the last `tail`."""
    head = min(head, len(new))
    tail = min(tail, len(new) - head)
    # Without spaces a word can grow into its neighbour, which has then changed too.
    while old[:head] != new[:head]:
        head -= 1
    while old[len(old) - tail :] != new[len(new) - tail :]:
        tail -= 1
    pairs = [(index, index) for index in range(head)]
    steps = Indel.opcodes(old[head : len(old) - tail], new[head : len(new) - tail])
    for same in steps.as_matching_blocks():
        pairs += [(head + same.a + n, head + same.b + n) for n in range(same.size)]
    return pairs + [(len(old) - n, len(new) - n) for n in range(tail, 0, -1)]


@dataclass(frozen=True)
class TextChanges:
    """Holds the changes between a block's old and new text, in order."""

    changes: list[Change]
    # The new offset of each character of the words that stay.
    offsets: dict[int, int]

    @classmethod
    def between(cls, old: str, new: str, edited: Span) -> "TextChanges":
        """Compare two texts that differ only inside `edited`, which is a span of the old one."""
        before, after = list(_WORD.finditer(old)), list(_WORD.finditer(new))
        head = sum(word.end() <= edited.start for word in before)
        tail = sum(word.start() >= edited.end for word in before)
        pairs = _same_words([word[0] for word in before], [word[0] for word in after], head, tail)
        changes = []
        offsets: dict[int, int] = {}
        next_old = next_new = 0
        for at_old, at_new in [*pairs, (len(before), len(after))]:
            if (at_old, at_new) != (next_old, next_new):
                old_point = before[next_old - 1].end() if next_old else 0
                new_point = after[next_new - 1].end() if next_new else 0
                changes.append(
                    Change(
                        _span(before, next_old, at_old, max(old_point, edited.start)),
                        _span(after, next_new, at_new, new_point),
                    )
                )
            if at_old < len(before):
                offsets.update(
                    zip(range(*before[at_old].span()), range(*after[at_new].span()), strict=True)
                )
            next_old, next_new = at_old + 1, at_new + 1
        return cls(changes, offsets)

    def keeps(self, span: Span) -> bool:
        """Return whether a piece of the old text is untouched."""
        return span.start in self.offsets and not any(span.meets(one.old) for one in self.changes)
