"""Resumes and unpacks an export's stream of bytes. No I/O."""

import hashlib
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass

from pagestream import errors

_MARKDOWN = re.compile(r"document\.md\.\d+")
# These names become files, so nothing that could be a path is let through.
_FIGURE = re.compile(r"figures/(\w[\w.-]*)", re.ASCII)


def changed(session_id: str) -> errors.DocumentChangedError:
    """Build the error for a stream that does not repeat itself after a reconnection."""
    return errors.DocumentChangedError(
        f"session {session_id} changed while its export was interrupted; export it again",
        "DOCUMENT_CHANGED",
    )


class Resumable:
    """Passes on only the new bytes of an export, which starts again after a reconnection."""

    def __init__(self, session_id: str) -> None:
        self._id = session_id
        self._given, self._given_hash = 0, hashlib.sha256()
        self.restart()

    def restart(self) -> None:
        """Note that the stream starts again from its first byte."""
        self._position, self._hash = 0, hashlib.sha256()

    @property
    def has_caught_up(self) -> bool:
        """Whether this stream has repeated all the bytes that were passed on before."""
        return self._position >= self._given

    def take(self, data: bytes) -> bytes:
        """Return the new part of `data`. Raises DocumentChangedError if the repeat differs."""
        repeated = min(self._given - self._position, len(data))
        self._position += len(data)
        if repeated:
            self._hash.update(data[:repeated])
            if self._position >= self._given and self._hash.digest() != self._given_hash.digest():
                raise changed(self._id)
        new = data[repeated:]
        self._given += len(new)
        self._given_hash.update(new)
        return new

    def end(self) -> None:
        """Raise DocumentChangedError if the stream ended short of what was already passed on."""
        if self._position < self._given:
            raise changed(self._id)


@dataclass(frozen=True)
class Figure:
    """Holds an image that the Markdown links to. `name` is a plain file name."""

    name: str
    data: bytes


class Unpacker:
    """Unpacks MARKDOWN_TAR as it arrives. `tarfile` can only pull from a file, and would block."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def add(self, data: bytes) -> Iterator[bytes | Figure]:
        """Take more of the archive, and yield the Markdown parts and figures that it completes."""
        buffer, block = self._buffer, tarfile.BLOCKSIZE
        buffer += data
        while len(buffer) >= block:
            if not any(header := bytes(buffer[:block])):
                del buffer[:block]
                continue
            member = tarfile.TarInfo.frombuf(header, "utf-8", "replace")
            end = block + member.size
            if len(buffer) < end + -end % block:
                return
            body = bytes(buffer[block:end])
            del buffer[: end + -end % block]
            if figure := _FIGURE.fullmatch(member.name):
                yield Figure(figure[1], body)
            elif _MARKDOWN.fullmatch(member.name):
                yield body
