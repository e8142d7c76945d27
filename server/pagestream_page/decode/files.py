"""Opens a file by what its bytes say it is, and keeps a long one open from page to page."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pagestream.file_types import SUPPORTED, sniff
from pagestream_page.decode.images import ImageFile
from pagestream_page.decode.source import Source
from pagestream_page.inputs import NO_MEMORY, InputFile, Limits, UnreadableError

_KEPT_OPEN = 8
# A split export borrows the same file for one document after another, each time through a new
# link. Opening a long file anew would cost more than writing the document.
_KEPT_UNLINKED_SECONDS = 2


class _Kept(NamedTuple):
    source: Source
    # The path that it was last asked for by, and when.
    link: Path
    used_at: float


# By the file's real path, its identity on disk and the limits. The one used last comes last.
_open: dict[tuple[InputFile, tuple[int, ...], Limits], _Kept] = {}
_in_use = threading.Lock()


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(1024)
    if (kind := sniff(head) or "") in SUPPORTED:
        return kind
    *kinds, last = SUPPORTED
    raise UnreadableError("UNSUPPORTED_FORMAT", f"it is not a {', '.join(kinds)} or {last} file")


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _source(file: InputFile, kind: str, limits: Limits) -> Source:
    if kind != "PDF":
        return ImageFile(file.path, kind, limits)
    # PyMuPDF takes a second to import, which a scanner's images need not wait for.
    from pagestream_page.decode.pdf.pages import PdfFile

    return PdfFile(file, limits)


@contextmanager
def _blaming(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except MemoryError:
        raise UnreadableError("INPUT_TOO_LARGE", NO_MEMORY) from None
    except Exception as error:
        # Decoders raise almost anything on damaged data, and may quote the server's path.
        cause = str(error).partition("\n")[0]
        cause = "it has no readable header" if str(path) in cause else cause
        raise UnreadableError("CORRUPT_INPUT", f"the {kind} is damaged ({cause})") from None


@contextmanager
def reading(file: InputFile, limits: Limits) -> Iterator[Source]:
    """Open a file for the block, or reuse it if it is still open.

    Whatever goes wrong inside the block is blamed on the file, and raised as UnreadableError.
    """
    link, file = file.path, InputFile(file.path.resolve(), file.password)
    kind = _kind(file.path)
    key = file, _identity(file.path), limits
    with _in_use, _blaming(file.path, kind):
        kept = _open.pop(key, None)
        source = kept.source if kept else _source(file, kind, limits)
        try:
            yield source
        except BaseException:
            source.close()
            raise
        if source.page_count == 1:
            source.close()
            return
        _open[key] = _Kept(source, link, time.monotonic())
        if len(_open) > _KEPT_OPEN:
            _open.pop(next(iter(_open))).source.close()


def close_deleted() -> None:
    """Close the open files that have been deleted, or that nobody has borrowed for a while.

    An open file outlives its name, and a deleted document must not.
    """
    # The caller also watches for the server's end, and so must not wait for a page that hangs.
    if not _in_use.acquire(timeout=1):
        return
    try:
        for key, kept in list(_open.items()):
            is_idle = time.monotonic() - kept.used_at > _KEPT_UNLINKED_SECONDS
            if not key[0].path.exists() or (is_idle and not kept.link.exists()):
                _open.pop(key).source.close()
    finally:
        _in_use.release()


def count_pages(file: InputFile, limits: Limits) -> int:
    """Check that a file can be read, and return how many pages it has."""
    with reading(file, limits) as source:
        source.check()
        return source.page_count
