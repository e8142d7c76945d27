"""Reads files side by side, each in a session that is deleted as soon as it has been fetched."""

import atexit
import logging
import threading
from collections import deque
from collections.abc import Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from pagestream.chunks import Passage
from pagestream.errors import InputError, SessionNotFoundError, UnavailableError
from pagestream.fields import DateOrder, DocumentFields, Field
from pagestream.loading.document import LoadedDocument
from pagestream.loading.finding import OnError, Paths, as_paths, find_files
from pagestream.loading.progress import Bar
from pagestream.options import Options, given_options
from pagestream.ranges import Pages
from pagestream.results import Page
from pagestream.sources import check_readable
from pagestream.support.connecting import connected
from pagestream.support.temporary import ORPHAN_SECONDS
from pagestream.sync import Client, Session

log = logging.getLogger("pagestream")

_DEFAULT_JOBS = 8
_REDRAW_SECONDS = 0.2
# The SDK's own thread has this name too.
_THREAD_NAME = "pagestream"


class LoadOptions(Options, total=False):
    """Holds a session's options, and those of `load` itself."""

    # An address or a client. By default PAGESTREAM_SERVER, or else a server of its own.
    server: str | Client | None
    # Of that server of its own: a Hugging Face name or a folder.
    model: str | None
    # How many files are read side by side.
    jobs: int | None
    # False hides the bar, which shows only on a terminal or in a notebook.
    progress: bool | None
    # Is given each file that cannot be read. By default, the error is logged as a warning.
    on_error: OnError | None
    # Opens locked PDFs.
    password: str | None
    # Which pages of each file to take.
    pages: Pages | None
    # For `fields`, as in `Session.fields`.
    schema: Mapping[str, Any] | str | None
    instructions: str | None
    date_order: DateOrder | None


