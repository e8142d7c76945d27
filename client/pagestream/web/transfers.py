"""Passes uploads and downloads through, in constant memory."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing
from typing import Any, TypeVar, Unpack
from urllib.parse import quote

from fastapi import UploadFile
from fastapi.responses import Response, StreamingResponse

from pagestream import AsyncSession, Receipt, SessionInfo, names
from pagestream.formats import FORMATS, Format
from pagestream.options import FormatOptions, PutOptions
from pagestream.sources import OpenSource

Answer = TypeVar("Answer", bound=Response)

_PART = 1 << 20
ANY_FILE = "application/octet-stream"
FLAGGED_HEADER = "Pagestream-Flagged-Pages"


def documented(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """Return the `responses` of a route that answers with a file of one of these types."""
    file = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": dict.fromkeys(media_types, file)}}


async def parts_of(upload: UploadFile) -> AsyncIterator[bytes]:
    """Yield a form's file."""
    while part := await upload.read(_PART):
        yield part


async def put(
    session: AsyncSession, parts: AsyncIterable[bytes], **options: Unpack[PutOptions]
) -> Receipt:
    """Send a file to a session. It goes to disk first, since its digest must come before it."""
    name, digest = (options.get("name") or "")[:256], hashlib.sha256()
    # It has no name, so a kill leaves nothing behind.
    with tempfile.TemporaryFile() as spool:

        def keep(part: bytes) -> None:
            digest.update(part)
            spool.write(part)

        async for part in parts:
            await asyncio.to_thread(keep, part)
        spool.flush()
        return await session.put(OpenSource(spool, name, spool.tell(), digest.digest()), **options)


async def download(
    parts: AsyncGenerator[bytes, None], media_type: str = ANY_FILE
) -> StreamingResponse:
    """Answer with a file. Its first part is waited for, so that an early error has a status."""
    first = await anext(parts, b"")

    async def whole() -> AsyncIterator[bytes]:
        async with aclosing(parts):
            yield first
            async for part in parts:
                yield part

    return StreamingResponse(whole(), media_type=media_type)


def named(response: Answer, name: str) -> Answer:
    """Have a browser save the answer under this name."""
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return response


async def export(
    session: AsyncSession,
    format: Format,
    pages: range | None = None,
    partial: bool = False,
    **format_options: Unpack[FormatOptions],
) -> StreamingResponse:
    """Answer with a session's export, and with a header that counts its flagged pages."""
    parts = session.export(format, pages=pages, partial=partial, **format_options)
    response, info = await download(parts, FORMATS[format].media_type), await session.status()
    response.headers[FLAGGED_HEADER] = str(info.pages_flagged)
    return named(response, _stem(info) + FORMATS[format].suffix)


def _stem(info: SessionInfo) -> str:
    first_file = next((source.name for source in info.inputs if source.name), "")
    return names.file_stem(info.title or first_file) or info.id
