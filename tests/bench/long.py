"""A long PDF on the rig in base mode: order, context, and KV and memory page by page."""

import asyncio

from pagestream import AsyncClient
from tests.bench.corpus import DOCUMENTS, existing
from tests.support.processes import RIG, ServerProcess
from tests.support.waiting import all_free, eventually

FLAGS = {"document": str(DOCUMENTS / "long-riscv-spec.pdf"), "plot": ""}
WINDOW, SPAN, WARM_UP = 10, 50, 30


def draw(path, kv, memory):
    import matplotlib.pyplot as plt

    figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7.5, 4), layout="constrained")
    numbers = range(1, len(kv) + 1)
    top.plot(numbers, kv)
    top.set(ylabel="KV tokens held", ylim=(0, 1.3 * max(kv)))
    top.set_title("Random weights (the rig) on 2 CPU cores, base mode, windows of 10", size=10)
    bottom.plot(numbers, [size / 2**30 for size in memory])
    bottom.set(xlabel="page", ylabel="resident GiB", ylim=(0, 1.3 * max(memory) / 2**30))
    for axes in (top, bottom):
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


async def run(folder, document, plot):
    document = existing(document)
    results, memory, peak = [], [], 0

    async def sample(server):
        nonlocal peak
        while True:
            peak = max(peak, await asyncio.to_thread(server.resident_bytes))
            await asyncio.sleep(0.1)

    with ServerProcess(RIG, folder) as server:
        async with AsyncClient(server.address) as client:
            sampling = asyncio.create_task(sample(server))
            async for page in client.read([document], "long", window=WINDOW, mode="base"):
                results.append(page)
                memory.append(max(peak, server.resident_bytes()))
                peak = 0
            sampling.cancel()
            count = (await client.session("long").status()).page_count
            await eventually(lambda: all_free(client))

    kv = [page.kv_tokens for page in results]
    if plot:
        draw(plot, kv, memory)
    read = [page for page in results if page.status != "blank"]
    kv_peaks = max(kv[:SPAN]), max(kv[-SPAN:])
    memory_peaks = max(memory[WARM_UP : WARM_UP + SPAN]), max(memory[-SPAN:])
    ratios = [last / first for first, last in (kv_peaks, memory_peaks)]
    in_order = [page.number for page in results] == list(range(1, count + 1))
    carried = sum(page.context == "carried" for page in read[WINDOW:])
    return {
        "pages": count,
        "blank": count - len(read),
        "once_and_in_order": in_order,
        "carried_after_first_window": f"{carried} of {len(read) - WINDOW}",
        "peak_kv_first_and_last_50": kv_peaks,
        "peak_mib_warm_and_last_50": [size >> 20 for size in memory_peaks],
        "kv_ratio": round(ratios[0], 3),
        "memory_ratio": round(ratios[1], 3),
        "passed": in_order
        and carried == len(read) - WINDOW
        and all(abs(ratio - 1) <= 0.1 for ratio in ratios),
    }