def _some(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _find_fields(path: Path, options: dict[str, Any], schema: Any) -> dict[str, Field]:
    again: Any = options | {"schema": schema, "on_error": None, "progress": False}
    [document] = load(path, **again)
    return document.fields()


def _as_in_file(passage: Passage, numbers: Mapping[int, int]) -> Passage:
    spans = [span._replace(page=numbers[span.page]) for span in passage.spans]
    return replace(passage, spans=spans)


def _fields_as_in_file(found: DocumentFields, numbers: Mapping[int, int]) -> DocumentFields:
    fields = {}
    for name, field in found.fields.items():
        parts = {at: replace(v, page=numbers.get(v.page or 0)) for at, v in field.parts.items()}
        fields[name] = replace(field, page=numbers.get(field.page or 0), parts=parts)
    return replace(found, fields=fields)


def _page_as_in_file(page: Page) -> Page:
    number = page.input.index + 1
    if number == page.number:
        return page
    return replace(page, number=number, blocks=[replace(b, page=number) for b in page.blocks])


@dataclass
class _Reading:
    """Reads one file on a thread of the pool, while the caller's thread watches the counts."""

    path: Path
    session: Session
    options: dict[str, Any]
    pages_done: int = 0
    page_count: int = 0

    def run(self) -> LoadedDocument:
        session = self.session
        with session:
            receipt = session.push(self.path, **_some(self.options, "password", "pages"))
            self.page_count = len(receipt.pages)
            session.finish()
        pages = {}
        for page in session.pages():
            pages[page.number] = _page_as_in_file(page)
            self.pages_done = len(pages)
        numbers = {in_session: page.number for in_session, page in pages.items()}
        asked = _some(self.options, "schema", "instructions", "date_order")
        [found] = session.fields("file", **asked)
        return LoadedDocument(
            path=self.path,
            markdown=session.markdown(),
            pages=list(pages.values()),
            passages=[_as_in_file(passage, numbers) for passage in session.passages()],
            _found=_fields_as_in_file(found, numbers),
            _find=partial(_find_fields, self.path, self.options),
        )


class _Readings:
    """Keeps the readings that are under way, in order."""

    def __init__(self, client: Client, options: dict[str, Any], jobs: int) -> None:
        self._client, self._options = client, options
        self._pool = ThreadPoolExecutor(jobs, _THREAD_NAME)
        self.pending: deque[tuple[_Reading, Future[LoadedDocument]]] = deque()

    def start(self, path: Path) -> None:
        opening: Any = {"ttl": ORPHAN_SECONDS} | _some(self._options, *Options.__annotations__)
        reading = _Reading(path, self._client.open(**opening), self._options)
        self.pending.append((reading, self._pool.submit(reading.run)))

    def drop_first(self) -> None:
        """Delete the oldest one's session, which also ends its reading if that is under way."""
        reading, _ = self.pending[0]
        with suppress(SessionNotFoundError):
            reading.session.delete()
        self.pending.popleft()

    def close(self) -> None:
        # A server that cannot be reached deletes them itself, when their time is up.
        with suppress(UnavailableError):
            while self.pending:
                self.drop_first()
        self._pool.shutdown(wait=False)


def _close(stack: ExitStack) -> None:
    """The collector can end a generator on any thread, and one of ours must not wait for itself."""
    atexit.unregister(stack.close)
    if threading.current_thread().name.startswith(_THREAD_NAME):
        threading.Thread(target=stack.close).start()
    else:
        stack.close()


def _warn_of_flags(document: LoadedDocument) -> None:
    if flagged := document.flagged:
        first = flagged[0]
        others = f" ({len(flagged)} pages are flagged in all)" if flagged[1:] else ""
        place = f"{document.path}: page {first.number}"
        log.warning("%s is %s: %s%s", place, first.status, first.detail, others)


def _documents(
    files: list[Path], options: dict[str, Any], on_error: OnError
) -> Generator[LoadedDocument, None, None]:
    if not files:
        return
    jobs, waiting, stack = options.get("jobs", _DEFAULT_JOBS), iter(files), ExitStack()
    # A generator that is left unfinished would otherwise be closed after the SDK's thread is gone.
    atexit.register(stack.close)
    try:
        client = stack.enter_context(connected(**_some(options, "server", "engine", "model")))
        bar = Bar(len(files), options.get("progress", True))
        readings = _Readings(client, options, jobs)
        stack.callback(readings.close)
        for done in range(len(files)):
            for path in islice(waiting, jobs - len(readings.pending)):
                readings.start(path)
            reading, future = readings.pending[0]
            with bar.waiting():
                while wait([future], _REDRAW_SECONDS).not_done:
                    bar.update(done, reading.pages_done, reading.page_count)
            bar.update(done + 1)
            readings.drop_first()
            if done + 1 == len(files):
                # Nothing lingers for a caller who takes the last document and never asks again.
                stack.close()
            try:
                document = future.result()
            except InputError as error:
                on_error(reading.path, error)
            else:
                _warn_of_flags(document)
                yield document
    finally:
        _close(stack)


def _log(path: Path, error: InputError) -> None:
    # The server's messages have only the file's name, which several folders may share.
    log.warning("%s", error if str(path) in str(error) else f"{path}: {error}")


def _raise(_: Path, error: InputError) -> None:
    raise error


def load(paths: Paths, **options: Unpack[LoadOptions]) -> Generator[LoadedDocument, None, None]:
    """Yield a document for each file, in order. A folder stands for the images and PDFs below it.

    A file that cannot be read is reported, and the rest go on. If it is the only path that was
    given, InputError is raised instead. No session or process is left behind.
    """
    given = given_options(options, LoadOptions, "load")
    if given.get("jobs", 1) < 1:
        raise ValueError(f"jobs is {given['jobs']}; give at least 1")
    named, on_error = as_paths(paths), given.get("on_error")
    is_alone = len(named) == 1 and not on_error
    if is_alone and not named[0].is_dir():
        check_readable(named[0])
        return _documents(named, given, _raise)
    files = find_files(named, on_error or _log)
    if is_alone and not files:
        raise InputError(f"{named[0]} has nothing to load; check the path", "UNREADABLE_FILE")
    return _documents(files, given, on_error or _log)
