"""Defines the interface through which an export reads a document."""

import asyncio
from collections.abc import AsyncIterator, Container
from pathlib import Path
from typing import Protocol

from pagestream.v1.document_pb2 import Page
from pagestream_page.results import Picture

_PART_BYTES = 1 << 20


class Document(Protocol):
    """Gives an export the pages of a session, their pictures and the export's options."""

    session: str
    model: str
    # The folder that links to figures name.
    figure_folder: str
    # Whether the Markdown leaves out all that is labelled a header, a footer or a page number.
    omit_margins: bool
    # The size of chunks.
    max_chars: int

    @property
    def state(self) -> str:
        """The session's state, which is known once `pages` has been read through."""

    @property
    def starts(self) -> Container[int]:
        """The positions at which the session's split begins another document."""

    def pages(self, words: bool = False) -> AsyncIterator[Page]:
        """Yield the pages in document order, the same each time. With `words`, they have lines."""

    async def picture(self, page: Page, max_edge: int) -> Picture | None:
        """Draw the page as it was read, upright. None if it has no image that can be drawn."""

    def scratch(self) -> Path:
        """Return a private folder that is deleted after the export."""

    async def bound(self, for_archive: bool) -> Path:
        """Bind the pages, as they were sent, into a searchable PDF. Returns its path."""


async def file_parts(path: Path) -> AsyncIterator[bytes]:
    """Yield a file's bytes, for a format that can only be written whole."""
    with path.open("rb") as file:
        while part := await asyncio.to_thread(file.read, _PART_BYTES):
            yield part
