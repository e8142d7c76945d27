"""Lists and searches a tenant's documents, from what the catalog has stored."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from pagestream import ranges
from pagestream.v1 import library_pb2 as pb
from pagestream_page import terms
from pagestream_server.errors import InvalidRequestError
from pagestream_server.library.catalog import Catalog
from pagestream_server.library.entries import Listed, entries
from pagestream_server.sessions import state
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Roster, Transaction
from pagestream_server.store.records import SessionRecord


class ListCursor(NamedTuple):
    """Names the last document that was listed."""

    created_at: float
    key: str
    number: int

    @classmethod
    def parse(cls, token: str) -> Self:
        """Read a page token. Raises ValueError if it is none."""
        created_at, key, number = token.split(" ")
        return cls(float(created_at), bytes.fromhex(key).hex(), _bounded(number))


class SearchCursor(NamedTuple):
    """Names the last row of the index that was found, among the names or the pages."""

    among: str
    row: int

    @classmethod
    def parse(cls, token: str) -> Self:
        """Read a page token. Raises ValueError if it is none."""
        among, row = token.split(" ")
        if among not in ("names", "pages"):
            raise ValueError(token)
        return cls(among, _bounded(row))


def _bounded(number: str) -> int:
    return min(max(int(number), 1), sys.maxsize)


def _token(cursor: ListCursor | SearchCursor) -> str:
    return " ".join(map(str, cursor))


def _is_current(session: SessionRecord) -> bool:
    return session.listing == "current" or not session.is_split


def _documents(tx: Transaction, session: SessionRecord, after: int, limit: int) -> list[Listed]:
    """List a session's documents behind the number `after`. Until it has parts, it is one."""
    parts = tx.parts.of(session.key, after, limit) if session.is_split else []
    if parts or after:
        return [Listed(session, part) for part in parts]
    return [Listed(session, None)]


def holder(tx: Transaction, session: SessionRecord, number: int) -> Listed | None:
    """Find the document that has the page with this number. A separator sheet is in none."""
    if not (position := ranges.position(PageOrder.of(session).pages, number)):
        return None
    if session.is_split:
        part = tx.parts.at(session.key, position)
        if part and ranges.holds(part.pages, number):
            return Listed(session, part)
        if _is_current(session) and tx.parts.counts([session.key]):
            return None
    return Listed(session, None)


def no_document(session: SessionRecord, number: int) -> InvalidRequestError:
    """Build the error for a page that is in none of a session's documents."""
    return InvalidRequestError(
        f"none of the documents of session {session.id} has page {number}; list them again"
    )


def _sessions(
    tx: Transaction, tenant: str, after: ListCursor | None, count: int
) -> list[SessionRecord]:
    """List the sessions that the next `count` documents are in, and maybe more."""
    older = tx.sessions(tenant, after and (after.created_at, after.key), count)
    last = after and tx.session(after.key)
    is_listed = last and last.tenant == tenant and last.state != "deleted"
    return [last, *older] if last and is_listed else list(older)


