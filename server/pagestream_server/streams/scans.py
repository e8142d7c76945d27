"""Holds the scans that an export shows, and keeps count of those that are missing."""

from functools import partial

from pagestream import ranges
from pagestream.v1.document_pb2 import Page
from pagestream_page.inputs import UnreadableError
from pagestream_page.placement import Placement
from pagestream_page.results import Picture
from pagestream_server.errors import (
    ScanMissingError,
)
from pagestream_server.fair_queue import Requester
from pagestream_server.sessions import state
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.sessions.options import Options
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord
from pagestream_server.streams.notifier import Notifier
from pagestream_server.streams.snapshot import document_changed
from pagestream_server.workers.jobs import Jobs

# Enough that inserted sheets do not make a long file be fetched again.
_FILES_KEPT = 4


class Scans:
    """Fetches the inputs of one export's pages into `files`, and draws them."""

    def __init__(
        self,
        database: Database,
        notifier: Notifier,
        jobs: Jobs,
        files: InputFiles,
        session: SessionRecord,
    ) -> None:
        self._database, self._notifier, self._jobs = database, notifier, jobs
        self.files = files
        self._session_id = session.id or ""
        self._handle = Handle(session.key, self._session_id)
        self._who = Requester(session.tenant)
        self._drops_inputs = Options.of(session).drop_inputs
        self._missing: list[range] = []
        self._cause = ""

    async def source(self, page: Page) -> InputRecord | None:
        """Return the input that a page came from."""
        return self.files.held.get(page.input.sequence) or await self._database.read(
            lambda tx: tx.input(self._handle.key, page.input.sequence)
        )

    async def picture(self, page: Page, max_edge: int) -> Picture | None:
        """Draw a page's scan. None if it has none, which `check` reports if it should have."""
        source, files = await self.source(page), self.files
        if source is None or not page.width:
            return None
        await files.fetch(source)
        kept = list(files.held)[-_FILES_KEPT:]
        files.drop(lambda other: other.sequence not in kept)
        try:
            place = files.open(source), page.input.index, Placement.of(page)
            return await self._jobs.picture(self._who, *place, max_edge)
        except UnreadableError as error:
            await self.note_missing(page.number, source.sequence, error)
            return None

    async def note_missing(self, number: int, sequence: int, error: UnreadableError) -> None:
        """Record that a page lacks its scan. Raises if the scan was dropped or replaced."""
        if error.reason == "MISSING" and self._drops_inputs:
            raise state.inputs_dropped(self._session_id) from None
        rescans = await self._database.read(lambda tx: tx.rescans(self._handle.key, number))
        if rescans and rescans[-1].sequence > sequence:
            raise document_changed(self._session_id) from None
        self._missing = ranges.merged([*self._missing, ranges.span(number, number)])
        self._cause = error.cause

    def check(self) -> None:
        """Raise ScanMissingError if a page that should have a scan was exported without it."""
        if not self._missing:
            return
        others = ranges.count(self._missing) - 1
        more = f" and of {others} more" if others else ""
        raise ScanMissingError(
            f"the export lacks the scan of page {self._missing[0].start}{more}: {self._cause}; "
            "`replace` takes a rescan"
        )

    async def drop_erased(self) -> None:
        """Delete the copy of each input once it is erased. Raises when the session is deleted."""

        def erased(sequences: list[int], tx: Transaction) -> set[int]:
            key = self._handle.load(tx).key
            return {n for n in sequences if (source := tx.input(key, n)) and not source.size}

        with self._notifier.subscribe(self._handle.key, wants_results=False) as changes:
            while await changes.wait():
                changes.take_change()
                gone = await self._database.read(partial(erased, list(self.files.held)))
                self.files.drop(partial(_is_among, gone))

    def close(self) -> None:
        """Delete the local copies of the inputs."""
        self.files.close()


def _is_among(sequences: set[int], source: InputRecord) -> bool:
    return source.sequence in sequences
