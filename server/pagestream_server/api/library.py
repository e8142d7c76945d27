"""Carries out what clients ask of single documents and of the library."""

from dataclasses import dataclass

from pagestream import ranges
from pagestream.v1 import library_pb2 as pb
from pagestream_server.api import messages
from pagestream_server.api.service import SessionService
from pagestream_server.errors import DocumentChangedError, InvalidRequestError
from pagestream_server.library import deletion
from pagestream_server.library.listing import ListCursor, Lister, SearchCursor, holder, no_document
from pagestream_server.sessions import titles
from pagestream_server.sessions.order import PageOrder
from pagestream_server.sessions.tenant import Tenant
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.readers import Readers


@dataclass(frozen=True)
class LibraryService:
    """Lists, renames and deletes documents."""

    sessions: SessionService
    readers: Readers
    lister: Lister

    async def list(self, tenant: Tenant, asked: pb.ListLibraryRequest) -> pb.ListLibraryResponse:
        """List or search a tenant's documents, or list those of one session."""
        size, query = messages.page_size(asked.page_size), messages.query(asked.query).strip()
        if (query and asked.session_id) or (asked.page and not asked.session_id):
            raise InvalidRequestError("a page needs a session, and a search takes none")
        if query:
            found = messages.cursor(asked.page_token, SearchCursor.parse)
            return await self.lister.search(tenant.name, query, found, size)
        after = messages.cursor(asked.page_token, ListCursor.parse)
        if not asked.session_id:
            return await self.lister.of_tenant(tenant.name, after, size)
        session = await self.sessions.get(tenant, messages.session_id(asked.session_id))
        if asked.page:
            return await self.lister.of_page(session, asked.page)
        return await self.lister.of_session(session, after, size)

    async def rename(self, tenant: Tenant, session_id: str, page: int, title: str) -> SessionRecord:
        """Give a title to a session, or to the one of its documents that has this page."""

        def rename(tx: Transaction, session: SessionRecord) -> None:
            if not (page and session.is_split):
                titles.rename(session, title)
            elif (listed := holder(tx, session, page)) and listed.part:
                titles.rename_part(session, listed.pages, title.strip())
            else:
                raise no_document(session, page)

        if page and not await self.lister.catalog.update(
            await self.sessions.get(tenant, session_id)
        ):
            raise DocumentChangedError(f"session {session_id} is being changed; rename it again")
        session, _ = await self.sessions.change(tenant, session_id, rename)
        return session

    async def delete(self, tenant: Tenant, session_id: str, page: int, version: str) -> str:
        """Delete the document that has this page, and return its session's key."""
        session = await self.sessions.get(tenant, session_id)
        if not ranges.holds(PageOrder.of(session).deleted, page):
            planned = await deletion.plan(self.readers, session, page, version)
            if planned.takes_session:
                return await self.sessions.delete(tenant, session_id)
            session, _ = await self.sessions.change(tenant, session_id, planned.apply)
        await self.sessions.after_erasure(session)
        return session.key
