"""Tokens from an engine that costs nothing, read straight from it or through the server."""

import asyncio
import contextlib
import gc
import os
import time
import uuid
from dataclasses import dataclass, field

import numpy as np
import psutil

from pagestream import AsyncClient
from pagestream_engine.protocol import Delta, EngineSettings, Window
from tests.bench.watching import watch
from tests.fakes import firehose
from tests.support import pages
from tests.support.processes import ServerProcess, engine_process

SECONDS = 15
PAGES = 10
PERCENTILES = 1, 10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.9


@dataclass
class Flow:
    tokens_a_second: float
    p50_ms: float
    p99_ms: float
    # Of one core, for the process that is measured.
    busy: float
    # The share of the time in which the host of a virtual machine gave its cores to others.
    stolen: float
    # The delay in milliseconds at each of PERCENTILES.
    delays: list = field(repr=False)


class Tap:
    """Keeps what arrives, and counts it only afterwards."""

    def __init__(self, sessions):
        self._silent, self._flowing = set(range(sessions)), asyncio.Event()
        self._arrivals = []

    def take(self, session, text):
        self._arrivals.append((text, time.monotonic()))
        self._silent.discard(session)
        if not self._silent:
            self._flowing.set()

    async def measure(self, readers, process):
        tasks = [asyncio.create_task(reader) for reader in readers]
        # A collection in this process would count as the server's delay.
        gc.disable()
        try:
            flowing = asyncio.create_task(self._flowing.wait())
            await asyncio.wait([flowing, *tasks], timeout=300, return_when=asyncio.FIRST_COMPLETED)
            assert flowing.done(), f"{len(self._silent)} sessions got no text"
            await asyncio.sleep(2)
            self._arrivals, started, used = [], time.monotonic(), sum(process.cpu_times()[:2])
            psutil.cpu_times_percent()
            done, _ = await asyncio.wait(tasks, timeout=SECONDS)
            seconds, used = time.monotonic() - started, sum(process.cpu_times()[:2]) - used
            stolen = psutil.cpu_times_percent().steal / 100
            assert not done, f"a stream ended early: {done.pop()}"
        finally:
            gc.enable()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        ages = [age for arrival in self._arrivals for age in firehose.ages(*arrival)]
        p50, p99, *delays = (1000 * np.percentile(ages, (50, 99, *PERCENTILES))).round(1).tolist()
        return Flow(round(len(ages) / seconds), p50, p99, round(used / seconds, 2), stolen, delays)


def pin(process, cores):
    for thread in process.threads():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


async def direct(sessions):
    tap = Tap(sessions)

    async def read(number):
        names = [f"{number}-{page}" for page in range(PAGES)]
        async for event in engine.read(Window(id=str(number), mode="base", index=0, pages=names)):
            if isinstance(event, Delta):
                tap.take(number, event.text)

    async with engine_process(EngineSettings(), firehose.COMMAND) as (engine, _):
        return await tap.measure(map(read, range(sessions)), psutil.Process())


async def served(folder, sessions):
    """The server has one core. The engine, the render process and the readers share the others."""
    cores, tap = os.sched_getaffinity(0), Tap(sessions)
    own, file = {min(cores)}, pages.tiff(range(PAGES))

    def take(number, response):
        if response.HasField("delta"):
            tap.take(number, response.delta.text)

    flags = "--max-active-sessions", sessions
    with ServerProcess(("tests.fakes.firehose",), folder / uuid.uuid4().hex, *flags) as server:
        async with AsyncClient(server.address) as client:
            opened = [await client.open(f"s{n}", rotation=0) for n in range(sessions)]
            for session in opened:
                async with session:
                    await session.push(file)
            await asyncio.gather(*(session.finish() for session in opened))
            process, *others = server.family()
            for other in (*others, psutil.Process()):
                pin(other, cores - own)
            pin(process, own)
            try:
                watching = watch(server.address, [session.id for session in opened], take)
                return await tap.measure([watching], process)
            finally:
                pin(psutil.Process(), cores)
                await asyncio.gather(*(session.close() for session in opened))
                server.kill()
