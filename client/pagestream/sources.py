"""Prepares paths, bytes and open files for upload."""

import asyncio
import hashlib
import io
import os
import threading
import unicodedata
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from pagestream.errors import InputError

Source = str | os.PathLike[str] | bytes | BinaryIO
_MAX_NAME = 256
_MAX_STEM_BYTES = 200


@dataclass(frozen=True)
class OpenSource:
    """Holds a file to upload. It stays open until it is acknowledged, so that it can be resent."""

    file: BinaryIO
    name: str
    size: int
    sha256: bytes

    def read(self, offset: int, length: int) -> bytes:
        """Read `length` bytes at `offset`. Raises InputError if that fails or the file shrank."""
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


def as_text(path: str | os.PathLike[str]) -> str:
    """Return a path as valid Unicode, which one on disk need not be."""
    return os.fsencode(path).decode(errors="replace")


def display_name(path: str | os.PathLike[str]) -> str:
    """Return a file's name as valid Unicode, cut to the length that a server takes."""
    return as_text(Path(path).name)[:_MAX_NAME]


def output_stem(stem: str) -> str:
    """Make a stem fit for the name of an output: short enough for any suffix, and on one line.

    Each output's path is printed as one line.
    """
    plain = "".join("_" if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in stem)
    return os.fsencode(plain)[:_MAX_STEM_BYTES].decode(errors="ignore")


def check_readable(path: str | os.PathLike[str]) -> None:
    """Raise InputError early if a file is missing or cannot be opened.

    A pipe is left alone, because it can be opened only once.
    """
    try:
        if not Path(path).is_fifo():
            Path(path).open("rb").close()
    except OSError as error:
        raise _unreadable(os.fspath(path), error) from error


def _read_open_file(file: BinaryIO, name: str | None) -> OpenSource:
    """From its start, where a buffer that was just written to no longer stands."""
    if name is None:
        name = display_name(path) if isinstance(path := getattr(file, "name", 0), str) else ""
    if isinstance(file, io.TextIOBase):
        raise InputError(
            f'cannot read {name}: it is open as text; open it with "rb"', "UNREADABLE_FILE"
        )
    try:
        if file.seekable():
            file.seek(0)
        return open_source(file.read(), name)
    except OSError as error:
        raise _unreadable(name, error) from error


def open_source(source: Source | OpenSource, name: str | None) -> OpenSource:
    """Open a source for upload, with its size and SHA-256. Raises InputError if that fails."""
    file: BinaryIO
    if isinstance(source, OpenSource):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return OpenSource(
            io.BytesIO(source), name or "", len(source), hashlib.sha256(source).digest()
        )
    if not isinstance(source, str | os.PathLike):
        return _read_open_file(source, name)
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
    """Yield a single source, or each source of an iterable, without blocking the event loop."""
    # An open file can be iterated too, but gives lines.
    if isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(
        sources, "read"
    ):
        yield cast(Source, sources)
    elif isinstance(sources, AsyncIterable):
        async for source in sources:
            yield source
    else:
        iterator = iter(sources)
        while (found := await asyncio.wrap_future(_next_in_thread(iterator))) is not None:
            yield found
