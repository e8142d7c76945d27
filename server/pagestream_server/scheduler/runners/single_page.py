"""Reads a page alone, outside the chain of windows: a retry, a rescan or an inserted sheet."""

import logging

from pagestream.reasons import DISPUTED, ERROR, MISMATCH
from pagestream.v1 import document_pb2 as pb
from pagestream_engine.protocol import EngineError, PageText, WindowEnd
from pagestream_server.document.page import check
from pagestream_server.document.status import fail, is_flagged
from pagestream_server.metrics import Metrics
from pagestream_server.scheduler.admission import single_page_cost
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.image_buffer import ImageBuffer
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.page_buffer import PageBuffer
from pagestream_server.scheduler.reservation import Reservation
from pagestream_server.scheduler.window_request import WindowRequest
from pagestream_server.sessions.checkpoint import MAX_CRASHES, Plan, Position

log = logging.getLogger(__name__)

# Readings that ended with their server. Beyond these, the page is taken for the cause.
_MAX_INTERRUPTED = 3
_WORST_FIRST = [
    pb.PAGE_STATUS_FAILED,
    pb.PAGE_STATUS_BLANK,
    pb.PAGE_STATUS_SUSPECT,
    pb.PAGE_STATUS_LOOPED,
    pb.PAGE_STATUS_TRUNCATED,
    pb.PAGE_STATUS_OK,
]


def _is_whole(page: pb.Page) -> bool:
    """Return whether the model read a page to its end, so that no other setting would do better.

    A disputed word is the model's likeliest reading of the print, and a retry would only gamble.
    """
    return not is_flagged(page) or page.reason in (DISPUTED, ERROR)


def better(old: pb.Page | None, new: pb.Page) -> pb.Page:
    """Choose between two readings of a page: by status, and then by how much text each has.

    Another page's text is worse than none, and a whole reading with a dispute is nearly good.
    """

    def worth(page: pb.Page) -> tuple[int, int]:
        if page.reason == MISMATCH:
            return 0, -1
        if is_flagged(page) and _is_whole(page):
            return _WORST_FIRST.index(pb.PAGE_STATUS_OK), -1
        return _WORST_FIRST.index(page.status), len(page.markdown) if is_flagged(page) else 0

    return old if old is not None and worth(old) > worth(new) else new


class SinglePageReader:
    """Reads pages one at a time, and retries each that comes out badly."""

    def __init__(
        self, backend: Backend, metrics: Metrics, lease: Lease, reservation: Reservation
    ) -> None:
        self._backend, self._metrics = backend, metrics
        self._lease, self._reservation = lease, reservation

    async def read(self, pages: PageBuffer, number: int, retry: int = 0) -> pb.Page:
        """Read a page, and return the best of its tries. `retry` bad readings have gone before."""
        result = pages.result(number)
        if result.status:
            return result
        assert isinstance(pages, ImageBuffer)
        return await self._best(pages, number, None, retry, self._backend.retries + 1)

    async def retry(self, pages: ImageBuffer, first: pb.Page) -> pb.Page:
        """Retry a page that came out of its window badly, and return the best reading."""
        return await self._best(pages, first.number, first, 1, self._backend.retries)

    async def _best(
        self, pages: ImageBuffer, number: int, best: pb.Page | None, retry: int, tries: int
    ) -> pb.Page:
        checkpoint, crashes = self._lease.checkpoint, 0
        most = tries + MAX_CRASHES + _MAX_INTERRUPTED
        is_misplaced = pages.glyphs(number).is_misplaced
        while tries and crashes < MAX_CRASHES and (best is None or not _is_whole(best)):
            if checkpoint.single_reads.get(number, 0) >= most or (best and is_misplaced):
                break
            try:
                best = better(best, await self._once(pages, number, retry, alone=crashes > 0))
                retry, tries = retry + 1, tries - 1
            except EngineError as error:
                log.error("session %s: %s", self._lease.session.id, error)
                crashes += 1
        if best is None:
            pages.fail_page(number)
            best = pages.result(number)
        best.attempt = checkpoint.attempts.get(number, 0)
        return best

    async def _once(self, pages: ImageBuffer, number: int, retry: int, alone: bool) -> pb.Page:
        """With `alone`, the page has the engine to itself, and can neither harm nor be harmed."""
        backend = self._backend
        cost = single_page_cost(backend.info, pages.sizes(number, number))
        async with self._reservation.for_single_page(backend.admission.capacity if alone else cost):
            await backend.engine.wait_until_alive()
            self._lease.checkpoint.start_single_read(number)
            await self._lease.save()
            if retry:
                self._metrics.page_retried()
            texts, outcome = await self._parts(pages, number, retry)
        if outcome.retracted and not alone:
            return await self._once(pages, number, retry, alone=True)
        result = await pages.read_as(number, *texts)
        check(result, pages.glyphs(number), texts[0] if retry else None)
        await pages.checks.verify(result)
        if outcome.shortfall and not any(text.text for text in texts):
            fail(result, "engine", outcome.shortfall)
        return result

    async def _parts(
        self, pages: ImageBuffer, number: int, retry: int
    ) -> tuple[list[PageText], WindowEnd]:
        """The text of each part of a page, and how the first that fell short ended."""
        texts: list[PageText] = []
        end = WindowEnd()
        for part in pages.parts(number):
            place = Position(number), Plan([number], number)
            request = WindowRequest(self._backend, self._lease, *place, is_last=True)
            written = sum(len(text.text) for text in texts)
            texts.append(PageText(0, "", False, 0))
            try:
                regions = await pages.crops(number, part)
                request.submit(
                    pages, alone=True, retry=retry, part=part, written=written, regions=regions
                )
                while isinstance(outcome := await request.next(), PageText):
                    texts[-1] = outcome
            finally:
                request.close()
            if isinstance(outcome, EngineError):
                raise outcome
            end = end if end.shortfall else outcome
        return texts, end
