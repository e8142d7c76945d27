"""Windows of mixed papers, lengths and modes: the scheduler's memory and /dev/shm, over time."""

import asyncio
import random
import shutil

from pagestream import AsyncClient
from tests.bench import rivals
from tests.bench.rounds import compare, machine
from tests.support import pages
from tests.support.waiting import all_free, collect, eventually

FLAGS = {"model": "", "windows": 500}
# At 100 dpi: A4, Letter, Legal, A4 on its side, a receipt and a card.
PAPERS = [(827, 1169), (850, 1100), (850, 1400), (1169, 827), (300, 1200), (400, 600)]
# Most windows are short, to save time.
LENGTHS = {1: 70, 2: 15, 3: 8, 5: 5, 10: 2}
# The windows of two sessions that run side by side.
WINDOWS = {"gundam": 5, "base": 15}
SHM_MIB, MOST_GROWTH = 1024, 1.05


def shm_mib():
    return shutil.disk_usage("/dev/shm").used / 2**20


async def session(client, seed, mode):
    noise = random.Random(f"{mode} {seed}")
    async with await client.open(mode=mode, window=rivals.WINDOW, rotation=0) as opened:
        for length in noise.choices(list(LENGTHS), LENGTHS.values(), k=WINDOWS[mode]):
            drawn = (pages.printed(noise.random(), noise.choice(PAPERS)) for _ in range(length))
            await opened.push(await asyncio.to_thread(pages.as_tiff, drawn))
            await collect(opened.pages(until=await opened.flush()))
        await opened.finish()
        results = await collect(opened.pages())
    assert results[-1].context == "carried"
    return len(results)


def judge(scheduler, shm_at_rest, shm_peak):
    """The second fifth of the run against the last, since allocators settle during the first."""
    fifth = len(scheduler) // 5
    memory = compare("MiB of the scheduler", scheduler[fifth : 2 * fifth], scheduler[-fifth:])
    is_bounded = max(shm_at_rest) - min(shm_at_rest) < 1 and shm_peak <= SHM_MIB
    return {
        "scheduler_mib": memory,
        "shm_mib": {"at_rest": round(max(shm_at_rest), 1), "peak": round(shm_peak)},
        "passed": memory["ratio"] <= MOST_GROWTH and is_bounded,
    }


async def run(folder, model, windows):
    before, memory, at_rest, peak, count = shm_mib(), [], [], 0, 0
    flags = "--shm-mib", SHM_MIB, *(() if model else ("--page-cap", 4))
    if not model:
        rivals.scale_embedding_cache()
    with rivals.server_for(model, folder, *flags) as server:
        (scheduler,) = (p for p in server.family() if p.cmdline()[:1] == ["sglang::scheduler"])
        async with AsyncClient(server.address) as client:
            for seed in range(windows // sum(WINDOWS.values())):
                reading = asyncio.gather(*(session(client, seed, mode) for mode in WINDOWS))
                while not (await asyncio.wait([reading], timeout=0.05))[0]:
                    peak = max(peak, shm_mib() - before)
                count += sum(await reading)
                await eventually(lambda: all_free(client))
                memory.append(scheduler.memory_info().rss / 2**20)
                at_rest.append(shm_mib() - before)
                print(f"{count} pages: {memory[-1]:.0f} MiB, {at_rest[-1]:.1f} shared", flush=True)
    figures = {"model": rivals.name_of(model), "machine": machine(), "windows": windows}
    return figures | {"pages": count} | judge(memory, at_rest, peak)
