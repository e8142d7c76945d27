"""Has SGLang retract several sessions' windows at once."""

import asyncio

from tests.rig.engine import book
from tests.rig.steering import Steer
from tests.support.waiting import all_free, collect, eventually

SESSIONS = 3


async def read_side_by_side(engine, client, is_crowded):
    """Each session reads two windows. Their second ones meet in a pool that may hold only one."""
    sessions = [await client.open(window=2, mode="base") for _ in range(SESSIONS)]

    async def read_window(session, first):
        await session.push(book(2, first))
        await collect(session.pages(until=await session.flush()))

    for at, session in enumerate(sessions):
        await read_window(session, 4 * at)
    engine.steer(*[Steer(crowd=SESSIONS)] * SESSIONS * is_crowded)
    await asyncio.gather(*(read_window(one, 4 * at + 2) for at, one in enumerate(sessions)))
    results = [await collect(session.results(partial=True)) for session in sessions]
    await asyncio.gather(*(session.delete() for session in sessions))
    await eventually(lambda: all_free(client))
    contexts = ["fresh"] * 2 + ["carried"] * 2
    assert [[page.context for page in pages] for pages in results] == [contexts] * SESSIONS
    assert sum(pages[2].attempt > 1 for pages in results) == (SESSIONS - 1) * is_crowded
    return [[page.raw for page in pages] for pages in results]
