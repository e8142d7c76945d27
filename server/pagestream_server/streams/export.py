"""Presents a stored session as the `Document` that the export writers read."""

from collections.abc import AsyncGenerator
from pathlib import Path

from pagestream.chunks import DEFAULT_MAX_CHARS, MIN_MAX_CHARS
from pagestream.v1 import service_pb2 as pb
from pagestream.v1.document_pb2 import Page, Split
from pagestream_page.results import Picture
from pagestream_server.errors import InvalidRequestError
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.documents import documents
from pagestream_server.streams.scans import Scans
from pagestream_server.streams.searchable_pdf import SearchablePdf
from pagestream_server.streams.snapshot import Snapshot


class Export:
    """Joins the pages, scans and options of one export. The caller closes its `scans`."""

    def __init__(
        self,
        session: SessionRecord,
        asked: pb.ExportRequest,
        snapshot: Snapshot,
        scans: Scans,
        pdf: SearchablePdf,
    ) -> None:
        self._snapshot, self._pdf = snapshot, pdf
        self._split = Split(**session.split)
        self.scans = scans
        self.session, self.model = asked.session_id, session.model
        self.figure_folder = asked.figure_folder or "figures"
        self.omit_margins = asked.omit_margins
        self.max_chars = asked.max_chars or DEFAULT_MAX_CHARS
        if self.max_chars < MIN_MAX_CHARS:
            raise InvalidRequestError(f"chunks cannot be so small; give at least {MIN_MAX_CHARS}")
        # Filled in by `find_starts`.
        self.starts: set[int] = set()

    async def find_starts(self) -> None:
        """Find the `starts` of a session that is split. With `follow`, it waits for the end."""
        if self._split.ByteSize() and self._snapshot.can_be_split:
            async for document in documents(self._snapshot, self._split):
                self.starts.add(document.first_page)

    @property
    def state(self) -> str:
        """The session's state, which is final once `pages` has been read through."""
        return self._snapshot.state

    def pages(self, words: bool = False) -> AsyncGenerator[Page, None]:
        """Yield the results in order. Raises if a correction makes untrue what was given."""
        return self._snapshot.pages(words)

    async def picture(self, page: Page, max_edge: int) -> Picture | None:
        """Draw a page's scan, or return None if it has none."""
        return await self.scans.picture(page, max_edge)

    def scratch(self) -> Path:
        """Return a folder that is deleted with the scans."""
        return self.scans.files.make_folder()

    async def bound(self, for_archive: bool) -> Path:
        """Write the searchable PDF, and return its path."""
        return await self._pdf.write(self.pages(words=True), for_archive)
