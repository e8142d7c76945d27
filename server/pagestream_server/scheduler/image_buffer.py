"""Renders a runner's pages to files for a model, and turns what it writes into their results."""

import asyncio
from pathlib import Path

from pagestream.v1 import document_pb2 as pb
from pagestream_engine.footprint import Size
from pagestream_engine.protocol import Crop, PageText
from pagestream_page.inputs import InputFile
from pagestream_page.options import RenderOptions
from pagestream_page.results import GlyphStatistics, part_path
from pagestream_server.document.page import fill, fill_from_parts
from pagestream_server.document.status import fail
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.checks import Checks
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.page_buffer import Held, PageBuffer
from pagestream_server.scheduler.second_reader import SecondReader
from pagestream_server.scheduler.second_readings import SecondReadings, Subject
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.workers.jobs import Jobs


class ImageBuffer(PageBuffer):
    """Keeps each page's image, and its second reading, until the model has read it."""

    def __init__(
        self,
        jobs: Jobs,
        second: SecondReader,
        files: InputFiles,
        use_cache: bool,
        backend: Backend,
        lease: Lease,
    ) -> None:
        super().__init__(files, use_cache, backend, lease)
        self._jobs, self._second = jobs, second
        self._readings: dict[int, SecondReadings] = {}
        self.checks = Checks(second, self._readings, backend, lease)

    async def _render(self, page: Held, file: InputFile, options: RenderOptions) -> None:
        number, index = page.result.number, page.result.input.index
        target = Path(self.image(number))
        await self._note(
            page, await self._jobs.render(self._lease.requester, file, index, target, options)
        )
        if not page.result.status:
            subject = Subject(self._parts(page), page.rendered, file, index, page.options.language)
            self._readings[number] = SecondReadings(self._second, self._jobs, self._lease, subject)

    @property
    def readable(self) -> dict[int, bool]:
        """Whether each page belongs in a window. An inserted one, or a strip, is read alone."""
        return {
            number: not (page.result.status or page.rendered.edges)
            and page.source.insert_after is None
            for number, page in self._held.items()
        }

    def sizes(self, first: int, last: int) -> list[Size]:
        """List the sizes of the prepared pages in this range that the engine is to read."""
        unread = (page.result for page in self._held.values() if not page.result.status)
        return [(page.width, page.height) for page in unread if first <= page.number <= last]

    def image(self, number: int) -> str:
        """Return the path of a prepared page's image."""
        return str(self.files.folder / f"page-{number}")

    def _parts(self, page: Held) -> list[str]:
        whole = self.image(page.result.number)
        count = len(page.rendered.edges) - 1
        return [str(part_path(Path(whole), index)) for index in range(count)] or [whole]

    def parts(self, number: int) -> list[str]:
        """Return the paths of the images to read for a page. Only a strip has several."""
        return self._parts(self._held[number])

    async def crops(self, number: int, image: str) -> list[Crop]:
        """Return what a region model is to read of a page's image. Raises EngineError."""
        return await self._readings[number].crops(image) if self._backend.info.reads_crops else []

    def glyphs(self, number: int) -> GlyphStatistics:
        """Return what the shapes of a prepared page's letters show."""
        return self._held[number].rendered.glyphs

    def fail_page(self, number: int) -> None:
        """Fail a page that keeps crashing the engine."""
        fail(self._held[number].result, "engine", "the engine failed twice while reading this page")

    async def read_as(self, number: int, *texts: PageText) -> pb.Page:
        """Make a page's result from the model's text for each of its parts, off the event loop."""
        result, grammar = self.result(number), self._backend.info.grammar
        assert grammar is not None
        confidence = self._lease.options.confidence
        if edges := self._held[number].rendered.edges:
            await asyncio.to_thread(
                fill_from_parts, result, list(texts), edges, grammar, confidence
            )
        else:
            await asyncio.to_thread(fill, result, texts[0], grammar, confidence)
        return result

    def _forget(self, number: int) -> None:
        if readings := self._readings.pop(number, None):
            readings.cancel()
        for path in {self.image(number), *self.parts(number)}:
            Path(path).unlink(missing_ok=True)
        super()._forget(number)

    def close(self) -> None:
        """Stop the second readings, and delete every image and file."""
        for readings in self._readings.values():
            readings.cancel()
        super().close()
