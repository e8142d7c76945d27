"""Finds each line of a second reading in a model's text, whatever order the two have.

They are compared letter by letter, without case, accents, spaces or stops. So it does not matter
where either breaks a line or a word.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Word
from pagestream_page.scripts import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_MATHS = re.compile(r"\$\$.+?\$\$|\$(?![\d\s.,]+[ \t][a-zA-Z])[^$\n\t]{1,200}\$(?!\d)", re.DOTALL)
_COMMAND = re.compile(r"\\[a-zA-Z]+")
# A stop between two digits is a part of the number.
_POINT = re.compile(r"(?<=\d)[.,](?=\d)")
# A line of so many letters can be found by itself. A shorter one is placed by its neighbours.
_LONG = 12
# Out of 100. By chance, a short line finds a better likeness than a long one.
_ALIKE, _ALIKE_IF_SHORT, _SHORT = 62, 75, 30
# In letters: how far a likeness may reach past a line's length, and a neighbour may be away.
_SLACK, _NEAR = 4, 200
_TAKEN = "\0"


@cache
def _folded(character: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", character).casefold() if c.isalnum())


def fold(word: str) -> str:
    """Return the letters of a word that are compared."""
    return ".".join("".join(map(_folded, part)) for part in _POINT.split(word))


@dataclass(eq=False)
class Token:
    """Holds a word of either reading, and what became of its letters."""

    letters: str
    # How many of them stand opposite some letter of the other reading, and opposite the same one.
    placed: int = 0
    same: int = 0


@dataclass(eq=False, kw_only=True)
class Printed(Token):
    """Holds a word of the second reading."""

    word: Word
    line: int


@dataclass(eq=False, kw_only=True)
class Written(Token):
    """Holds a word of the model's, with the printed words that stand opposite it."""

    text: str
    block: int
    offset: int
    is_maths: bool
    opposite: list[Printed] = field(default_factory=list)

    @property
    def is_confirmed(self) -> bool:
        """Whether both readings have just these letters here."""
        return all(token.same == len(token.letters) for token in [self, *self.opposite])


def _written(blocks: Sequence[Block]) -> Iterator[Written]:
    for index, block in enumerate(blocks):
        maths = bytearray(len(block.text))
        for formula in _MATHS.finditer(block.text):
            maths[formula.start() : formula.end()] = b"\1" * len(formula[0])
        for word in _WORD.finditer(block.text):
            is_maths = block.label == "equation" or any(maths[word.start() : word.end()])
            letters = fold(_COMMAND.sub("", word[0]) if is_maths else word[0])
            yield Written(
                letters, text=word[0], block=index, offset=word.start(), is_maths=is_maths
            )


