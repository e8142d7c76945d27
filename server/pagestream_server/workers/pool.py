"""Runs the render processes. One that crashes or hangs costs only the page that it was on."""

import asyncio
import logging
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pebble

from pagestream.v1.document_pb2 import Page
from pagestream_engine.protocol import Crop
from pagestream_page.geometry import Recognition
from pagestream_page.image import classifier
from pagestream_page.inputs import NO_MEMORY, InputFile, Limits, UnreadableError
from pagestream_page.options import RenderOptions
from pagestream_page.pdf.job import PdfJob
from pagestream_page.placement import Placement
from pagestream_page.results import Picture, Rendered
from pagestream_server.errors import StartupError, store_error
from pagestream_server.fair_queue import Cost, FairQueue, Requester
from pagestream_server.workers import process

log = logging.getLogger(__name__)

T = TypeVar("T")

# A text layer that takes more of the time limit is left to the engine.
_LAYER_TIME = 0.25
# A searchable PDF gets the time limit once more for so many pages.
_BOUND_IN_THE_LIMIT = 10
_CRASHED = pebble.ProcessExpired, BrokenProcessPool


def _job(name: str, _returns: type[T]) -> Callable[..., T]:
    """A function of `worker`, by name, so that the server itself imports no decoder."""
    return partial(process.run, name)


class RenderProcess:
    """Runs jobs in one worker process, which starts when it is first used.

    A Pebble pool breaks for good when an idle worker is killed, so each has a pool to itself.
    """

    def __init__(self) -> None:
        self._pool: pebble.ProcessPool | None = None

    async def run(self, job: Callable[..., T], args: tuple[Any, ...], seconds: float) -> T:
        """Run a job in the process and return its result. Raises TimeoutError after `seconds`."""
        if self._pool is not None and not self._pool.active:
            await self._discard()
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = pebble.ProcessPool(1, initializer=process.prepare, context=context)
        try:
            result: T = await asyncio.wrap_future(
                self._pool.schedule(process.bounded, [seconds, job, *args], timeout=seconds)
            )
        except BrokenProcessPool:
            await self._discard()
            raise
        return result

    async def _discard(self) -> None:
        pool, self._pool = self._pool, None
        await asyncio.to_thread(_stop, pool)

    def close(self) -> None:
        """Stop the process, and wait until it has ended."""
        _stop(self._pool)


def _stop(pool: pebble.ProcessPool | None) -> None:
    if pool is not None:
        pool.stop()
        pool.join()


class Ingest:
    """Shares jobs out among the render processes. A file that fails raises UnreadableError."""

    def __init__(
        self,
        processes: Sequence[RenderProcess],
        limits: Limits,
        orientation_model: str,
        lanes: int = 0,
    ) -> None:
        """`orientation_model` is "auto", "off" or a path. A bad path stops the start here.

        `lanes` of the processes are kept for tenants that have no job running.
        """
        self._limits = limits
        self._turns_scans = orientation_model != "off"
        is_path = orientation_model not in ("auto", "off")
        self._classifier = classifier.named(orientation_model) if is_path else None
        # The one used last goes first: it is running, and has the file open.
        self._idle = list(processes)
        self._queue, self._lanes = FairQueue(Cost(places=len(processes)), lanes), lanes

    async def start(self) -> None:
        """Start a render process, so that the first input does not wait for it.

        With a lane start them all, since any may be the one that is left for it.
        """
        first = self._idle if self._lanes else self._idle[-1:]
        try:
            await asyncio.gather(
                *(
                    self._run_on(one, os.getpid, seconds=self._limits.render_seconds)
                    for one in first
                )
            )
        except UnreadableError:
            raise StartupError("a render process cannot be started") from None

    async def count_pages(self, tenant: str, file: InputFile) -> int:
        """Check that a file can be read, and return how many pages it has."""
        who = Requester(tenant, urgent=True)
        return await self._run(who, _job("count_pages", int), file, self._limits)

    async def render(
        self, who: Requester, file: InputFile, index: int, target: Path, how: RenderOptions
    ) -> Rendered:
        """Prepare the page at `index`, from 0, and write its image to `target` if it needs one."""
        how = replace(how, turn_scans=self._turns_scans)
        job, rest = _job("render", Rendered), (self._limits, self._classifier)
        if how.text_layer:
            try:
                return await self._run(who, job, file, index, target, how, *rest, share=_LAYER_TIME)
            except UnreadableError as error:
                log.warning("a page goes without its text layer, since %s", error.cause)
        return await self._run(who, job, file, index, target, replace(how, text_layer=False), *rest)

    async def lay_out(
        self, who: Requester, found: Recognition, image: Path, confidence: bool
    ) -> Page:
        """Return the blocks and lines of a page that `render` wrote to `image`."""
        return await self._run(who, _job("lay_out", Page), found, image, confidence)

    async def regions(self, who: Requester, found: Recognition, image: Path) -> list[Crop]:
        """Return the regions of a page that `render` wrote to `image`, in reading order."""
        return await self._run(who, _job("regions", list), found, image)

    async def text_layer(
        self, who: Requester, file: InputFile, index: int, rotation: int
    ) -> Page | None:
        """Return the blocks and lines of a page that was born digital, turned by `rotation`."""
        job = _job("text_layer", Page)
        return await self._run(who, job, file, index, rotation, self._limits, share=_LAYER_TIME)

    async def picture(
        self, who: Requester, file: InputFile, index: int, placement: Placement, max_edge: int
    ) -> Picture:
        """Draw the page as `render` placed it, for people to look at. It is never enlarged."""
        job = _job("picture", Picture)
        return await self._run(who, job, file, index, placement, max_edge, self._limits)

    async def bind(self, who: Requester, job: PdfJob, pages: int) -> dict[int, str]:
        """Write a searchable PDF of so many pages. Returns those that lack their scans, and why."""
        share = 1 + pages / _BOUND_IN_THE_LIMIT
        return await self._run(who, _job("bind", dict), job, self._limits, share=share)

    async def separator_sheet(self, who: Requester, text: str) -> bytes:
        """Draw a sheet whose barcode says `text`, as a PDF."""
        return await self._run(who, _job("separator_sheet", bytes), text)

    async def _run(self, who: Requester, job: Callable[..., T], *args: Any, share: float = 1) -> T:
        """The job may take this `share` of the time limit."""
        async with self._queue.holding(who, Cost()):
            one = self._idle.pop()
            try:
                return await self._run_on(
                    one, job, *args, seconds=share * self._limits.render_seconds
                )
            finally:
                self._idle.append(one)

    async def _run_on(
        self, one: RenderProcess, job: Callable[..., T], *args: Any, seconds: float
    ) -> T:
        try:
            try:
                return await one.run(job, args, seconds)
            except _CRASHED:
                # The worker may have been killed for no fault of this file.
                return await one.run(job, args, seconds)
        except _CRASHED:
            raise UnreadableError("CORRUPT_INPUT", "it crashes the decoder") from None
        except TimeoutError:
            raise UnreadableError(
                "INPUT_TOO_LARGE", f"it takes over {seconds:g} s to decode"
            ) from None
        except OSError as error:
            raise store_error("scratch folder", error) from error
        except UnreadableError:
            raise
        except MemoryError:
            raise UnreadableError("INPUT_TOO_LARGE", NO_MEMORY) from None
        except Exception as error:
            # Our own fault, and it would come again each time that the session was taken up.
            log.exception("a render process failed")
            cause = f"the server failed to prepare it ({type(error).__name__})"
            raise UnreadableError("CORRUPT_INPUT", cause) from None
