"""Opens sessions for reading."""

import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass

from pagestream import ranges
from pagestream.formats import needs_scans
from pagestream.v1.document_pb2 import Document, Page, Split
from pagestream.v1.service_pb2 import ExportRequest, Hit
from pagestream.v1.session_pb2 import Delta, Event, Heartbeat
from pagestream_page import terms
from pagestream_server.fair_queue import Requester
from pagestream_server.sessions import state, titles
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.database import Database
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.documents import documents
from pagestream_server.streams.export import Export
from pagestream_server.streams.follow import follow
from pagestream_server.streams.notifier import Notifier
from pagestream_server.streams.scans import Scans
from pagestream_server.streams.searchable_pdf import SearchablePdf
from pagestream_server.streams.snapshot import Snapshot
from pagestream_server.streams.view import View
from pagestream_server.workers.jobs import Jobs


@dataclass(frozen=True)
class Readers:
    """Reads sessions: as events, as a list of pages, by search and for an export."""

    database: Database
    notifier: Notifier
    jobs: Jobs
    new_files: Callable[[], InputFiles]

    def follow(
        self, handle: Handle, after: int | None, deltas: bool
    ) -> AsyncGenerator[SessionRecord | Event | Delta | Heartbeat, None]:
        """Follow a session's events. See `streams.follow`."""
        return follow(self.database, self.notifier, handle, after, deltas)

    async def pages(
        self, session: SessionRecord, after: int, limit: int, words: bool
    ) -> list[Page]:
        """Load up to `limit` results, from the position after `after` on."""
        view = View.of(session)
        return await self.database.read(
            lambda tx: view.next_pages(tx, after, sys.maxsize, limit, words)
        )

    async def search(
        self, tenant: str, query: str, before: int | None, limit: int
    ) -> list[tuple[int, Hit]]:
        """Find up to `limit` of a tenant's pages, each with the cursor that leads past it."""
        if not (wanted := terms.phrases(query)):
            return []

        def hit(session: SessionRecord, page: Page) -> Hit:
            return Hit(
                session_id=session.id or "",
                page=page.number,
                position=ranges.position(PageOrder.of(session).pages, page.number),
                snippet=terms.snippet(page, wanted),
                title=session.title or page.input.name,
            )

        return await self.database.read(
            lambda tx: [
                (cursor, hit(session, page))
                for cursor, number, session in tx.index.find(tenant, wanted, before, limit)
                if (page := tx.page(session.key, number))
            ]
        )

    async def documents(
        self, session: SessionRecord, split: Split, follow: bool
    ) -> AsyncGenerator[Document, None]:
        """Yield the documents that `split` makes of a session, with `follow` until it is closed."""
        asked = ExportRequest(session_id=session.id or "", follow=follow)
        snapshot = Snapshot(self.database, self.notifier, session, asked)
        given = sorted(titles.by_position(session).items()) if split.ByteSize() else []
        async with aclosing(documents(snapshot, split)) as found:
            async for document in found:
                own = ranges.span(document.first_page, document.last_page)
                document.given_title = next((title for at, title in given if at in own), "")
                yield document

    def export(self, session: SessionRecord, asked: ExportRequest) -> Export:
        """Open the part of a document that an export asks for. The caller closes its `scans`."""
        snapshot = Snapshot(self.database, self.notifier, session, asked)
        if needs_scans(asked.format):
            state.check_inputs_kept(session)
        scans = Scans(self.database, self.notifier, self.jobs, self.new_files(), session)
        pdf = SearchablePdf(self.jobs, Requester(session.tenant), scans, asked)
        return Export(session, asked, snapshot, scans, pdf)
