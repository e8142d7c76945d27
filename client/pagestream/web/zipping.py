"""Writes a ZIP file as a stream, in constant memory."""

import asyncio
import io
import time
import zipfile
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from typing import Any

# A member's name, and its content in parts.
Member = tuple[str, AsyncGenerator[bytes, None]]


class _Outbox(io.RawIOBase):
    """Collects what is written until it is taken. It cannot seek, so `zipfile` never goes back."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def take(self) -> bytes:
        taken, self._parts = b"".join(self._parts), []
        return taken


async def zipped(members: AsyncIterable[Member]) -> AsyncGenerator[bytes, None]:
    """Yield a ZIP file of these members, in parts. If one fails, the file gets no end."""
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        async for name, parts in members:
            header = zipfile.ZipInfo(name, time.localtime()[:6])
            header.compress_type = zipfile.ZIP_DEFLATED
            # A member's size is not known ahead, and may be over 2 GiB.
            with archive.open(header, "w", force_zip64=True) as member:
                async with aclosing(parts):
                    async for part in parts:
                        await asyncio.to_thread(member.write, part)
                        yield outbox.take()
    yield outbox.take()
