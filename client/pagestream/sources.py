"""Files and bytes, ready to upload."""

import asyncio
import hashlib
import io
import os
import threading
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pagestream.errors import InputError

Source = str | os.PathLike[str] | bytes
_MAX_NAME = 256


@dataclass(frozen=True)
class OpenSource:
    """It stays open until it is acknowledged, so that it can be sent again."""

    file: BinaryIO
    name: str
    size: int
    sha256: bytes

    def read(self, offset: int, length: int) -> bytes:
        try:
            self.file.seek(offset)
            data = self.file.read(length)
        except OSError as error:
            raise _unreadable(self.name, error) from error
        if len(data) < length:
            raise InputError(
                f"cannot read {self.name}: it changed while it was being sent; "
                "send it again once nothing is writing to it",
                "DIGEST_MISMATCH",
            )
        return data


def _unreadable(name: str, error: OSError) -> InputError:
    cause = (error.strerror or str(error)).lower()
    return InputError(f"cannot read {name}: {cause}; check the path", "UNREADABLE_FILE")


def display_name(path: str | os.PathLike[str]) -> str:
    """A file's name as valid Unicode, which a name on disk need not be."""
    return os.fsencode(Path(path).name).decode(errors="replace")[:_MAX_NAME]


def check_readable(path: str | os.PathLike[str]) -> None:
    """Fail early for a file that is missing. A pipe is left alone, as it can be opened once."""
    try:
        if not Path(path).is_fifo():
            Path(path).open("rb").close()
    except OSError as error:
        raise _unreadable(os.fspath(path), error) from error


def open_source(source: Source, name: str | None) -> OpenSource:
    file: BinaryIO
    if isinstance(source, bytes):
        return OpenSource(
            io.BytesIO(source), name or "", len(source), hashlib.sha256(source).digest()
        )
    name = display_name(source) if name is None else name
    try:
        file = Path(source).open("rb")  # noqa: SIM115
        if not file.seekable():
            with file:
                return open_source(file.read(), name)
        digest = hashlib.file_digest(file, "sha256").digest()
        return OpenSource(file, name, file.tell(), digest)
    except OSError as error:
        raise _unreadable(os.fspath(source), error) from error


def _next_in_thread(sources: Iterator[Source]) -> Future[Source | None]:
    """A daemon thread, because an iterator that waits for a scanner must not hold up an exit."""
    future: Future[Source | None] = Future()
    future.set_running_or_notify_cancel()

    def advance() -> None:
        try:
            future.set_result(next(sources, None))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=advance, daemon=True).start()
    return future


async def each_source(
    sources: Source | Iterable[Source] | AsyncIterable[Source],
) -> AsyncIterator[Source]:
    if isinstance(sources, str | bytes | os.PathLike):
        yield sources
    elif isinstance(sources, AsyncIterable):
        async for source in sources:
            yield source
    else:
        iterator = iter(sources)
        while (found := await asyncio.wrap_future(_next_in_thread(iterator))) is not None:
            yield found