class Alignment:
    """Pairs the letters of a page's blocks with those of the second reading's lines."""

    def __init__(self, blocks: Sequence[Block], lines: Sequence[Sequence[Word]]) -> None:
        self.written = list(_written(blocks))
        self.lines = [
            [Printed(fold(word.text), word=word, line=at) for word in line]
            for at, line in enumerate(lines)
        ]
        self._owners = [word for word in self.written for _ in word.letters]
        # The model's letters, with those blanked out that a line has taken.
        self._free = "".join(word.letters for word in self.written)
        # Where each line that has been found ends among them.
        self._ends: dict[int, int] = {}
        texts = {at: "".join(w.letters for w in line) for at, line in enumerate(self.lines)}
        long = {at: text for at, text in texts.items() if len(text) >= _LONG}
        for at, text in long.items():
            self._place_exactly(self.lines[at], text)
        self._place_alike({at: text for at, text in long.items() if at not in self._ends})
        for at, text in texts.items():
            if text and at not in self._ends:
                self._place_exactly(self.lines[at], text)
        # A line can run across two columns, or two cells.
        for is_exact in True, False:
            for word in (word for line in self.lines for word in line):
                if word.letters and not word.placed:
                    self._place_word(word, is_exact)

    def _cursor(self, line: int) -> int:
        """Where the line is likely to begin."""
        return next((self._ends[at] for at in range(line, -1, -1) if at in self._ends), 0)

    def _is_edge(self, at: int) -> bool:
        """A word's, or that of the half of a broken word which another line has taken."""
        if not 0 < at < len(self._owners) or _TAKEN in self._free[at - 1 : at + 1]:
            return True
        return self._owners[at - 1] is not self._owners[at]

    def _pair(self, words: Sequence[Printed], start: int, end: int) -> None:
        printed = [word for word in words for _ in word.letters]
        text = "".join(word.letters for word in words)
        # Another line's letters may lie within the slack.
        runs = re.finditer(f"[^{_TAKEN}]+", self._free[start:end])
        if (run := max(runs, key=lambda run: len(run[0]), default=None)) is None:
            return
        start += run.start()
        steps = Levenshtein.opcodes(text, run[0]).as_list()
        steps = [step for step in steps if step[0] in ("equal", "replace")]
        for kind, first, last, other, _ in steps:
            for word, own in zip(printed[first:last], self._owners[start + other :], strict=False):
                for token in word, own:
                    token.placed += 1
                    token.same += kind == "equal"
                if word not in own.opposite:
                    own.opposite.append(word)
        if steps:
            start, end = start + steps[0][3], start + steps[-1][4]
            # Words that only the model has stay free, for a line that belongs between.
            free = (_TAKEN if self._owners[n].placed else self._free[n] for n in range(start, end))
            self._free = self._free[:start] + "".join(free) + self._free[end:]
            self._ends[words[0].line] = end

    def _place_exactly(self, words: Sequence[Printed], text: str) -> None:
        cursor, found, at = self._cursor(words[0].line), [], -1
        while (at := self._free.find(text, at + 1)) >= 0:
            if len(text) >= _LONG or (self._is_edge(at) and self._is_edge(at + len(text))):
                found.append(at)
                if at >= cursor:
                    break
        if found:
            start = min(found, key=lambda at: abs(at - cursor))
            self._pair(words, start, start + len(text))

    def _likeness(self, text: str) -> tuple[float, int, int]:
        least = _ALIKE if len(text) >= _SHORT else _ALIKE_IF_SHORT
        # Padded, since it would look for the model's text in a line that is longer.
        found = fuzz.partial_ratio_alignment(
            text, self._free + _TAKEN * len(text), score_cutoff=least
        )
        return (found.score, found.dest_start, found.dest_end) if found else (0, 0, 0)

    def _place_alike(self, texts: dict[int, str]) -> None:
        """The likeliest go first, so that a row which the model dropped cannot take its twin's."""
        scores = {at: self._likeness(text)[0] for at, text in texts.items()}
        for at in sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True):
            score, start, end = self._likeness(texts[at])
            if score:
                # To the edges of words, since the first or the last may be the one that differs.
                starts = (n for n in range(start, max(start - _SLACK, -1), -1) if self._is_edge(n))
                ends = (n for n in range(end, end + _SLACK) if self._is_edge(n))
                self._pair(self.lines[at], next(starts, start), next(ends, end))

    def _place_word(self, word: Printed, is_exact: bool) -> None:
        if is_exact:
            if len(word.letters) > 3:
                self._place_exactly([word], word.letters)
            return
        cursor = self._cursor(word.line)
        near = range(max(cursor - _NEAR, 0), min(cursor + _NEAR, len(self._owners)))
        starts = (at for at in near if self._is_edge(at) and not self._owners[at].placed)

        def rank(at: int) -> tuple[float, int]:
            letters = self._owners[at].letters
            # Such as one digit for another, in a cell of its own.
            is_next = at == cursor and len(letters) == len(word.letters)
            return max(fuzz.ratio(word.letters, letters), 50 * is_next), -abs(at - cursor)

        if (start := max(starts, key=rank, default=None)) is not None and rank(start)[0] >= 50:
            self._pair([word], start, start + len(self._owners[start].letters))
