"""Scans one document in batches, and meanwhile sends the images that are complete."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from pagestream import errors
from pagestream.aio import AsyncSession
from pagestream.scanner.device import Scanner, fault_of_batch
from pagestream.scanner.settings import ScannerError
from pagestream.scanner.spool import Spool
from pagestream.scanner.stack import Side, Sides, Stack
from pagestream.support.fencing import retry_if_fenced, skip_once

log = logging.getLogger("pagestream")

_POLL_SECONDS = 1.0


@dataclass(frozen=True, kw_only=True)
class Pause:
    """Describes why the scanner has stopped, and what a person should do next."""

    cause: str
    # What a person should do to go on.
    request: str
    # Anything but running out of paper.
    is_fault: bool
    # Whether the document could end here with nothing known to be missing.
    is_complete: bool
    # How many images the batch gave.
    images: int

    def __str__(self) -> str:
        return f"{self.cause}; {self.request}"


# Answers True to scan on, and False to end the document. It may raise to leave it open.
Attendant = Callable[[Pause], Awaitable[bool]]


def unattended(wait: float = 0) -> Attendant:
    """Return an attendant that ends the document once the feeder is empty for `wait` seconds.

    It raises ScannerError at a fault, or if the document is incomplete. It never goes on after a
    jam, because it cannot know that the sheet was put back.
    """
    deadline = None

    async def attend(pause: Pause) -> bool:
        nonlocal deadline
        if deadline is None or pause.images:
            deadline = time.monotonic() + wait
            if wait and not pause.is_fault:
                log.info("%s, within %g s", pause, wait)
        if not pause.is_fault and (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))
            return True
        if pause.is_complete:
            return False
        raise ScannerError(str(pause), "SCANNER_STOPPED")

    return attend


class Scan:
    """Scans one document into a session.

    The same `session_id` again resumes the scan, however it stopped. Setting `stop` ends the batch
    as a jam would.
    """

    def __init__(
        self, session_id: str, sides: Sides = "simplex", stop: asyncio.Event | None = None
    ) -> None:
        self._stop = stop
        self._spool = Spool(session_id, sides)
        self._news = asyncio.Event()
        self._is_scanning = False

    async def __aenter__(self) -> Self:
        await self._spool.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.is_empty:
            self._spool.remove()
        self._spool.close()

    @property
    def _stack(self) -> Stack:
        return self._spool.stack

    @property
    def is_empty(self) -> bool:
        """Whether no sheet has been scanned and kept so far."""
        return not (self._stack.sheets or self._stack.images)

    @property
    def has_ended(self) -> bool:
        """Whether the document has been ended, though some sheets may still be unsent."""
        return self._stack.has_ended

    @property
    def request(self) -> str:
        """What a person should do to go on."""
        return self._stack.request()

    def done(self) -> None:
        """Forget the scan, once its result is stored."""
        self._spool.remove()

    async def feed(
        self,
        session: AsyncSession,
        scanner: Scanner | None,
        attendant: Attendant | None = None,
        *,
        back_rotation: int | None = None,
        skip_unreadable: bool = False,
    ) -> None:
        """Scan until the attendant ends the document, and finish the session.

        A slow or absent server never holds up the scanner. With no scanner, the document ends.
        """
        await self._check(session)
        self._is_scanning = True
        scanning = asyncio.create_task(self._scan(scanner, attendant or unattended()))
        try:
            while self._is_scanning or self._stack.ready:
                if self._stack.ready:
                    side = self._stack.ready[0]
                    rotation = back_rotation if side.is_back else None
                    await self._send(session, side, rotation, skip_unreadable)
                else:
                    await self._news.wait()
                    self._news.clear()
            await scanning
        finally:
            scanning.cancel()
            await asyncio.gather(scanning, return_exceptions=True)
        await retry_if_fenced(session.finish)

    async def _check(self, session: AsyncSession) -> None:
        """Before any paper moves."""
        info = await session.status()
        if info.next_sequence <= self._spool.acknowledged:
            raise errors.ConflictError(
                f"the server no longer has the sheets that were sent to session {session.id}; "
                f"use the same server, or `pagestream delete {session.id}` and start again"
            )
        if info.state != "open" and (self._stack.ready or not self.has_ended):
            raise errors.SessionClosedError(
                f"session {session.id} is {info.state}, so it takes no more sheets; "
                "scan into a new one",
                "SESSION_CLOSED",
            )

    def _landed(self) -> None:
        self._spool.collect()
        self._spool.save()
        self._news.set()

    def _pause(self, fault: str | None, scanner: Scanner, images: int) -> Pause:
        return Pause(
            cause=fault or ("the feeder is empty" if scanner.has_feeder else "the scan is done"),
            request=self._stack.request(),
            is_fault=fault is not None,
            is_complete=self._stack.is_complete,
            images=images,
        )

    async def _batch(self, scanner: Scanner) -> Pause:
        spool, before = self._spool, self._stack.last_image
        spool.begin_batch()
        fault: str | None = "interrupted"
        try:
            lock = spool.device_lock.descriptor
            fault = await scanner.batch(spool.folder, before + 1, self._landed, [lock], self._stop)
        finally:
            spool.end_batch(fault is not None)
            self._news.set()
        return self._pause(fault, scanner, self._stack.last_image - before)

    async def _scan(self, scanner: Scanner | None, attendant: Attendant) -> None:
        spool, goes_on = self._spool, not self.has_ended
        try:
            if spool.is_in_batch:
                # We were killed, so nobody has been told how that batch ended.
                spool.end_batch((fault := fault_of_batch(spool.folder)) is not None)
                self._news.set()
                goes_on = scanner is not None and await attendant(self._pause(fault, scanner, 0))
            while scanner and goes_on:
                goes_on = await attendant(await self._batch(scanner))
            if alone := self._stack.end():
                log.warning("%d fronts go without their backs", alone)
            spool.save()
            spool.tidy()
        finally:
            self._is_scanning = False
            self._news.set()

    async def _send(
        self, session: AsyncSession, side: Side, rotation: int | None, skip_unreadable: bool
    ) -> None:
        spool = self._spool
        path, key = spool.path(side.image), f"scan-{spool.nonce}-{side.image}"

        def note(sequence: int) -> None:
            spool.skip = sequence
            spool.save()

        try:
            if spool.skip:
                raise errors.InputError(f"cannot read {side.name}")
            # So that a blank back is not taken for a separator.
            labels = {"side": "back" if side.is_back else "front"}
            push = partial(
                session.push, path, name=side.name, key=key, rotation=rotation, labels=labels
            )
            receipt = await retry_if_fenced(push)
        except errors.InputError as error:
            if not (skip_unreadable or spool.skip):
                raise
            receipt = await skip_once(session, side.name, error.cause, spool.skip, note)
        self._stack.ready.remove(side)
        spool.acknowledged, spool.skip = receipt.sequence, 0
        spool.save()
        path.unlink(missing_ok=True)
