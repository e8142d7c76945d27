"""Opens sessions, feeds them, and gives their results."""

import shutil
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing
from typing import Annotated, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Query, Request, Response, UploadFile
from pydantic import Field

from pagestream import PagestreamError
from pagestream.formats import FORMATS, Format
from pagestream.ranges import LAST_PAGE, span
from pagestream.scanner.spool import spool_folder
from pagestream.support import filed
from pagestream.support.fencing import retry_if_fenced
from pagestream.support.temporary import temporary_session
from pagestream.web import answers, transfers
from pagestream.web.forms import FormRoute
from pagestream.web.gateway import BRIEFLY, Client, Session, gateway_of, while_connected
from pagestream.web.schemas import Degrees, Number, Place, Reading, Strict, UndoKey

T = TypeVar("T")

router = APIRouter(tags=["sessions"], route_class=FormRoute)
_EXPORT = transfers.documented(*(format.media_type for format in FORMATS.values()))
_IMAGE = transfers.documented("image/jpeg", "image/png")
# The documents are private, and one that is deleted should not stay in a browser for long.
_CACHED = {"Cache-Control": "private, max-age=86400, immutable"}

Limit = Annotated[int, Query(ge=1, le=1000)]
Password = Annotated[
    str, Header(alias="Pagestream-Password", description="Of a locked PDF, percent-encoded.")
]


class Read(Reading):
    """Says how to read a document, and what to write."""

    format: Format = "md"
    allow_loss: bool = False
    original_images: bool = False


class Open(Reading):
    """Describes a new session."""

    id: str | None = None
    labels: dict[str, str] | None = None
    linger: Annotated[float, Field(ge=0, le=1e9)] | None = None
    ttl: Annotated[float, Field(gt=0, le=1e9)] | None = None
    drop_inputs: bool | None = None


class Input(Strict):
    """Describes a file, and where it goes if not at the end."""

    name: str = ""
    key: str | None = None
    rotation: Degrees | None = None
    replace: Number | None = None
    after: Place | None = None
    undo_key: UndoKey | None = None


async def some(items: AsyncGenerator[T, None], offset: int, limit: int) -> list[T]:
    """Return up to `limit` items, after the first `offset`."""
    taken: list[T] = []
    async with aclosing(items):
        async for item in items:
            if (offset := offset - 1) < 0:
                taken.append(item)
            if len(taken) == limit:
                break
    return taken


async def _until_sent() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


@router.post("/read", response_class=Response, responses=_EXPORT)
async def read(
    request: Request,
    client: Client,
    file: list[UploadFile],
    how: Annotated[Read, Query()],
    until_sent: Annotated[AsyncExitStack, Depends(_until_sent)],
    password: Password = "",
) -> Response:
    """Read one or more files as one document, and answer with its export. Nothing is kept."""
    how.language = how.language or gateway_of(request).language
    pdf = how.model_dump(include={"allow_loss", "original_images"})
    opening = temporary_session(
        client, "read", ttl=BRIEFLY, **how.model_dump(exclude={"format", *pdf})
    )
    session = await until_sent.enter_async_context(opening)
    for each in file:
        parts = transfers.parts_of(each)
        await transfers.put(session, parts, name=each.filename, password=unquote(password))
    await session.finish()

    async def once_read() -> Response:
        # Events tell of the end sooner than the export's own polling would.
        async for _ in session.pages():
            pass
        return await transfers.export(session, how.format, **pdf)

    return await while_connected(request, once_read())


@router.post("/sessions")
async def open_session(
    request: Request, client: Client, how: Open | None = None
) -> answers.SessionInfo:
    """Open a session. With an `id`, it is safe to repeat."""
    how = how or Open()
    how.language = how.language or gateway_of(request).language
    return await (await client.open(how.id, **how.model_dump(exclude={"id"}))).status()


@router.get("/sessions")
async def list_sessions(client: Client, offset: Place = 0, limit: Limit = 50) -> answers.Sessions:
    """List sessions, newest first."""
    return answers.Sessions(sessions=await some(client.sessions(), offset, limit))


