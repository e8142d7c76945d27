"""Idle sessions on the rig: what they hold, what they cost a newcomer, and that they go on."""

import asyncio
import itertools
import statistics
import time

from pagestream import AsyncClient
from tests.support import pages
from tests.support.processes import RIG, ServerProcess
from tests.support.waiting import all_free, collect, eventually

FLAGS = {"sessions": 500}
AT_ONCE, WARM_UP, SAMPLES = 16, 3, 30
_seeds = itertools.count()


async def read_a_page(session):
    await session.push(pages.printed(next(_seeds)))
    return (await collect(session.pages(until=await session.flush())))[-1]


async def first_result_seconds(client):
    started = time.monotonic()
    session = await client.open(window=1, mode="base")
    await read_a_page(session)
    seconds = time.monotonic() - started
    await session.delete()
    await eventually(lambda: all_free(client))
    return seconds


async def run(folder, sessions):
    some = asyncio.Semaphore(AT_ONCE)

    async def step(session):
        async with some:
            return await read_a_page(session)

    # The cache is too small for them all, so some tails come back from the blob store.
    flags = "--max-running", 4, "--tail-cache-mib", 100
    with (
        ServerProcess(RIG, folder / "crowded", *flags) as server,
        ServerProcess(RIG, folder / "empty", *flags) as twin,
    ):
        async with AsyncClient(server.address) as client, AsyncClient(twin.address) as baseline:
            # Each keeps its stream open, as a scanner that has paused does.
            opened = [await client.open(window=1, mode="base") for _ in range(sessions)]
            await asyncio.gather(*map(step, opened))
            await eventually(lambda: all_free(client))
            usage = (await client.info()).usage
            # In turns, because a shared machine's speed drifts from one minute to the next.
            pairs = [
                [await first_result_seconds(side) for side in (baseline, client)]
                for _ in range(WARM_UP + SAMPLES)
            ]
            empty, crowded = map(statistics.median, zip(*pairs[WARM_UP:], strict=True))
            carried = sum(p.context == "carried" for p in await asyncio.gather(*map(step, opened)))
    return {
        "idle_sessions": sessions,
        "kv_slots_held": usage.total_kv_slots - usage.free_kv_slots,
        "rows_held": usage.total_rows - usage.free_rows,
        "first_result_seconds_empty": round(empty, 3),
        "first_result_seconds_crowded": round(crowded, 3),
        "ratio": round(crowded / empty, 3),
        "went_on_carried": carried,
        "passed": crowded / empty <= 1.2 and carried == sessions,
    }
