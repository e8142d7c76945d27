"""Makes the second readings of a runner's pages, each once, while the model reads them."""

import asyncio
from typing import NamedTuple

from pagestream_engine.protocol import Crop, EngineError
from pagestream_page.geometry import Recognition
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.options import Extent
from pagestream_page.results import Rendered
from pagestream_server.document import crops
from pagestream_server.document.verify import readings
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.second_reader import SecondReader
from pagestream_server.workers.jobs import Jobs


class Subject(NamedTuple):
    """Holds what a second reading of a page is made from: its images, or else its text layer."""

    parts: list[str]
    rendered: Rendered
    file: InputFile
    page_index: int
    language: str


class SecondReadings:
    """Holds one page's second readings. If a task gives None, `failure` says why."""

    def __init__(self, second: SecondReader, jobs: Jobs, lease: Lease, subject: Subject) -> None:
        self._second, self._jobs, self._lease, self._subject = second, jobs, lease, subject
        self.whole: asyncio.Task[Recognition | None] | None = None
        self.sample: asyncio.Task[Recognition | None] | None = None
        self.failure = ""
        # By image. A region model's pages are read before it sees them, and not again.
        self._recognized: dict[str, Recognition] = {}

    def start_whole(self) -> None:
        """Begin to read all of the page, unless that has begun."""
        if not self.whole:
            self.whole = asyncio.create_task(self._read("words"))
            self._second.expect(self.whole)

    def start_sample(self) -> None:
        """Begin to read a few lines of the page, unless that has begun."""
        self.sample = self.sample or asyncio.create_task(self._read("sample"))

    async def _recognize(self, image: str, extent: Extent) -> Recognition:
        if image in self._recognized:
            return self._recognized[image]
        who, language = self._lease.requester, self._subject.language
        reading = await self._second.read(who, image, language, extent)
        return reading.recognition or Recognition([])

    async def _text_layer(self) -> Recognition | None:
        """Return the words of the page's text layer, or None if that is damaged or too slow."""
        subject, page, who = self._subject, self._subject.rendered, self._lease.requester
        place = subject.file, subject.page_index, page.placement.rotation
        try:
            async with self._second.turn(who):
                layer = await self._jobs.text_layer(who, *place)
        except UnreadableError:
            return None
        return readings.of_text_layer(layer, page.width, page.height) if layer else None

    async def _read(self, extent: Extent) -> Recognition | None:
        subject, page = self._subject, self._subject.rendered
        wants_layer = page.born_digital and extent != "sample" and not self._recognized
        if wants_layer and (words := await self._text_layer()):
            return words
        try:
            parts = [await self._recognize(part, extent) for part in subject.parts]
        except EngineError as error:
            self.failure = str(error)
            self._second.warn(error)
            return None
        return readings.joined(parts, [edge * page.height for edge in page.edges] or [0])

    async def crops(self, image: str) -> list[Crop]:
        """Cut one of the page's images up for a region model. Raises EngineError if that fails."""
        reading = await self._second.read(
            self._lease.requester, image, self._subject.language, "blocks"
        )
        if reading.recognition is None or reading.content is None:
            return []
        self._recognized[image] = reading.recognition
        size = reading.rendered.width, reading.rendered.height
        return crops.of_layout(reading.content, reading.recognition, size)

    def cancel(self) -> None:
        """Stop the readings that are under way."""
        for task in filter(None, (self.whole, self.sample)):
            task.cancel()
