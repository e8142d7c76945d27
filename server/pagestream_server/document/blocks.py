"""Provides what the grammars share: the streaming parser, and functions that build blocks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from pagestream.labels import FIGURES
from pagestream.v1.document_pb2 import Block, Box
from pagestream_server.document.traced import Traced

_LONGEST_TAG = 256


class Parsed(NamedTuple):
    """Pairs a block with the places in the model's output that its text came from."""

    block: Block
    # For each character of the block's text, its offset in the page's raw text, or ADDED.
    places: list[int]


@dataclass
class Cell:
    """Collects the text and the spans of a table cell while it is parsed."""

    parts: list[Traced] = field(default_factory=list)
    row_span: int = 1
    column_span: int = 1


def box(numbers: Sequence[float], scale: int) -> Box | None:
    """Convert left, top, right and bottom from 0 to `scale` into a box. None if any is missing."""
    if len(numbers) < 4:
        return None
    x1, y1, x2, y2 = (round(min(max(number / scale, 0), 1), 4) for number in numbers[:4])
    return Box(left=min(x1, x2), top=min(y1, y2), right=max(x1, x2), bottom=max(y1, y2))


def with_text(block: Block, content: Traced) -> list[Parsed]:
    """Set a block's text, and return the block in a list.

    The list is empty if the block has no text and is no figure, nor the place of a table or a tick.
    """
    content = content.clean(keep_indent=block.label == "code")
    block.text = content.text
    is_mark = block.label in ("table", "checkbox_selected", "checkbox_unselected")
    placed = block.label in FIGURES or (is_mark and block.HasField("box"))
    return [Parsed(block, content.places)] if block.text or placed else []


def with_rows(block: Block, rows: list[list[Cell]]) -> list[Parsed]:
    """Fill a block with rows that make a whole table, wherever the model left off.

    It returns the block in a list. With no cells at all, it does as `with_text` does with no text.
    """
    filled = [index for index, cells in enumerate(rows) if cells]
    if not filled:
        return with_text(block, Traced())
    lines = []
    for index in range(filled[0], filled[-1] + 1):
        row = block.rows.add()
        texts = [Traced.join(cell.parts).one_line() for cell in rows[index]]
        for cell, text in zip(rows[index], texts, strict=True):
            height = min(cell.row_span, filled[-1] + 1 - index)
            row.cells.add(text=text.text, row_span=height, column_span=cell.column_span)
        lines.append(Traced.join(texts, "\t"))
    content = Traced.join(lines, "\n")
    block.text = content.text
    return [Parsed(block, content.places)]


class Parser(ABC):
    """Reads one page, in pieces that may be cut anywhere, and gives each block once it has ended.

    Nothing is an error: whatever is not markup is text.
    """

    # The grammar's tags. None may hold a second `<` or `>`, or be longer than _LONGEST_TAG.
    tags: ClassVar[re.Pattern[str]]

    def __init__(self) -> None:
        self._pending = ""
        self._offset = 0
        self._ended: list[Parsed] = []

    @abstractmethod
    def _tag(self, tag: Traced) -> None: ...

    @abstractmethod
    def _text(self, text: Traced) -> None: ...

    @abstractmethod
    def _end(self) -> None: ...

    @abstractmethod
    def _begins_tag(self, text: str) -> bool: ...

    def feed(self, text: str) -> list[Parsed]:
        """Parse the next piece of the page's text, and return the blocks that it ended."""
        text = self._pending + text
        whole = text.rfind("<", -_LONGEST_TAG)
        if whole < 0 or ">" in text[whole:]:
            whole = len(text)
        self._pending = text[whole:]
        self._scan(text[:whole])
        return self._take()

    def close(self, cut_off: bool = False) -> list[Parsed]:
        """End the page, and return its remaining blocks.

        With `cut_off`, the model was stopped, so half a tag at the end is not text.
        """
        if not (cut_off and self._begins_tag(self._pending)):
            self._scan(self._pending)
        self._end()
        return self._take()

    @classmethod
    def parse(cls, raw: str, cut_off: bool = False) -> list[Parsed]:
        """Parse a whole page at once. `cut_off` is as for `close`."""
        parser = cls()
        return parser.feed(raw) + parser.close(cut_off)

    def _scan(self, text: str) -> None:
        done = 0
        for tag in self.tags.finditer(text):
            if tag.start() > done:
                self._text(Traced.at(text[done : tag.start()], self._offset + done))
            self._tag(Traced.at(tag[0], self._offset + tag.start()))
            done = tag.end()
        if done < len(text):
            self._text(Traced.at(text[done:], self._offset + done))
        self._offset += len(text)

    def _take(self) -> list[Parsed]:
        ended, self._ended = self._ended, []
        return ended
