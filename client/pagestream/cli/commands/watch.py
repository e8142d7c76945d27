"""Defines `pagestream watch`, which reads the files that land in a folder."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from pagestream import errors
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.cli import flags
from pagestream.cli.destination import Destination, check_fields
from pagestream.cli.each import OutputFolder
from pagestream.cli.filing import Filing
from pagestream.cli.inputs import unread_subfolders
from pagestream.cli.output import provenance
from pagestream.cli.output.files import OutputTakenError, free_path
from pagestream.cli.output.ledgers import KeptLedger
from pagestream.cli.output.screen import say
from pagestream.cli.running import FLAGGED, Run, command
from pagestream.folder.arrivals import Timing
from pagestream.folder.journal import Journal, Result
from pagestream.folder.watcher import Document, Watcher
from pagestream.formats import FORMATS
from pagestream.options import InputOptions

_DEFAULT = Timing()
_OUTAGE_PAUSE = 1.0
# Between looks for corrections: at least so many seconds, and so many times as long as a look.
_REVIEW_PAUSE, _REVIEW_SHARE = 1.0, 10
_OUTAGES = (errors.UnavailableError, errors.OverloadedError)
_NO_TEXT_MODEL = "TEXT_MODEL_FAILED"
# Someone has cancelled or deleted a session.
_GIVEN_UP = (errors.SessionClosedError, errors.SessionNotFoundError)


@dataclass
class _Reader:
    client: AsyncClient
    outputs: OutputFolder
    journal: Journal
    options: dict[str, Any]
    per_file: InputOptions
    to: Destination
    filing: Filing | None
    ledger: KeptLedger | None
    passed_over: set[Path] = field(default_factory=set)

    def _give_up(self, document: Document, error: errors.PagestreamError) -> None:
        self.outputs.fail(f"{document.names[0]} is given up", error)
        document.done()

    async def _open(self, session_id: str) -> AsyncSession:
        try:
            return await self.client.open(session_id, **self.options)
        except errors.ConflictError:
            # It was begun before a restart, with other flags.
            return self.client.session(session_id)
        except errors.SessionNotFoundError:
            # It has expired, and all its files will be sent again.
            await self.client.session(session_id).delete()
            return await self.client.open(session_id, **self.options)

    @asynccontextmanager
    async def _filing_meanwhile(self, session: AsyncSession) -> AsyncIterator[None]:
        """What goes wrong here does so again in `_write`, which reports it."""
        if not self.filing:
            yield
            return
        early = asyncio.create_task(self.filing.write_early(session, self.outputs.screen))
        try:
            yield
        finally:
            early.cancel()
            await asyncio.gather(early, return_exceptions=True)

    async def _feed(self, document: Document) -> AsyncSession | None:
        session = await self._open(document.session_id)
        try:
            await self.to.prepare(session)
            async with session, self._filing_meanwhile(session):
                await document.feed(session, **self.per_file)
        except _GIVEN_UP as error:
            self._give_up(document, error)
            return None
        return session

    async def _until_complete(self, session: AsyncSession) -> None:
        async for _ in session.events(after=(await session.status()).last_event_id, deltas=False):
            pass

    async def _write(self, session: AsyncSession, path: Path) -> None:
        """Not before the session is complete, so that any later event is a correction."""
        await self._until_complete(session)
        info = await session.status()
        if self.filing:
            is_whole = await self.filing.write(session, self.outputs.screen, follow=False)
            self.outputs.code = self.outputs.code or (0 if is_whole else FLAGGED)
        else:
            sources = [each.sha256 for each in info.inputs]
            while True:
                # The file there may have been edited, or be another document's by now.
                path = free_path(path, lambda path: provenance.may_replace(path, sources))
                with suppress(OutputTakenError):
                    await self.outputs.store(session, path, None)
                    break
        if self.ledger:
            await self.ledger.take(session)
        self.journal.note_result(Result(session.id, path, info.last_event_id))

    async def _store(self, document: Document, session: AsyncSession) -> None:
        if is_multi_page := len(document.failures) < len(document.names):
            path = document.output_path(self.outputs.folder, FORMATS[self.outputs.format].suffix)
            try:
                await self._write(session, path)
            except _GIVEN_UP as error:
                self._give_up(document, error)
                return
            except errors.ConflictError as error:
                # Its PDF would lose something, which must not stop the other documents.
                step = f"`pagestream export {session.id} --allow-loss -o FILE` writes it anyway"
                self._give_up(document, errors.ConflictError(f"{error.cause}; {step}"))
                return
        for cause in [] if is_multi_page else document.failures:
            step = "it is tried again when it changes, or when `watch` next starts"
            self.outputs.fail(cause, errors.InputError(f"{cause}; {step}"))
        if self.ledger and document.failures and not is_multi_page:
            with suppress(*_GIVEN_UP):
                await self._until_complete(session)
                await self.ledger.take(session)
        document.done()
        if not is_multi_page:
            with suppress(errors.SessionNotFoundError):
                await session.delete()

    async def _rewrite_corrected(self) -> None:
        unfinished = dict(self.journal.unfinished())
        for result in self.journal.results():
            session = self.client.session(result.session)
            try:
                is_stale = (await session.status()).last_event_id != result.event
                if is_stale and result.session not in unfinished and result.path.parent.is_dir():
                    await self._write(session, result.path)
            except _GIVEN_UP:
                self.journal.forget_result(result.session)
            except errors.ConflictError as error:
                self.outputs.fail(f"{result.path} is out of date", error)
                self.journal.forget_result(result.session)

    async def _review(self, folder: Path) -> None:
        """Bring outputs up to date with their sessions, and name the scans that are not watched."""
        await self._rewrite_corrected()
        if self.ledger:
            await self.ledger.write()
        with suppress(OSError):
            known = [self.outputs.folder, *self.passed_over]
            for subfolder in set(await asyncio.to_thread(unread_subfolders, folder, known)) - set(
                known
            ):
                say(f"the scans in the subfolder {subfolder} are not read; watch that one too")
                self.passed_over.add(subfolder)

    async def _keep_reviewing(self, folder: Path) -> None:
        while True:
            began = time.monotonic()
            await self._review(folder)
            await asyncio.sleep(max(_REVIEW_PAUSE, _REVIEW_SHARE * (time.monotonic() - began)))

    async def read(self, watcher: Watcher, jobs: int, once: bool) -> None:
        room = asyncio.Semaphore(jobs)
        try:
            async with (
                asyncio.TaskGroup() as group,
                aclosing(watcher.documents(once=once)) as found,
            ):
                group.create_task((self._review if once else self._keep_reviewing)(watcher.folder))
                async for document in found:
                    await room.acquire()
                    if session := await self._feed(document):
                        storing = group.create_task(self._store(document, session))
                        storing.add_done_callback(lambda _: room.release())
                    else:
                        room.release()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            if self.ledger:
                await self.ledger.write()


@click.command()
@click.argument("folder", metavar="DIR", type=flags.path)
@flags.flag(
    "--output", "-o", type=flags.path, help="A folder for the results.  [default: DIR/read]"
)
@flags.format
@flags.split
@flags.ledger
@flags.flag("--each", is_flag=True, help="Each file is a document.")
@flags.flag(
    "--quiet-time",
    type=flags.seconds,
    default=_DEFAULT.quiet,
    help="Otherwise, loose images are one document until none has come for so many seconds.",
)
@flags.flag(
    "--settle",
    type=flags.seconds,
    default=_DEFAULT.settle,
    help="Seconds that a whole file must stay unchanged.",
)
@flags.flag(
    "--stall",
    type=flags.seconds,
    default=_DEFAULT.stall,
    help="Seconds to wait for a half-written file to go on.",
)
@flags.flag(
    "--poll",
    type=flags.seconds_from(0.01),
    default=_DEFAULT.poll,
    help="Seconds between looks at the folder.",
)
@flags.flag("--once", is_flag=True, help="Read what is there, and exit.")
@flags.flag("--state", type=flags.path, help="The file that records what was sent.")
@flags.jobs
@flags.password
@flags.rotate
@flags.options
@flags.model
@flags.server
@command
async def watch(
    run: Run,
    folder: Path,
    ledger: Path | None,
    each: bool,
    quiet_time: float,
    settle: float,
    stall: float,
    poll: float,
    once: bool,
    state: Path | None,
    jobs: int,
    model: str | None,
    **options: Any,
) -> int:
    """Read the files that land in DIR, and write one result for each document.

    Without --server, the documents are kept in your library.
    """
    run.check_model()
    options["output"] = output = options["output"] or folder / "read"
    to = Destination.take(options, is_folder=True)
    if FORMATS[to.format].suffix == ".pdf" and output.resolve() == folder.resolve():
        raise click.UsageError("its own PDFs would be read again; choose another -o than DIR")
    timing = Timing(quiet=None if each else quiet_time, settle=settle, stall=stall, poll=poll)
    per_file = flags.take_per_file(options)
    kept = KeptLedger(ledger, to.fields) if ledger else None
    with Watcher(folder, timing, state=state) as watcher:
        outputs = OutputFolder(
            output, to.format, options["drop_inputs"], format_options=to.format_options
        )
        async with run.connect(own=True, model=model) as client:
            # A wrong address or token should show now, and not when the first file comes.
            await client.info()
            await check_fields(client, to.fields)
            if not once:
                say(f"watching {folder}; results go to {output}")
            filing = to.filing(has_many_sessions=True)
            reader = _Reader(client, outputs, watcher.journal, options, per_file, to, filing, kept)
            while True:
                try:
                    await reader.read(watcher, jobs, once)
                    run.is_incomplete = bool(reader.passed_over)
                    return outputs.code
                except errors.PagestreamError as error:
                    if once or not (isinstance(error, _OUTAGES) or error.reason == _NO_TEXT_MODEL):
                        raise
                    say(f"{error.cause}; still trying")
                    await asyncio.sleep(_OUTAGE_PAUSE)
