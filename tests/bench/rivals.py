"""One model, served by Pagestream and by SGLang's own HTTP server, and documents for both."""

import asyncio
import contextlib
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import psutil
import pymupdf

from pagestream import AsyncClient
from pagestream_engine.sglang.launch import STREAM_INTERVAL
from pagestream_engine.sglang.profiles.base import PAGE_CAP
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import timed
from tests.rig import oracle, plugin
from tests.rig.checkpoint import PAGE_CAP as RIG_PAGE_CAP
from tests.support.processes import RIG, ServerProcess
from tests.support.waiting import collect

# No model is the rig.
FLAGS = {"model": "", "mode": "base", "document": str(DOCUMENTS / "long-riscv-spec.pdf")}
WINDOW = 10


def name_of(model):
    return model or "rig (random weights)"


def server_for(model, folder, *flags):
    flags = "--render-workers", min(os.cpu_count(), 8), *flags
    if model:
        return ServerProcess(("pagestream_server",), folder, "--model", model, *flags)
    return ServerProcess(RIG, folder, *flags)


def scale_embedding_cache():
    """Let SGLang's cache hold as many of the rig's pages as its 100 MB do of the real model's."""
    os.environ["SGLANG_VLM_CACHE_SIZE_MB"] = "20"


def stamped(document, count, stamp):
    """A PDF of the first pages. With a stamp of its own, none is blank or in any cache."""
    with pymupdf.open(existing(document)) as pdf:
        assert len(pdf) >= count, f"{document} has fewer than {count} pages"
        pdf.select(range(count))
        for page in pdf:
            page.insert_text((30, 30), f"{stamp}, sheet {page.number + 1}", fontsize=14)
        return pdf.tobytes(garbage=1)


def as_png(path, index):
    """As Baidu's client draws a page."""
    with pymupdf.open(path) as pdf:
        return pdf[index].get_pixmap(dpi=300).tobytes("png")


def lost_tails(results):
    """The numbers of the pages that should have been carried, and were not.

    Real weights may loop on a page. It is then read again alone, and the next window starts fresh.
    """
    read = [page for page in results if page.status != "blank"]
    return [
        page.number
        for at, page in enumerate(read[WINDOW:], WINDOW)
        if page.context != "carried"
        and not (
            page.context == "fresh"
            and any(p.status == "looped" or p.attempt > 1 for p in read[at - WINDOW : at + 1])
        )
    ]


def check_carried(results, count):
    assert [page.number for page in results] == list(range(1, count + 1))
    assert not [page for page in results if page.status in ("failed", "blank")]
    assert lost_tails(results) == []


class Spent(NamedTuple):
    """Seconds on the clock, of CPU in SGLang's scheduler, and of CPU in all else."""

    clock: float
    model: float
    host: float


def _cpu_seconds(processes):
    """Those of SGLang's scheduler and of the others, with their children that have ended."""
    model = host = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            seconds = sum(process.cpu_times()[:4])
            if "sglang::scheduler" in "".join(process.cmdline()):
                model += seconds
            else:
                host += seconds
    return model, host


class Rivals(contextlib.AsyncExitStack):
    """Each is started and warmed when it is first asked for. A GPU holds only one at a time."""

    def __init__(self, folder, model, mode, document, drawing=None):
        super().__init__()
        self._folder, self._model, self.mode, self.document = folder, model, mode, document
        self._running, self._pids = {}, {}
        self.push_async_callback(self._stop)
        self._drawing = drawing or self.enter_context(
            ProcessPoolExecutor(None, get_context("spawn"))
        )

    async def _stop(self):
        while self._running:
            await self._running.popitem()[1][0].aclose()

    async def _started(self, start):
        if start not in self._running:
            if self._model:
                await self._stop()
            async with contextlib.AsyncExitStack() as stack:
                started = await start(stack, stamped(self.document, WINDOW + 2, "warm-up"))
                self._running[start] = stack.pop_all(), started
        return self._running[start][1]

    async def _start_pagestream(self, stack, warm_up):
        # The baseline does not read a page again either.
        flags = ("--retries", 0) if self._model else ("--kv-slots", oracle.KV_SLOTS)
        server = stack.enter_context(server_for(self._model, self._folder, *flags))
        self._pids["pagestream"] = server.process.pid
        client = await stack.enter_async_context(AsyncClient(server.address))
        await collect(client.read(warm_up, window=WINDOW, mode=self.mode))
        return client

    async def _start_sglang(self, stack, warm_up):
        # Its default, a message for every token, would cost it more than Pagestream pays.
        alike = {"stream-interval": STREAM_INTERVAL}
        if self._model:
            server = stack.enter_context(
                oracle.on_a_gpu(self._folder, self._model, PAGE_CAP, **alike)
            )
        else:
            # The rig's record of each token would slow it.
            plain = {plugin.RECORD: ""}
            server = stack.enter_context(oracle.oracle(self._folder, RIG_PAGE_CAP, plain, **alike))
        self._pids["baseline"] = server.process.pid

        async def request(images):
            text = await asyncio.to_thread(server.request, images, WINDOW, self.mode, 3600)
            assert text.count("<PAGE>") >= len(images), "SGLang left pages unread"

        await request(await self.draw(warm_up))
        return request

    async def pagestream(self):
        """A client of the server."""
        return await self._started(self._start_pagestream)

    async def sglang(self):
        """A function that sends PNGs as one whole-document request."""
        return await self._started(self._start_sglang)

    async def measure(self, side, work):
        """What the work takes of this side's server, and of the client with its drawing."""
        me, idle = psutil.Process(), {pid for name, pid in self._pids.items() if name != side}

        def used():
            children = [child for child in me.children() if child.pid not in idle]
            below = [one for child in children for one in child.children(recursive=True)]
            return _cpu_seconds([me, *children, *below])

        before = used()
        clock = await timed(work)
        return Spent(clock, *(now - then for now, then in zip(used(), before, strict=True)))

    async def draw(self, pdf):
        """Its pages as PNGs, drawn on all cores."""
        with tempfile.NamedTemporaryFile(suffix=".pdf", dir=self._folder) as file:
            file.write(pdf)
            file.flush()
            count = pymupdf.open(stream=pdf).page_count
            pages = [self._drawing.submit(as_png, file.name, index) for index in range(count)]
            return await asyncio.gather(*map(asyncio.wrap_future, pages))
