"""Decides how much of each of a session's pages the second reader reads, and has it compared."""

import asyncio
from collections.abc import Iterable

from pagestream.v1 import document_pb2 as pb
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

    def _can_afford(self) -> bool:
        lease, second = self._lease, self._second
        if lease.options.verify or self._backend.info.reads_crops:
            return True
        # A scanner that the server keeps up with loses no pages a minute to any check.
        is_live = lease.requester.urgent and lease.session.state == "open"
        is_free = is_live and second.is_idle and not self._backend.admission.contended
        return is_free or second.afford()

    def begin(self, numbers: Iterable[int], may_shift: bool = False) -> None:
        """Start on each page in full if that can be afforded, or else on a sample if needed."""
        for number in numbers if self._is_on else ():
            readings = self._readings.get(number)
            if readings is None or readings.whole:
                continue
            if self._can_afford():
                readings.start_whole()
            elif may_shift:
                readings.start_sample()

    async def verify(self, page: pb.Page, may_shift: bool = False) -> None:
        """Compare a whole reading with the second. A sample that disagrees has the rest read."""
        if not self._is_on or page.status != pb.PAGE_STATUS_OK or page.number not in self._readings:
            return
        self.begin([page.number], may_shift)
        readings = self._readings[page.number]
        if readings.sample and not readings.whole and (sample := await readings.sample):
            if await asyncio.to_thread(verdict.confirms, page, sample):
                page.check = pb.PAGE_CHECK_SAMPLE
            else:
                readings.start_whole()
        if readings.whole and (recognition := await readings.whole):
            await asyncio.to_thread(verdict.verify, page, recognition)
