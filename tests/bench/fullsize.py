"""A full-size checkpoint with random weights reads two windows on the CPU, in each mode.

It writes 7 GB to .cache/rig, and needs about 12 GB of memory.
"""

import time

from pagestream import AsyncClient
from tests.support import pages
from tests.support.processes import ServerProcess
from tests.support.waiting import all_free, collect, eventually

A4 = (2480, 3508)


async def run(folder):
    figures = {"passed": True}
    flags = "--kv-slots", 16384, "--engine-timeout", 1800
    with ServerProcess(("tests.rig", "v2-full"), folder, *flags) as server:
        async with AsyncClient(server.address) as client:
            for mode in ("base", "gundam"):
                session, started = await client.open(window=1, mode=mode), time.monotonic()
                await session.push(pages.printed(1, A4))
                await session.push(pages.printed(2, A4))
                await eventually(lambda: all_free(client), 3000)
                (tail,) = (folder / "data/blobs").glob("*/tails/*")
                size = tail.stat().st_size
                await session.finish()
                results = await collect(session.pages())
                figures[mode] = {
                    "seconds_a_page": round((time.monotonic() - started) / 2, 1),
                    "tail_mb": round(size / 1e6, 1),
                    "kv_tokens": [page.kv_tokens for page in results],
                }
                figures["passed"] &= [page.context for page in results] == ["fresh", "carried"]
                await eventually(lambda: all_free(client))
    return figures
