"""Decides when a block is the rest of a paragraph, and what stands between the two halves."""

import re
from dataclasses import dataclass
from functools import cached_property

from pagestream.v1.document_pb2 import Block
from pagestream_page import hyphens
from pagestream_page.scripts import UNSPACED

LABELS = frozenset({"text", "list", "ref_text"})
# Text that reaches this far down its page may have run out of room.
FOOT = 0.7

_HYPHENS = ("-", "\u2010", "\u00ad")
_UNSPACED = re.compile(f"[{UNSPACED}]")
# After its stop, a sentence may have quotes, brackets and the number of a note.
_STOP = re.compile(
    r"[.!?\u2026\u3002\uff01\uff1f\u061f\u0964][\"'\u2019\u201d\u00bb)\]\u300d\u300f\uff09* ]{0,4}"
    r"(?:(?<![0-9]\.)[0-9\u00b9\u00b2\u00b3\u2070-\u2079]{1,3}|\[[-0-9, ]{1,12}\]"
    r"|\$ ?\^[^$]{1,12}\$)?\Z"
)
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|cf|vs|viz|Mrs?|Ms|Dr|Prof|Figs?|Eqs?|pp)\.\Z")
_MAY_GO_ON = re.compile(r"(?:[:;\uff1a\uff1b]|\b(?:et al|etc|[A-Z]\.[A-Z])\.)\Z")
# No sentence, heading or signature ends in one of these.
_CANNOT_END = re.compile(
    r"(?:[,\uff0c\u3001]|\w[-\u2010\u00ad]|(?<!\S)"
    r"(?:an?|the|of|to|in|on|at|by|for|from|with|and|or|that|as|is|are|was|were))\Z"
)
_ENDS_IN_WORD = re.compile(r"(?<!\w)[^\W\d]++\Z")
_ITEM = re.compile(
    r"(?:[-*\u00b7\u2022\u25aa\u25e6]|\(?(?:[0-9]{1,3}|[a-zA-Z]|[ivx]{2,4})[.)]"
    r"|\[(?:[0-9]{1,4}|[x ])\])\s"
)
_FIRST_WORD = re.compile(r"[^\W_][\w-]{0,40}")
_LAST_WORD = re.compile(r"[\w-]++\Z")
_PROSE_WORDS = 10
_TAIL = 60


def _is_prose(text: str) -> bool:
    """Too long for a heading, a label or a signature."""
    start = text[:400]
    return len(start.split()) + len(_UNSPACED.findall(start)) / 2 >= _PROSE_WORDS


def _has_stopped(tail: str) -> bool:
    return bool(_STOP.search(tail)) and not _ABBREVIATION.search(tail)


def _starts_lower(text: str) -> bool:
    """But not as `iPhone`, `p53` or an address does."""
    word = text[:40].lstrip("\"'\u2018\u201c([ ").partition(" ")[0]
    return word[:1].islower() and not re.search(r"^[a-z]{1,2}[A-Z0-9]|://|@|^www\.", word)


def split_hyphen(text: str) -> tuple[str, str]:
    """Split off a last hyphen that may only mark the end of a line. Returns the text and that."""
    if text.endswith(_HYPHENS) and text[-2:-1].isalnum():
        return text[:-1], text[-1]
    return text, ""


@dataclass(frozen=True)
class Nearby:
    """Holds the text of a page and of the one before it, to look up how they spell a word."""

    before: str = ""
    here: str = ""

    @cached_property
    def words(self) -> set[str]:
        """The words of both pages, in lower case."""
        return hyphens.vocabulary(f"{self.before} {self.here}")


