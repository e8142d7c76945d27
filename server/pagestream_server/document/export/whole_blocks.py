"""Gathers the stitcher's pieces into whole blocks, for formats that cannot be added to later."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.export.source import Document
from pagestream_server.document.status import is_flagged
from pagestream_server.document.stitch.levels import Levels
from pagestream_server.document.stitch.stitcher import End, Missing, More, Piece, Start, Stitcher

# Keeps a page's figures somewhere, and says where, by their index among its blocks.
KeepFigures = Callable[[pb.Page], Awaitable[Mapping[int, str]]]


class PageFacts(NamedTuple):
    """Holds what must be known of a page after it has been let go."""

    position: int
    is_flagged: bool
    # Which of a split session's documents it is in, from 0.
    document: int


@dataclass
class WholeBlock:
    """Holds a block with all its parts, or a note that a page is missing."""

    first: Start | Missing
    rest: list[More | End] = field(default_factory=list)
    # The page of `first`, and then that of each `More`.
    pages: list[PageFacts] = field(default_factory=list)

    @property
    def parts(self) -> list[pb.Block]:
        """The blocks that were joined, one for each of `pages`."""
        pieces = self.first, *self.rest
        return [piece.block for piece in pieces if isinstance(piece, Start | More)]

    @property
    def text(self) -> str:
        """The plain text of a block that is no table."""
        text = self.first.block.text if isinstance(self.first, Start) else ""
        has_ended = False
        for piece in self.rest:
            if isinstance(piece, End):
                text += piece.hyphen
            else:
                text += ("\n" if has_ended else piece.joint) + piece.block.text
            has_ended = isinstance(piece, End)
        return text


class _Gatherer:
    def __init__(self, document: Document) -> None:
        self._starts = document.starts
        self._levels = Levels(document.starts)
        self._stitcher = Stitcher(document.omit_margins, document.starts)
        self._by_number: dict[int, PageFacts] = {}
        self._by_position: dict[int, PageFacts] = {}
        self._document = 0
        self._open: list[WholeBlock] = []

    def add(self, page: pb.Page, links: Mapping[int, str]) -> list[WholeBlock]:
        if self._by_number and page.position in self._starts:
            self._document += 1
        facts = PageFacts(page.position, is_flagged(page), self._document)
        self._by_number[page.number] = self._by_position[page.position] = facts
        self._levels.settle(page)
        self._take(self._stitcher.add(page, links))
        # Even after its End, the last block can be lengthened.
        ended, self._open = self._open[:-1], self._open[-1:]
        return ended

    def close(self) -> list[WholeBlock]:
        self._take(self._stitcher.close())
        return self._open

    def _take(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            if isinstance(piece, Start | Missing):
                self._open.append(WholeBlock(piece))
            else:
                self._open[-1].rest.append(piece)
            if isinstance(piece, Missing):
                self._open[-1].pages.append(self._by_position[piece.position])
            elif not isinstance(piece, End):
                self._open[-1].pages.append(self._by_number[piece.block.page])


async def whole_blocks(
    document: Document, keep_figures: KeepFigures | None = None
) -> AsyncIterator[list[WholeBlock]]:
    """Yield the blocks that each page completes, in the order of the Markdown."""
    gatherer = _Gatherer(document)
    async for page in document.pages():
        links = await keep_figures(page) if keep_figures else {}
        yield await asyncio.to_thread(gatherer.add, page, links)
    yield await asyncio.to_thread(gatherer.close)
