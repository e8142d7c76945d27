"""Lists the documents of all sessions, and renames, downloads and deletes single ones."""

import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from pagestream import (
    AsyncClient,
    DocumentChangedError,
    LibraryEntry,
    SessionNotFoundError,
    names,
    waiting,
)
from pagestream.formats import FORMATS
from pagestream.results import THUMBNAIL_EDGE
from pagestream.web import answers, transfers
from pagestream.web.gateway import Client, Session, while_connected
from pagestream.web.problems import invalid
from pagestream.web.routes import sessions
from pagestream.web.schemas import DocumentName, Place, Strict, Writing
from pagestream.web.zipping import Member, zipped

router = APIRouter(tags=["library"])
_EXPORT = transfers.documented(*(format.media_type for format in FORMATS.values()))
_ZIP_TYPE = "application/zip"
_ZIP = transfers.documented(_ZIP_TYPE)
_MOST_DOCUMENTS = 10_000


class NewTitle(Strict):
    """Holds a title for people, or null for the name that a document has without one."""

    title: str | None


class Chosen(Writing):
    """Names the documents that a ZIP file is to have."""

    documents: Annotated[list[DocumentName], Field(min_length=1, max_length=_MOST_DOCUMENTS)]


def _row(entry: LibraryEntry) -> answers.LibraryRow:
    image = f"/v1/sessions/{quote(entry.session, safe='')}/pages/{entry.thumbnail_page}/image"
    url = f"{image}?edge={THUMBNAIL_EDGE}&version={entry.thumbnail_version}"
    return answers.LibraryRow(**vars(entry), thumbnail=url if entry.thumbnail_page else "")


async def _entries(client: AsyncClient, session_id: str, part: int = 0) -> list[LibraryEntry]:
    """List all of a session's documents as they are now, or the one with this page."""
    entries: list[LibraryEntry] = []
    cursor = ""
    while not entries or cursor:
        listed = await client.library(session=session_id, part=part, cursor=cursor)
        if not listed.is_current:
            raise DocumentChangedError(
                "the document is being changed; try again in a moment", "DOCUMENT_CHANGED"
            )
        entries, cursor = entries + listed.entries, listed.next
    return entries


async def _when_read(client: AsyncClient, name: DocumentName, how: Writing) -> list[LibraryEntry]:
    """List the documents that are meant, once their bounds and names are final."""
    if not how.partial:
        await waiting.until_read(client.session(name.session).status, None)
    return await _entries(client, name.session, name.part)


def _export(client: AsyncClient, entry: LibraryEntry, how: Writing) -> AsyncGenerator[bytes, None]:
    return client.session(entry.session).export(
        how.format,
        pages=entry.pages if entry.part else None,
        **how.model_dump(include={"partial", "allow_loss", "original_images"}),
    )


async def _members(
    client: AsyncClient, entries: Sequence[LibraryEntry], how: Writing
) -> AsyncIterator[Member]:
    stems = names.distinct(entry.file_stem for entry in entries)
    for stem, entry in zip(stems, entries, strict=True):
        yield stem + FORMATS[how.format].suffix, _export(client, entry, how)


async def _zip(client: AsyncClient, chosen: Sequence[DocumentName], how: Writing) -> Response:
    found = [await _when_read(client, name, how) for name in chosen]
    entries = list({(e.session, e.part): e for e in itertools.chain(*found)}.values())
    is_one_stack = len({entry.session for entry in entries}) == 1
    stem = names.file_stem(entries[0].stack) if is_one_stack else ""
    response = await transfers.download(zipped(_members(client, entries, how)), _ZIP_TYPE)
    return transfers.named(response, f"{stem or 'documents'}.zip")


@router.get("/documents")
async def list_documents(
    client: Client,
    q: str = "",
    session: str = "",
    cursor: str = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
) -> answers.Library:
    """List documents, newest first, or with `q` find them by their names and their pages."""
    listed = await client.library(q, session=session, cursor=cursor, limit=limit)
    rows = list(map(_row, listed.entries))
    return answers.Library(documents=rows, next=listed.next, is_current=listed.is_current)


@router.patch("/sessions/{id}/documents/{part}")
async def rename_document(
    client: Client, session: Session, part: Place, to: NewTitle
) -> answers.Row:
    """Give a title to the document that has the page numbered `part`, or with 0 to the session."""
    title = " ".join((to.title or "").split())
    if to.title is not None and not names.without_suffix(title).strip():
        raise invalid("a name cannot be blank; type one")
    await session.rename(title, part=part)
    return _row((await client.library(session=session.id, part=part, limit=1)).entries[0])


@router.delete("/sessions/{id}/documents/{part}", status_code=204)
async def delete_document(
    request: Request, session: Session, part: Place, version: str = ""
) -> None:
    """Delete the document that has the page numbered `part`, or with 0 the session, for good."""
    await (session.delete_document(part, version) if part else session.delete())
    try:
        await session.status()
    except SessionNotFoundError:
        sessions.forget(request, session.id)


@router.get("/sessions/{id}/documents/{part}/export", response_class=Response, responses=_EXPORT)
async def export_document(
    request: Request,
    client: Client,
    session: Session,
    part: Place,
    how: Annotated[Writing, Query()],
) -> Response:
    """Stream the document that has the page numbered `part`, or with 0 the session, once read."""

    async def answer() -> Response:
        if not part:
            return await transfers.export(session, **how.model_dump())
        [entry] = await _when_read(client, DocumentName(session=session.id, part=part), how)
        format = FORMATS[how.format]
        response = await transfers.download(_export(client, entry, how), format.media_type)
        response.headers[transfers.FLAGGED_HEADER] = str(entry.pages_flagged)
        return transfers.named(response, entry.file_stem + format.suffix)

    return await while_connected(request, answer())


@router.get("/sessions/{id}/zip", response_class=Response, responses=_ZIP)
async def zip_session(
    request: Request, client: Client, session: Session, how: Annotated[Writing, Query()]
) -> Response:
    """Stream one ZIP file of all the documents that a session is split into."""
    return await while_connected(request, _zip(client, [DocumentName(session=session.id)], how))


@router.post("/zip", response_class=Response, responses=_ZIP)
async def zip_chosen(request: Request, client: Client, chosen: Chosen) -> Response:
    """Stream one ZIP file of documents from any sessions."""
    return await while_connected(request, _zip(client, chosen.documents, chosen))
