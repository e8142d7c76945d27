"""Draws single pages for a viewer, and gives inputs back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from pagestream import ranges
from pagestream.results import THUMBNAIL_EDGE
from pagestream.v1.service_pb2 import GetPageImageResponse
from pagestream_page.inputs import UnreadableError
from pagestream_page.placement import Placement
from pagestream_page.results import Picture
from pagestream_server import errors
from pagestream_server.document.export.source import file_parts
from pagestream_server.fair_queue import Requester
from pagestream_server.sessions import state
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.sessions.options import Options
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord
from pagestream_server.workers.jobs import Jobs

# A viewer asks for one page after another, so a file from S3 is kept a while.
_KEPT_SECONDS, _MOST_KEPT = 30, 16


@dataclass
class _Copy:
    files: InputFiles
    fetched: asyncio.Task[None]
    users: int = 0
    used_at: float = field(default_factory=time.monotonic)


class Images:
    """Draws pages, from local copies of their inputs that `sweep` deletes."""

    def __init__(self, database: Database, jobs: Jobs, new_files: Callable[[], InputFiles]) -> None:
        self._database, self._jobs, self._new_files = database, jobs, new_files
        # By session and sequence number, the one used last at the end.
        self._copies: dict[tuple[str, int], _Copy] = {}

    async def image(self, session: SessionRecord, number: int, edge: int) -> GetPageImageResponse:
        """Draw a page as it was read, or as it was sent if it has not been.

        A thumbnail is stored with the page's result, so that a list of many costs no drawing.
        """
        state.check_inputs_kept(session)
        state.check_not_deleted(session, number)
        event, stored = 0, None
        if edge == THUMBNAIL_EDGE and not Options.of(session).drop_inputs:
            event, stored = await self._database.read(lambda tx: tx.thumbnail(session.key, number))
        if stored:
            return GetPageImageResponse.FromString(stored)
        image = GetPageImageResponse(**vars(await self._draw(session, number, edge)))
        if event:
            drawn = image.SerializeToString()
            with suppress(errors.StorageFullError):
                await self._database.write(lambda tx: tx.put_thumbnail(session.key, event, drawn))
        return image

    async def _draw(self, session: SessionRecord, number: int, max_edge: int) -> Picture:
        def find(tx: Transaction) -> tuple[InputRecord, int, Placement]:
            source = tx.input_of_page(session.key, number) if number > 0 else None
            if source is None:
                raise errors.InvalidRequestError(f"session {session.id} has no page {number}")
            if page := tx.page(session.key, number):
                newest = tx.input(session.key, page.input.sequence)
                return newest or source, page.input.index, Placement.of(page)
            return source, source.index_of(number), Placement()

        source, index, placement = await self._database.read(find)
        key = session.key, source.sequence
        if (copy := self._copies.pop(key, None)) is None:
            files = self._new_files()
            copy = _Copy(files, asyncio.create_task(files.fetch(source)))
        self._copies[key] = copy
        copy.users += 1
        try:
            await asyncio.shield(copy.fetched)
            who, file = Requester(session.tenant, urgent=True), copy.files.open(source)
            return await self._jobs.picture(who, file, index, placement, max_edge)
        except UnreadableError as error:
            raise errors.ScanMissingError(f"page {number} has no image: {error.cause}") from None
        finally:
            copy.users, copy.used_at = copy.users - 1, time.monotonic()
            await self.sweep()

    async def sweep(self, deleted: str = "") -> None:
        """Delete the copies that are old, too many or broken, or are of the session `deleted`."""
        for place, (key, copy) in enumerate(reversed(list(self._copies.items()))):
            is_old = place >= _MOST_KEPT or time.monotonic() - copy.used_at > _KEPT_SECONDS
            is_idle = copy.fetched.done() and not copy.users
            if is_idle and (is_old or key[0] == deleted or copy.fetched.exception()):
                self._copies.pop(key).files.close()

    async def file(self, session: SessionRecord, sequence: int) -> AsyncIterator[bytes]:
        """Yield an input's file as it was sent."""
        state.check_inputs_kept(session)
        if not (source := await self._database.read(lambda tx: tx.input(session.key, sequence))):
            raise errors.InvalidRequestError(f"session {session.id} has no input {sequence}")
        if ranges.common([source.pages], PageOrder.of(session).deleted):
            raise errors.InputsDroppedError(
                f"input {sequence} has pages that were deleted, so it is not given out; "
                "export the pages that are left"
            )
        with closing(self._new_files()) as files:
            await files.fetch(source)
            try:
                path = files.open(source).path
            except UnreadableError as error:
                raise errors.ScanMissingError(f"input {sequence} is gone: {error.cause}") from None
            async for part in file_parts(path):
                yield part
