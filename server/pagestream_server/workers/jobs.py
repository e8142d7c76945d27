"""Offers the page library's functions to the server, each as a job on the pool."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from pagestream.v1.document_pb2 import Page
from pagestream_page.inputs import InputFile, Limits, UnreadableError
from pagestream_page.models import Models
from pagestream_page.options import ReadOptions, RenderOptions
from pagestream_page.pdf.job import PdfJob
from pagestream_page.placement import Placement
from pagestream_page.results import Picture, Reading, Rendered
from pagestream_server.errors import StartupError
from pagestream_server.fair_queue import Requester
from pagestream_server.workers.messages import Job
from pagestream_server.workers.pool import Pool
from pagestream_server.workers.process import Handler

log = logging.getLogger(__name__)

T = TypeVar("T")

# A text layer that takes more than this share of the time limit is left to the engine.
_LAYER_SHARE = 0.25
# A searchable PDF gets the time limit once more for so many pages.
_PDF_PAGES_IN_THE_LIMIT = 10
# In seconds. A low --render-timeout is for pages, and must not fail the start of a process.
_START_SECONDS = 120
_CLASSIFIER = "PaddlePaddle/PP-LCNet_x1_0_doc_ori_onnx"
_SERVER = Requester("", urgent=True)


class Jobs:
    """Runs the jobs within the server's limits. A file that fails raises UnreadableError.

    `orientation_model` is "auto", "off", or the path of a classifier or of its folder.
    """

    def __init__(self, pool: Pool, limits: Limits, orientation_model: str) -> None:
        self.pool, self._limits = pool, limits
        self._turns_scans, self._classifier = orientation_model != "off", None
        if orientation_model not in ("auto", "off"):
            path = Path(orientation_model).absolute()
            self._classifier = path / "inference.onnx" if path.is_dir() else path

    async def _run(self, _: type[T], who: Requester, job: str, *args: Any, share: float = 1) -> T:
        seconds = share * self._limits.render_seconds
        return cast(T, await self.pool.run(who, Job(f"pagestream_page.{job}", [*args], seconds)))

    async def start(self) -> None:
        """Start a worker, and check the classifier. Raises StartupError if either fails."""
        try:
            await self.pool.run(_SERVER, Job("os:getpid", [], _START_SECONDS))
        except UnreadableError:
            raise StartupError("a worker process cannot be started") from None
        check = "pagestream_page.image.orientation:fault_of"
        if self._classifier and (
            fault := await self.pool.run(_SERVER, Job(check, [self._classifier], _START_SECONDS))
        ):
            raise StartupError(
                f"cannot use {self._classifier} to turn pages ({fault}); give --orientation-model "
                f"a folder with the inference.onnx of {_CLASSIFIER}, or `auto`"
            )

    async def load(self, models: Models) -> None:
        """Have a worker load the recognisers. Raises ModelError if they cannot be used."""
        await self.pool.run(_SERVER, Job("pagestream_page.read:load", [models], _START_SECONDS))

    async def count_pages(self, tenant: str, file: InputFile) -> int:
        """Check that a file can be read, and return how many pages it has."""
        function = "pagestream_page.decode.files:count_pages"
        job = Job(function, [file, self._limits], self._limits.render_seconds)
        count: int = await self.pool.run(Requester(tenant, urgent=True), job, is_short=True)
        return count

    async def _on_page(
        self,
        who: Requester,
        function: str,
        arguments: Callable[[RenderOptions], list[Any]],
        options: RenderOptions,
        is_past_layer: Callable[[], bool] = bool,
    ) -> Any:
        """Run a job on a page, and again without its text layer if that fails or is too slow."""
        function, seconds = f"pagestream_page.{function}", self._limits.render_seconds
        turns = options.turn_scans and self._turns_scans
        options = replace(
            options, limits=self._limits, turn_scans=turns, classifier=self._classifier
        )
        if options.text_layer:
            try:
                job = Job(function, arguments(options), seconds, _LAYER_SHARE * seconds)
                return await self.pool.run(who, job)
            except UnreadableError as error:
                if is_past_layer():
                    raise
                log.warning("a page is tried again without its text layer, since %s", error.cause)
        job = Job(function, arguments(replace(options, text_layer=False)), seconds)
        return await self.pool.run(who, job)

    async def render(
        self, who: Requester, file: InputFile, index: int, target: Path, options: RenderOptions
    ) -> Rendered:
        """Prepare the page at `index`, from 0, and write its image to `target` if it needs one."""
        rendered: Rendered = await self._on_page(
            who, "render:render_page", lambda how: [file, index, target, how], options
        )
        return rendered

    async def read(
        self,
        who: Requester,
        file: InputFile,
        index: int,
        options: ReadOptions,
        on_line: Callable[[str], Awaitable[None]] | None = None,
        is_wanted: Callable[[Rendered], Awaitable[bool]] | None = None,
    ) -> Reading:
        """Run `read_page`, which may also raise ModelError."""
        is_rendered = asyncio.Event()

        async def on_rendered(rendered: Rendered) -> bool:
            is_rendered.set()
            return is_wanted is None or await is_wanted(rendered)

        callbacks = Handler(on_line) if on_line else len, Handler(on_rendered, answers=True)
        reading: Reading = await self._on_page(
            who,
            "read:read_page",
            lambda how: [file, index, how, *callbacks],
            options,
            is_rendered.is_set,
        )
        return reading

    async def text_layer(
        self, who: Requester, file: InputFile, index: int, rotation: int
    ) -> Page | None:
        """Return the blocks and lines of a page that was born digital, turned by `rotation`."""
        arguments = file, index, rotation, self._limits
        return await self._run(Page, who, "render:text_layer", *arguments, share=_LAYER_SHARE)

    async def picture(
        self, who: Requester, file: InputFile, index: int, placement: Placement, max_edge: int
    ) -> Picture:
        """Draw the page as it was read, for people to look at. It is never enlarged."""
        arguments = file, index, placement, max_edge, self._limits
        return await self._run(Picture, who, "render:picture", *arguments)

    async def xml_attachments(self, who: Requester, file: InputFile) -> list[bytes]:
        """Return the XML files that are attached to a PDF."""
        job = "decode.pdf.attachments:xml_attachments"
        return await self._run(list, who, job, file, share=_LAYER_SHARE)

    async def write_pdf(self, who: Requester, job: PdfJob, pages: int) -> dict[int, str]:
        """Write a searchable PDF of so many pages. Returns those that lack their scans, and why."""
        share = 1 + pages / _PDF_PAGES_IN_THE_LIMIT
        return await self._run(dict, who, "pdf.writer:write_pdf", job, self._limits, share=share)

    async def separator_sheet(self, who: Requester, text: str) -> bytes:
        """Draw a sheet whose barcode says `text`, as a PDF."""
        return await self._run(bytes, who, "image.barcodes:separator_sheet", text)
