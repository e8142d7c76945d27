"""Tells a page's running text from what interrupts it. Models often mislabel the latter."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import Block
from pagestream_server.document.stitch.furniture import is_speck


class Role(Enum):
    """Says whether a block is running text, an aside or part of a margin."""

    BODY = auto()
    # A footnote, figure or caption. A paragraph or a table can go on after it.
    ASIDE = auto()
    # A header, a footer or a speck. The same, and it says nothing of how full its page is.
    MARGIN = auto()


# A formula is a part of its sentence, so nothing is joined over it.
_ASIDES = FIGURES - {"formula"} | {"aside_text"}
_CAPTION = re.compile(
    r"(?:(?:fig(?:ure|\.)?|table|chart|exhibit|plate) ?[a-z]?[0-9][-.0-9]{0,8}?(?:[.:]| \|) "
    r"|[\u56fe\u8868] ?[0-9][-.0-9]{0,8}\s)",
    re.IGNORECASE,
)
_CREDIT = re.compile(r"(?:sources?|notes?|credit|photo|doi) ?:|https?://\S++\Z", re.IGNORECASE)
_TURN_OVER = re.compile(r"\(?continued (?:overleaf|on (?:the )?next page)\)?\.?", re.IGNORECASE)
_NOTE_MARK = re.compile(r"\$ ?\^\{?[0-9*]|[\u00b9\u00b2\u00b3\u2070-\u2079\u2020\u2021]")
_NOTE_NUMBER = re.compile(r"[0-9]{1,3}(?= ?[^\W\d])")


def is_caption(block: Block) -> bool:
    """Return whether a block is labelled a caption, or is text that begins like `Figure 2: `."""
    return block.label.endswith("_caption") or (
        block.label == "text" and bool(_CAPTION.match(block.text))
    )


def _is_note_before(block: Block, after: Block | None) -> bool:
    """Whether the next block is a footnote, and this one bears the number before it."""
    if not (after and after.label == "page_footnote"):
        return False
    this, following = _NOTE_NUMBER.match(block.text), _NOTE_NUMBER.match(after.text)
    return bool(this and following and int(this[0]) + 1 == int(following[0]))


def _is_aside(block: Block, before: Block | None, after: Block | None) -> bool:
    if block.label in _ASIDES or block.label.endswith(("_caption", "footnote")):
        return True
    if block.label != "text" or block.continues or block.continuation:
        return False
    after_figure = before and (before.rows or before.label in FIGURES or is_caption(before))
    return bool(
        is_caption(block)
        or (after_figure and _CREDIT.match(block.text))
        or (block.box.top > 0.5 and _NOTE_MARK.match(block.text))
        or _is_note_before(block, after)
    )


def _role(block: Block, before: Block | None, after: Block | None) -> Role:
    if block.label in MARGINS or _TURN_OVER.fullmatch(block.text) or is_speck(block):
        return Role.MARGIN
    return Role.ASIDE if _is_aside(block, before, after) else Role.BODY


class Flow:
    """Classifies the blocks of a document's pages in order, and tracks the footnotes' numbers."""

    def __init__(self) -> None:
        self._last_note: int | None = None

    def roles(self, blocks: Sequence[Block]) -> list[Role]:
        """Return the role of each block of the next page."""
        roles = list(map(_role, blocks, [None, *blocks], [*blocks[1:], None]))
        for index, block in enumerate(blocks):
            if self._is_next_note(block):
                roles[index] = Role.ASIDE
        return roles

    def _is_next_note(self, block: Block) -> bool:
        """Whether it was taken for text, but lies low and bears the next footnote's number."""
        if not (found := _NOTE_NUMBER.match(block.text)):
            return False
        is_unmarked = block.label == "text" and not (block.continues or block.continuation)
        is_next = is_unmarked and block.box.top > 0.5 and int(found[0]) - 1 == self._last_note
        if is_next or block.label == "page_footnote":
            self._last_note = int(found[0])
        return is_next
