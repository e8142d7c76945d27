"""Has the second reader read a session's pages, and compares the model's text with that."""

import asyncio
from collections.abc import Iterable

from pagestream import reasons
from pagestream.v1 import document_pb2 as pb
from pagestream_server.document import status
from pagestream_server.document.verify import verdict
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.second_reader import SecondReader
from pagestream_server.scheduler.second_readings import SecondReadings


class Checks:
    """Checks a model's pages against their `readings`, which its buffer keeps by page number."""

    def __init__(
        self,
        second: SecondReader,
        readings: dict[int, SecondReadings],
        backend: Backend,
        lease: Lease,
    ) -> None:
        self._second, self._readings, self._backend, self._lease = second, readings, backend, lease
        self._is_on = second.is_wanted and lease.options.verify is not False

    def _may_skip(self, number: int) -> bool:
        lease, info = self._lease, self._backend.info
        # Otherwise a retry could put unchecked text in the place of text that a check has flagged.
        is_read_again = number < lease.checkpoint.delivered.page
        # A region model's pages have been read already, to find the regions.
        if lease.options.verify or is_read_again or info.reads_crops:
            return False
        # A long document that is still being sent has at least the pages that have been reached.
        pages = max(lease.session.page_count, number)
        return self._second.may_skip(info.name, lease.requester, pages)

    def begin(self, numbers: Iterable[int], may_shift: bool, request: asyncio.Task[None]) -> None:
        """Start on the pages of a `request` to the model, so that both read them at once.

        Of a page that is skipped, a sample is read if its text could go to another page.
        """
        if not self._is_on:
            return
        started = []
        for number in filter(self._readings.__contains__, numbers):
            readings = self._readings[number]
            if not self._may_skip(number):
                readings.start_whole()
            elif may_shift and not readings.whole:
                readings.start_sample()
            if task := readings.whole or readings.sample:
                started.append(task)
        self._second.follow(self._backend.info.name, request, started)

    async def verify(self, page: pb.Page) -> None:
        """Compare a page's text with the second reading, or else say on the page why it was not."""
        if not (self._is_on and page.blocks):
            return
        readings = self._readings[page.number]
        if readings.sample and not readings.whole and (sample := await readings.sample):
            if await asyncio.to_thread(verdict.confirms, page, sample):
                page.check = pb.PAGE_CHECK_SAMPLE
            else:
                readings.start_whole()
        if not readings.whole:
            cause = "the server has too few cores to keep up with the model"
            status.leave_unchecked(page, reasons.BUSY, cause)
        elif recognition := await readings.whole:
            await asyncio.to_thread(verdict.verify, page, recognition)
        else:
            status.leave_unchecked(page, reasons.ERROR, readings.failure)
            if self._lease.options.verify and page.status == pb.PAGE_STATUS_OK:
                page.status = pb.PAGE_STATUS_SUSPECT

    async def make_up_for(self, old: pb.Page) -> None:
        """Check the earlier text of a page that has just been read again, if it went unchecked.

        Otherwise it would count as better than a new reading that the check has flagged.
        """
        was_left = old.reason in (reasons.BUSY, reasons.ERROR)
        if was_left and (readings := self._readings.get(old.number)) and readings.whole:
            old.status, old.check = pb.PAGE_STATUS_OK, pb.PAGE_CHECK_UNSPECIFIED
            old.reason = old.detail = ""
            await self.verify(old)
