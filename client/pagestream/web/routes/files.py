"""Keeps files as Mistral's API does. Each is a session, which is read as soon as it is sent."""

import uuid
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile

from pagestream import PagestreamError, SessionInfo, SessionNotFoundError
from pagestream.web import transfers
from pagestream.web.gateway import Client, Session
from pagestream.web.routes.sessions import Limit, some

router = APIRouter(prefix="/files", tags=["mistral"])
# The label that makes a session a file, and holds its size.
_BYTES = "file-bytes"


def _file(info: SessionInfo) -> dict[str, Any]:
    return {
        "id": info.id,
        "object": "file",
        "bytes": int(info.labels[_BYTES]),
        "created_at": int(info.created.timestamp()),
        "expires_at": info.expires and int(info.expires.timestamp()),
        "filename": info.inputs[0].name,
        "purpose": "ocr",
        "sample_type": "ocr_input",
        "source": "upload",
        "deleted": False,
    }


def _is_file(info: SessionInfo) -> bool:
    return info.labels.get(_BYTES, "").isdecimal() and bool(info.inputs)


async def described(session: Session) -> dict[str, Any]:
    """Describe the file that a session holds. Raises SessionNotFoundError if it is no file."""
    with suppress(SessionNotFoundError):
        if _is_file(info := await session.status()):
            return _file(info)
    raise SessionNotFoundError(f"there is no file {session.id}; send it again", "SESSION_NOT_FOUND")


File = Annotated[dict[str, Any], Depends(described)]


@router.post("")
async def upload(
    client: Client,
    file: UploadFile,
    purpose: Annotated[Literal["ocr"], Form()] = "ocr",
    expiry: Annotated[int | None, Form(ge=1, le=100_000, description="In hours.")] = None,
) -> Any:
    """Keep a file until it is deleted or expires, and start to read it."""
    labels, ttl = {_BYTES: str(file.size)}, expiry and expiry * 3600
    async with await client.open(
        str(uuid.uuid4()), labels=labels, ttl=ttl, confidence=True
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
) -> Any:
    """List the files whose names have `search` in them, newest first."""
    files = (_file(info) async for info in client.sessions() if _is_file(info))
    found = (file async for file in files if search.casefold() in file["filename"].casefold())
    return {"object": "list", "data": await some(found, page * page_size, page_size)}


@router.get("/{id}")
async def retrieve(file: File) -> Any:
    """Describe a file."""
    return file


@router.delete("/{id}")
async def delete(session: Session, file: File) -> Any:
    """Delete a file, and its text."""
    await session.delete()
    return {"id": file["id"], "object": "file", "deleted": True}


@router.get("/{id}/content", response_class=Response)
async def content(session: Session, file: File) -> Response:
    """Stream a file as it was sent."""
    return transfers.named(await transfers.download(session.input(1)), file["filename"])


@router.get("/{id}/url")
async def url(request: Request, file: File) -> Any:
    """Give a URL that /v1/ocr takes for the file. It is not signed, so it needs the token too."""
    return {"url": str(request.url_for("content", id=file["id"]))}
