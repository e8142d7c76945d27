"""Keeps files as Mistral's API does. Each is a session, which is read as soon as it is sent."""

import uuid
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile

from pagestream import PagestreamError, SessionInfo, SessionNotFoundError
from pagestream.web import transfers
from pagestream.web.forms import FormRoute
from pagestream.web.gateway import Client, Session, gateway_of
from pagestream.web.mistral.files import DeletedFile, FileList, FileUrl, StoredFile
from pagestream.web.routes.sessions import Limit, some

router = APIRouter(prefix="/files", tags=["mistral"], route_class=FormRoute)
# The label that makes a session a file, and holds its size.
_BYTES = "file-bytes"


def _file(info: SessionInfo) -> StoredFile:
    return StoredFile(
        id=info.id,
        bytes=int(info.labels[_BYTES]),
        created_at=int(info.created.timestamp()),
        expires_at=int(info.expires.timestamp()) if info.expires else None,
        filename=info.inputs[0].name,
    )


def _is_file(info: SessionInfo) -> bool:
    return info.labels.get(_BYTES, "").isdecimal() and bool(info.inputs)


async def described(session: Session) -> StoredFile:
    """Describe the file that a session holds. Raises SessionNotFoundError if it is no file."""
    with suppress(SessionNotFoundError):
        if _is_file(info := await session.status()):
            return _file(info)
    raise SessionNotFoundError(f"there is no file {session.id}; send it again", "SESSION_NOT_FOUND")


File = Annotated[StoredFile, Depends(described)]


@router.post("")
async def upload(
    request: Request,
    client: Client,
    file: UploadFile,
    purpose: Annotated[Literal["ocr"], Form()] = "ocr",
    expiry: Annotated[int | None, Form(ge=1, le=100_000, description="In hours.")] = None,
) -> StoredFile:
    """Keep a file until it is deleted or expires, and start to read it."""
    labels, ttl = {_BYTES: str(file.size)}, expiry and expiry * 3600
    async with await client.open(
        str(uuid.uuid4()),
        labels=labels,
        ttl=ttl,
        confidence=True,
        language=gateway_of(request).language,
    ) as session:
        try:
            await transfers.put(session, transfers.parts_of(file), name=file.filename)
            await session.finish()
        except BaseException:
            with suppress(PagestreamError):
                await session.delete()
            raise
        return await described(session)


@router.get("")
async def list_files(
    client: Client, page: Annotated[int, Query(ge=0)] = 0, page_size: Limit = 100, search: str = ""
) -> FileList:
    """List the files whose names have `search` in them, newest first."""
    files = (_file(info) async for info in client.sessions() if _is_file(info))
    found = (file async for file in files if search.casefold() in file.filename.casefold())
    return FileList(data=await some(found, page * page_size, page_size))


@router.get("/{id}")
async def retrieve(file: File) -> StoredFile:
    """Describe a file."""
    return file


@router.delete("/{id}")
async def delete(session: Session, file: File) -> DeletedFile:
    """Delete a file, and its text."""
    await session.delete()
    return DeletedFile(id=file.id)


@router.get(
    "/{id}/content", response_class=Response, responses=transfers.documented(transfers.ANY_FILE)
)
async def content(session: Session, file: File) -> Response:
    """Stream a file as it was sent."""
    return transfers.named(await transfers.download(session.input(1)), file.filename)


@router.get("/{id}/url")
async def url(request: Request, file: File) -> FileUrl:
    """Give a URL that /v1/ocr takes for the file. It is not signed, so it needs the token too."""
    return FileUrl(url=str(request.url_for("content", id=file.id)))
