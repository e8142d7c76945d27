"""Tokens a second with random weights of the real size, against SGLang's whole-document request.

It fails only if a side leaves text unwritten. A CPU only proves that the check runs, with the
small checkpoint.
"""

import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from tests.gpu import documents
from tests.rig import oracle, plugin
from tests.rig.engine import rig_engine

A4, WINDOW, MODE = (1240, 1754), 10, "base"
# The checkpoint, the tokens of a page, the pages of a document, and how many are read at once.
LOADS = {"cuda": ("v2-full", 300, 20, (1, 8, 32)), "cpu": ("v2", 16, 12, (1, 2))}
# The rig's record would slow both sides.
PLAIN = {plugin.RECORD: "", plugin.FORK: ""}


async def rates(read, batches, tokens_a_page):
    """The first batch warms up."""
    figures = {}
    for batch in batches:
        started = time.perf_counter()
        await asyncio.gather(*map(read, batch))
        figures[len(batch)] = tokens_a_page * sum(map(len, batch)) / (time.perf_counter() - started)
    return {count: round(rate, 1) for count, rate in figures.items()}


async def run(folder, device):
    variant, cap, pages, counts = LOADS[device]
    seeds, loop, complete = itertools.count(), asyncio.get_running_loop(), []

    def document():
        return documents.draw(folder, list(itertools.islice(seeds, pages)), [A4])

    batches = [[document() for _ in range(count)] for count in (1, *counts)]

    async def whole(paths):
        images = documents.as_png(paths)
        text = await loop.run_in_executor(threads, server.request, images, WINDOW, MODE)
        complete.append(text.count("<PAGE>") >= pages and len(text) >= pages * cap)

    async def windowed(paths):
        texts = await documents.read(engine, documents.split(paths, WINDOW, MODE, early=True))
        complete.append([len(text) for text in texts[1:]] == [cap] * (pages - 1))

    with (
        ThreadPoolExecutor(max(counts)) as threads,
        oracle.oracle(folder, cap, PLAIN, variant, device) as server,
    ):
        theirs = await rates(whole, batches, cap)
    async with rig_engine(variant, folder, PLAIN, device=device, page_cap=cap) as engine:
        ours = await rates(windowed, batches, cap)
    ratios = {count: round(ours[count] / theirs[count], 2) for count in counts}
    figures = {"checkpoint": variant, "sglang": theirs, "pagestream": ours, "ratios": ratios}
    return figures | {"passed": all(complete)}
