"""Has the pipeline engine read a runner's pages, each in the one job that also prepares it."""

import asyncio

from pagestream_page.inputs import InputFile
from pagestream_page.models import ModelError
from pagestream_page.options import RenderOptions
from pagestream_page.results import Rendered
from pagestream_server.document.page import fill_from_reading
from pagestream_server.document.status import fail
from pagestream_server.pipeline.engine import Pipeline
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.page_buffer import Held, PageBuffer
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.streams.notifier import Text


class PipelineBuffer(PageBuffer):
    """Holds pages that have their results as soon as they are prepared."""

    def __init__(
        self, pipeline: Pipeline, files: InputFiles, use_cache: bool, backend: Backend, lease: Lease
    ) -> None:
        super().__init__(files, use_cache, backend, lease)
        self._pipeline = pipeline

    async def _render(self, page: Held, file: InputFile, options: RenderOptions) -> None:
        lease, result, written = self._lease, page.result, 0

        async def is_wanted(rendered: Rendered) -> bool:
            nonlocal written
            await self._note(page, rendered)
            if not result.status:
                # After a crash this is a new attempt, which tells readers to drop what was written.
                lease.checkpoint.start_single_read(result.number)
                result.attempt, written = lease.checkpoint.attempts[result.number], 0
            return not result.status

        async def on_line(text: str) -> None:
            nonlocal written
            if not written:
                await lease.save()
            lease.publish(Text(result.number, result.attempt, written, text))
            written += len(text)

        how = self._pipeline.options(options, page.options.language, page.options.confidence)
        try:
            reading = await self._pipeline.jobs.read(
                lease.requester, file, result.input.index, how, on_line, is_wanted
            )
        except ModelError as error:
            fail(result, "engine", str(error))
            return
        if reading.recognition:
            await asyncio.to_thread(fill_from_reading, result, reading)
        elif not result.status:
            await self._note(page, reading.rendered)