@router.get("/search")
async def search(client: Client, q: str, offset: Place = 0, limit: Limit = 50) -> answers.Hits:
    """Find the pages that have all of some words."""
    return answers.Hits(hits=await some(client.search(q), offset, limit))


@router.get("/sessions/{id}")
async def status(session: Session) -> answers.SessionInfo:
    """Give a session's state and counts."""
    return await session.status()


def forget(request: Request, session_id: str) -> None:
    """Delete what the user's own commands keep of a session that has been deleted."""
    if gateway_of(request).is_personal:
        filed.forget(session_id)
        shutil.rmtree(spool_folder(session_id), ignore_errors=True)


@router.delete("/sessions/{id}", status_code=204)
async def delete(request: Request, session: Session) -> None:
    """Delete a session, with its files, its results and any scanned sheets that were not sent."""
    await session.delete()
    forget(request, session.id)


@router.put("/sessions/{id}/inputs/{sequence}")
async def put_input(
    request: Request,
    session: Session,
    sequence: Number,
    how: Annotated[Input, Query()],
    password: Password = "",
) -> answers.Receipt:
    """Send the body as input number `sequence`, from 1. It is safe to repeat."""
    await session.status()
    options = how.model_dump()
    options.update(sequence=sequence or None, password=unquote(password))
    return await transfers.put(session, request.stream(), **options)


@router.post("/sessions/{id}/inputs")
async def add_input(
    request: Request, session: Session, how: Annotated[Input, Query()], password: Password = ""
) -> answers.Receipt:
    """Send the body as the next input. With a `key`, it is safe to repeat."""
    return await put_input(request, session, 0, how, password)


@router.post("/sessions/{id}/flush")
async def flush(session: Session) -> answers.Flushed:
    """Have every page so far read, without waiting for more."""
    return answers.Flushed(last_page=await retry_if_fenced(session.flush))


@router.post("/sessions/{id}/finish")
async def finish(session: Session, expected_pages: Place | None = None) -> answers.SessionInfo:
    """Say that no more inputs will come."""
    return await retry_if_fenced(lambda: session.finish(expected_pages))


@router.post("/sessions/{id}/cancel")
async def cancel(session: Session) -> answers.SessionInfo:
    """Stop reading. The results so far are kept."""
    return await session.cancel()


@router.get("/sessions/{id}/export", response_class=Response, responses=_EXPORT)
async def export(
    request: Request,
    session: Session,
    format: Format = "md",
    first: Number = 1,
    last: Number = LAST_PAGE,
    partial: bool = False,
    allow_loss: bool = False,
    original_images: bool = False,
) -> Response:
    """Stream the pages at these positions once they are read, or with `partial` those that are."""
    pages = None if (first, last) == (1, LAST_PAGE) else span(first, last)
    answer = transfers.export(
        session, format, pages, partial, allow_loss=allow_loss, original_images=original_images
    )
    return await while_connected(request, answer)


@router.get("/sessions/{id}/positions/{position}")
async def page(session: Session, position: Number) -> answers.Page:
    """Give the result of the page at this position in the document."""
    if found := await session.page(position):
        return found
    raise PagestreamError(f"no page at position {position} has been read; wait for it", "NOT_READ")


@router.get("/sessions/{id}/positions/{position}/matches")
async def matches(session: Session, position: Number, q: str) -> answers.Matches:
    """Find the words of a search of the library on the page at this position."""
    return answers.Matches(matches=await session.matches(position, q))


@router.get("/sessions/{id}/pages/{number}/image", response_class=Response, responses=_IMAGE)
async def image(
    session: Session,
    number: Number,
    edge: Annotated[int, Query(ge=16, le=2400)] = 1600,
    version: str = "",
) -> Response:
    """Draw the page with this number, at most `edge` pixels long, so that its boxes fit.

    A browser may keep the image if the URL has a `version`, which must change when the image does.
    """
    drawn = await session.image(number, edge)
    return Response(drawn.data, media_type=drawn.media_type, headers=_CACHED if version else None)


@router.get("/sessions/{id}/documents")
async def documents(session: Session) -> answers.Documents:
    """List the documents that the session is split into."""
    return answers.Documents(documents=[document async for document in session.documents()])
