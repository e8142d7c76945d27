"""Turns the files that land in a folder into documents, with none lost and none sent twice."""

import asyncio
import hashlib
import itertools
import logging
import os
from collections.abc import AsyncGenerator
from functools import partial
from pathlib import Path
from typing import Self, Unpack

import platformdirs

from pagestream import errors
from pagestream.aio import AsyncSession
from pagestream.folder.arrivals import Timing
from pagestream.folder.files import examine
from pagestream.folder.inbox import Inbox, NewFile, fingerprint
from pagestream.folder.journal import Entry, Journal
from pagestream.options import InputOptions
from pagestream.sources import display_name, output_stem
from pagestream.support.fencing import retry_if_fenced, skip_once

log = logging.getLogger("pagestream")


class Document:
    """Sends the files of one document in a watched folder.

    Open the session `session_id`, `feed` it, store its result, and only then call `done`.
    """

    def __init__(
        self, folder: Path, journal: Journal, inbox: Inbox, session_id: str, ended: bool
    ) -> None:
        self.session_id = session_id
        self._folder, self._journal, self._inbox, self._ended = folder, journal, inbox, ended

    @property
    def names(self) -> list[str]:
        """The names of its files so far."""
        return [entry.name for entry in self._journal.entries(self.session_id)]

    @property
    def failures(self) -> list[str]:
        """For each of its files that could not be sent, the cause."""
        return [entry.cause for entry in self._journal.entries(self.session_id) if entry.cause]

    async def feed(self, session: AsyncSession, **options: Unpack[InputOptions]) -> None:
        """Send files as they land, and finish the session when the document ends."""
        info = await session.status()
        entries = self._journal.entries(self.session_id)
        if info.state == "open":
            acknowledged = max((entry.sequence for entry in entries), default=0)
            if is_lost := info.next_sequence <= acknowledged:
                log.warning("the server no longer has session %s; sending it again", session.id)
                for entry in entries:
                    entry.sequence = entry.skip = 0
                    self._journal.save(entry)
            may_be_stored = not is_lost and info.next_sequence > acknowledged + 1
            for entry in entries:
                if not entry.sequence:
                    await self._resend(session, entry, options, may_be_stored)
            reach = max((entry.time for entry in entries), default=None)
            while reach is not None and not self._ended and (new := await self._inbox.next(reach)):
                reach = max(reach, new.sighting.time)
                await self._send(session, self.add(new), options)
        self._journal.end(self.session_id)
        self._ended = True
        await retry_if_fenced(session.finish)

    def add(self, new: NewFile) -> Entry:
        """Record a new file as part of this document, without sending it."""
        return self._journal.add(self.session_id, new.sighting, new.digest, new.identity)

    async def _digest(self, entry: Entry) -> str | None:
        try:
            return (await asyncio.to_thread(fingerprint, self._folder / entry.name))[0]
        except OSError:
            return None

    async def _resend(
        self, session: AsyncSession, entry: Entry, options: InputOptions, may_be_stored: bool
    ) -> None:
        digest = await self._digest(entry)
        if entry.cause is not None or digest == entry.digest:
            await self._send(session, entry, options)
        elif may_be_stored:
            entry.sequence = (await session.status()).next_sequence - 1
            self._journal.save(entry)
        else:
            entry.cause = f"{display_name(entry.name)} was removed or replaced before it was sent"
            self._journal.allow_again(entry)
            await self._send(session, entry, options)

    async def _send(self, session: AsyncSession, entry: Entry, options: InputOptions) -> None:
        if entry.cause is None:
            keyed: InputOptions = {**options, "key": f"file-{entry.id}"}
            try:
                receipt = await retry_if_fenced(
                    partial(session.push, self._folder / entry.name, **keyed)
                )
            except errors.InputError as error:
                digest = await self._digest(entry)
                if digest not in (None, entry.digest):
                    # Its writer has gone on, so it will come again.
                    self._journal.withdraw(entry)
                    return
                if digest is None and entry.digest:
                    self._journal.allow_again(entry)
                entry.cause = error.cause
        if entry.cause is not None:

            def note(sequence: int) -> None:
                entry.skip = sequence
                self._journal.save(entry)

            name = display_name(entry.name)
            receipt = await skip_once(session, name, entry.cause, entry.skip, note)
        entry.sequence = receipt.sequence
        self._journal.save(entry)

    def output_path(self, folder: Path, suffix: str) -> Path:
        """Reserve a free path in `folder`, named after the first file. A restart keeps it."""
        taken = self._journal.outputs()
        if self.session_id not in taken:
            stem = output_stem(Path(self.names[0]).stem)
            for name in itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2))):
                if name not in taken.values() and not os.path.lexists(folder / f"{name}{suffix}"):
                    break
            self._journal.reserve(self.session_id, name)
            taken[self.session_id] = name
        return folder / f"{taken[self.session_id]}{suffix}"

    def done(self) -> None:
        """Mark the document as handled. Until then, it comes again after each restart."""
        self._journal.done(self.session_id)


class Watcher:
    """Watches a folder, and groups the files that land in it into documents.

    It never changes the folder. What it has sent is recorded in the file `state`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        timing: Timing | None = None,
        *,
        state: str | os.PathLike[str] | None = None,
    ) -> None:
        self.folder, self._timing = Path(folder).resolve(), timing or Timing()
        if not self.folder.is_dir():
            raise errors.PagestreamError(f"{os.fspath(folder)} is not a folder; check the path")
        name = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:24]
        default = platformdirs.user_state_path("pagestream") / "watches" / f"{name}.sqlite"
        self.journal = Journal(Path(state or default))
        # This time there may be a password, or a server that takes them. A half-written file would
        # only be waited for again.
        for entry in self.journal.failures():
            if examine(self.folder / entry.name):
                self.journal.withdraw(entry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.close()

    async def documents(self, *, once: bool = False) -> AsyncGenerator[Document, None]:
        """Yield the documents that were left unfinished, then each new one as it begins.

        Feed one before taking the next. With `once`, this ends as soon as no file is waiting.
        """
        inbox = Inbox(self.folder, self.journal, self._timing, once)
        make = partial(Document, self.folder, self.journal, inbox)
        for session_id, ended in self.journal.unfinished():
            if self.journal.entries(session_id):
                yield make(session_id, ended)
            else:
                self.journal.done(session_id)
        while new := await inbox.next(None):
            alone = new.sighting.is_document
            document = make(self.journal.begin(alone), alone)
            document.add(new)
            yield document