def joint(before: str, after: str, nearby: Nearby) -> str:
    """Return what stands between two halves, in place of any hyphen that the first ends in.

    How the `nearby` text spells a broken word decides whether its hyphen is its own.
    """
    stem, hyphen = split_hyphen(before[-_TAIL:])
    if not hyphen:
        tight = _UNSPACED.search(stem[-1:] + after[:1]) or stem.endswith("\u2014")
        return "" if tight else " "
    if hyphen == "\u00ad":
        return ""
    last, first = _LAST_WORD.search(stem), _FIRST_WORD.match(after)
    if not (last and first and stem[-1].isalpha() and after[0].isalpha()):
        return hyphen
    left, right = last[0].lower(), first[0].lower()
    if left + right in nearby.words:
        return ""
    if hyphens.is_own(left, right, nearby.words):
        return hyphen
    if right == "and":
        # As in `pre- and post-war`.
        return f"{hyphen} "
    # `Franco-Prussian` and `DNA-binding` keep theirs.
    return "" if stem[-1].isupper() == after[0].isupper() else hyphen


@dataclass(frozen=True)
class Paragraph:
    """Remembers enough of a paragraph's latest part to tell whether a block continues it."""

    label: str
    tail: str
    prose: bool
    marked: bool
    # Left, top, right and bottom.
    box: tuple[float, float, float, float] | None

    @classmethod
    def of(cls, block: Block, joined: bool = False) -> "Paragraph":
        """Summarise a block. `joined` says that it continues an earlier part, and so is prose."""
        box = block.box
        return cls(
            label=block.label,
            tail=block.text[-_TAIL:],
            prose=joined or _is_prose(block.text),
            marked=block.continues,
            box=(box.left, box.top, box.right, box.bottom) if block.HasField("box") else None,
        )

    @property
    def is_cut(self) -> bool:
        """Whether it ends as no sentence, heading or signature does."""
        return bool(self.marked or _CANNOT_END.search(self.tail))

    def at_foot(self, reach: float) -> bool:
        """Return whether it, or the asides down to `reach`, end low on the page. True if no box."""
        return self.box is None or max(self.box[3], reach) >= FOOT

    def may_go_on(self, reach: float) -> bool:
        """Return whether the way that it ends allows a later block to continue it.

        `reach` is how far down the page the footnotes and figures after it go.
        """
        if self.is_cut:
            return True
        if _has_stopped(self.tail):
            return self.prose and bool(_MAY_GO_ON.search(self.tail))
        return self.prose or self.at_foot(reach) or bool(_ENDS_IN_WORD.search(self.tail))

    def is_left_of(self, block: Block) -> bool:
        """Return whether the block begins the next column."""
        box = block.box
        return self.box is not None and box.left >= self.box[2] - 0.02 and box.top < self.box[1]

    def goes_on_in(
        self, block: Block, reach: float, on_later_page: bool, interrupted: bool
    ) -> bool:
        """Return whether the block is the rest of this paragraph.

        `interrupted` says that an aside stands between the two.
        """
        if block.label not in LABELS or block.rows:
            return False
        if block.continuation:
            return True
        if _ITEM.match(block.text) and not _CANNOT_END.search(self.tail):
            return False
        if block.label != "text" and (block.label != self.label or _ITEM.match(block.text)):
            return False
        lower = _starts_lower(block.text)
        sentence = _is_prose(block.text) or _has_stopped(block.text[-_TAIL:])
        if self.marked:
            return lower or (sentence and (on_later_page or self.is_left_of(block)))
        if not self.may_go_on(reach) or (_ITEM.match(block.text) and not lower):
            return False
        # Out of room, at the foot of a page or of a column.
        full = self.at_foot(reach) and (on_later_page or self.is_left_of(block))
        if lower:
            if self.prose:
                return on_later_page or interrupted or self.is_left_of(block)
            return full and (sentence or bool(_CANNOT_END.search(self.tail)))
        if _CANNOT_END.search(self.tail) or _ABBREVIATION.search(self.tail):
            return full and sentence and (self.prose or not self.tail.endswith(","))
        plain = self.label == block.label == "text" and not _MAY_GO_ON.search(self.tail)
        return full and sentence and self.prose and plain