@dataclass(frozen=True)
class Lister:
    """Serves ListLibrary. `roster` gives this server's engines."""

    database: Database
    catalog: Catalog
    roster: Callable[[], Roster]

    @property
    def _engines(self) -> Roster | None:
        """The engines that can read a session, unless other servers may have others."""
        return None if self.database.is_shared else self.roster()

    async def _listing(
        self,
        load: Callable[[Transaction], Sequence[SessionRecord]],
        after: ListCursor | None,
        size: int,
    ) -> pb.ListLibraryResponse:
        engines = self._engines

        def read(tx: Transaction) -> pb.ListLibraryResponse:
            found: list[Listed] = []
            for session in load(tx):
                given = after.number if after and after.key == session.key else 0
                found += _documents(tx, session, given, size + 1 - len(found))
                if len(found) > size:
                    break
            response = pb.ListLibraryResponse(
                entries=entries(tx, found[:size], engines),
                is_current=all(_is_current(each.session) for each in found[:size]),
            )
            if len(found) > size:
                last = found[size - 1]
                cursor = ListCursor(last.session.created_at, last.session.key, last.number)
                response.next_page_token = _token(cursor)
            return response

        return await self.database.read(read)

    async def of_tenant(
        self, tenant: str, after: ListCursor | None, size: int
    ) -> pb.ListLibraryResponse:
        """List up to `size` of a tenant's documents, those of the newest session first."""

        def load(tx: Transaction) -> list[SessionRecord]:
            return _sessions(tx, tenant, after, size + 1)

        await self.catalog.update_soon(tenant, await self.database.read(load))
        return await self._listing(load, after, size)

    async def of_session(
        self, session: SessionRecord, after: ListCursor | None, size: int
    ) -> pb.ListLibraryResponse:
        """List up to `size` of a session's documents."""
        handle = Handle(session.key, session.id or "")
        is_current = bool(after) or await self.catalog.update(session)
        response = await self._listing(lambda tx: [handle.load(tx)], after, size)
        response.is_current = is_current
        return response

    async def of_page(self, session: SessionRecord, number: int) -> pb.ListLibraryResponse:
        """List the one document that has the page with this number."""
        is_current, engines = await self.catalog.update(session), self._engines

        def read(tx: Transaction) -> list[pb.LibraryEntry]:
            now = state.found(tx.session(session.key), session.id or "")
            if (listed := holder(tx, now, number)) is None:
                raise no_document(now, number)
            return entries(tx, [listed], engines)

        return pb.ListLibraryResponse(entries=await self.database.read(read), is_current=is_current)

    async def search(
        self, tenant: str, query: str, after: SearchCursor | None, size: int
    ) -> pb.ListLibraryResponse:
        """Find up to `size` entries: the documents with these words in a name, and then pages."""
        if not (wanted := terms.phrases(query)):
            return pb.ListLibraryResponse(is_current=True)
        is_current, engines = await self.catalog.catch_up_soon(tenant), self._engines

        def read(tx: Transaction) -> pb.ListLibraryResponse:
            found = _found(tx, tenant, wanted, after, size + 1)
            placed = [(each, listed) for each in found[:size] if (listed := each.document(tx))]
            described = entries(tx, [listed for _, listed in placed], engines)
            for entry, (each, listed) in zip(described, placed, strict=True):
                if each.cursor.among == "pages":
                    entry.hit.CopyFrom(_hit(tx, listed, each.page, wanted))
            token = _token(found[size - 1].cursor) if len(found) > size else ""
            return pb.ListLibraryResponse(
                entries=described, next_page_token=token, is_current=is_current
            )

        return await self.database.read(read)


class _Found(NamedTuple):
    """Holds a page that has the words, or the first page of a document whose name has them."""

    cursor: SearchCursor
    # It is 0 for the name of a whole session.
    page: int
    session: SessionRecord

    def document(self, tx: Transaction) -> Listed | None:
        return holder(tx, self.session, self.page) if self.page else Listed(self.session, None)


def _found(
    tx: Transaction, tenant: str, wanted: Sequence[str], after: SearchCursor | None, limit: int
) -> list[_Found]:
    among, before = after or ("names", None)
    found = []
    if among == "names":
        rows = tx.index.find_names(tenant, wanted, before, limit)
        found += [_Found(SearchCursor("names", row), page, session) for row, page, session in rows]
        before = None
    if len(found) < limit:
        rows = tx.index.find(tenant, wanted, before, limit - len(found), whole=False)
        found += [_Found(SearchCursor("pages", row), page, session) for row, page, session in rows]
    return found


def _hit(tx: Transaction, listed: Listed, number: int, wanted: Sequence[str]) -> pb.EntryHit:
    page = tx.page(listed.session.key, number)
    return pb.EntryHit(
        page=number,
        position=ranges.position(PageOrder.of(listed.session).pages, number),
        page_in_document=ranges.position(listed.pages, number),
        snippet=terms.snippet(page, wanted, whole=False) if page else "",
    )
