"""Decides how much of each of a session's pages the second reader reads, and has it compared."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream_engine.protocol import Crop, EngineError
from pagestream_page.geometry import Recognition
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.results import Rendered
from pagestream_server.document.verify import readings, verdict
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.second_reader import SecondReader
from pagestream_server.workers.pool import Ingest


class Subject(NamedTuple):
    """Holds what a second reading of a page is made from: its images, or else its text layer."""

    parts: list[str]
    rendered: Rendered
    file: InputFile
    page_index: int


class Checks:
    """Holds the second readings of a runner's pages, which are made while the model reads."""

    def __init__(
        self, second: SecondReader, ingest: Ingest, backend: Backend, lease: Lease
    ) -> None:
        self._second, self._ingest, self._backend, self._lease = second, ingest, backend, lease
        self._by_regions = backend.info.grammar == "regions"
        self._is_on = second.exists and not backend.info.gives_words
        self._is_on &= lease.options.verify is not False
        self._subjects: dict[int, Subject] = {}
        self._whole: dict[int, asyncio.Task[Recognition | None]] = {}
        self._samples: dict[int, asyncio.Task[Recognition | None]] = {}
        # By image. A region model's pages are read before it sees them, and not again.
        self._recognized: dict[str, Recognition] = {}

    def add(self, number: int, subject: Subject) -> None:
        """Take note of a page that has been rendered for the model."""
        self.forget(number)
        self._subjects[number] = subject

    def _can_afford(self) -> bool:
        """A scanner that the server keeps up with loses no pages a minute to any check."""
        is_free = self._lease.requester.urgent and not self._backend.admission.contended
        is_free &= self._second.is_idle and self._lease.session.state == "open"
        return self._lease.options.verify or self._by_regions or is_free or self._second.afford()

    def begin(self, numbers: Iterable[int], may_shift: bool = False) -> None:
        """Start on each page in full if that can be afforded, or else on a sample if needed."""
        for number in numbers if self._is_on else ():
            if number in self._whole or number not in self._subjects:
                continue
            if self._can_afford():
                self._whole[number] = self._start(number, sample=False)
            elif may_shift and number not in self._samples:
                self._samples[number] = self._start(number, sample=True)

    def _start(self, number: int, sample: bool) -> asyncio.Task[Recognition | None]:
        return asyncio.create_task(self._read(self._subjects[number], sample))

    async def _recognize(self, image: str, sample: bool = False) -> Recognition:
        who, language = self._lease.requester, self._lease.options.language
        return self._recognized.get(image) or await self._second.read(who, image, language, sample)

    async def _read(self, subject: Subject, sample: bool) -> Recognition | None:
        page, who = subject.rendered, self._lease.requester
        try:
            if page.born_digital and not (sample or self._by_regions):
                place = subject.file, subject.page_index, page.placement.rotation
                if layer := await self._ingest.text_layer(who, *place):
                    return readings.of_text_layer(layer, page.width, page.height)
            parts = [await self._recognize(part, sample) for part in subject.parts]
        except (EngineError, UnreadableError) as error:
            self._second.warn(error)
            return None
        return readings.joined(parts, [edge * page.height for edge in page.edges] or [0])

    async def verify(self, page: pb.Page, may_shift: bool = False) -> None:
        """Compare a whole reading with the second. A sample that disagrees has the rest read."""
        if not self._is_on or page.status != pb.PAGE_STATUS_OK:
            return
        self.begin([number := page.number], may_shift)
        sampling = None if number in self._whole else self._samples.get(number)
        if sampling and (sample := await sampling):
            if await asyncio.to_thread(verdict.confirms, page, sample):
                page.check = pb.PAGE_CHECK_SAMPLE
            else:
                self._whole[number] = self._start(number, sample=False)
        if number in self._whole and (found := await self._whole[number]):
            await asyncio.to_thread(verdict.verify, page, found)

    async def regions(self, image: str) -> list[Crop]:
        """Cut an image up for a region model. Raises EngineError if that cannot be done."""
        if not self._by_regions:
            return []
        found = self._recognized[image] = await self._recognize(image)
        try:
            return await self._ingest.regions(self._lease.requester, found, Path(image))
        except UnreadableError as error:
            raise EngineError(f"the page could not be laid out: {error.cause}") from None

    def forget(self, number: int) -> None:
        """Drop a page's readings, and stop those that are under way."""
        for tasks in self._whole, self._samples:
            if task := tasks.pop(number, None):
                task.cancel()
        if subject := self._subjects.pop(number, None):
            for part in subject.parts:
                self._recognized.pop(part, None)

    def close(self) -> None:
        """Stop every reading."""
        for number in list(self._subjects):
            self.forget(number)
