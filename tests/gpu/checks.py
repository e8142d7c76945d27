"""Is the text right, and is the memory constant? These use the small checkpoint."""

import asyncio
import json
import random

from msgspec.structs import replace

from tests.gpu import documents
from tests.rig import oracle, plugin
from tests.rig.engine import rig_engine
from tests.support.waiting import eventually

CHECKS = ["tokens", "tail", "memory"]
# A page's text crosses a block of 32 tokens.
CAP = 40
# Gundam cuts these into 2, 2 and 6 tiles, and the papers into 6, 12, 15, 6, 4 and none.
SIZES = [(660, 1320), (1320, 660), (700, 1050)]
PAPERS = [(827, 1169), (850, 1100), (850, 1400), (1169, 827), (400, 1600), (400, 600)]
PAGES, WINDOW, MODES = 7, 3, ("base", "gundam")
MEMORY_WINDOWS = {"cuda": 100, "cpu": 20}
# What the device may gain after its first fifth of the windows.
MOST_GROWTH_MIB = 2


def ids(windows):
    return [window["ids"] for window in windows]


def facts(engine):
    """What the rig's plugin saw in the scheduler, whenever it was asked whether it is free."""
    lines = (engine.folder / "facts").read_text().splitlines()
    return [json.loads(line) for line in lines]


async def windows_of(engine, windows):
    engine.record.take()
    await documents.read(engine, windows)
    await eventually(engine.is_free)
    return engine.record.take()


async def same_ids(engine, paths, theirs, early):
    return {
        mode: ids(await windows_of(engine, documents.split(paths, WINDOW, mode, early))) == expected
        for mode, expected in theirs.items()
    }


async def tokens(engine, paths, theirs):
    """Windows that are sent early, against SGLang's whole-document request."""
    same = await same_ids(engine, paths, theirs, early=True)
    ran = {name: facts(engine)[-1][name] for name in ("overlap", "graphs")}
    is_as_served = all(ran.values()) or engine.info.device == "cpu"
    return {"same": same, **ran, "passed": all(same.values()) and is_as_served}


async def tail(engine, paths, theirs):
    """Windows whose tails leave the device and come back. Without its tail, one must differ."""
    same = await same_ids(engine, paths, theirs, early=False)
    last = replace(documents.split(paths, WINDOW, "base", early=False)[-1], tail_in=None)
    (alone,) = ids(await windows_of(engine, [last]))
    differs = alone[-CAP:] != theirs["base"][-1][-CAP:]
    return {"same": same, "differs_without": differs, "passed": all(same.values()) and differs}


async def memory(engine, *_):
    """What the scheduler's tensors take, after windows of mixed papers and lengths."""
    noise, held = random.Random(0), []
    count = MEMORY_WINDOWS[engine.info.device]
    # Buffers that grow to the largest input are no leak, so the largest comes first.
    lengths = [4, *(noise.randint(1, 3) for _ in range(count // 2 - 1))]
    for number, length in enumerate(lengths):
        sizes = noise.sample(PAPERS, 2) if number else [PAPERS[2]]
        seeds = range(10 * number, 10 * number + length + 1)
        paths = documents.draw(engine.folder, seeds, sizes)
        await windows_of(engine, documents.split(paths, length, "gundam", early=False))
        # The scheduler keeps its last batch, so that is always the same one.
        await windows_of(engine, [engine.window(0, 1)])
        held.append(round(facts(engine)[-1]["bytes"] / 2**20, 1))
    early = max(held[: len(held) // 5])
    return {"windows": count, "mib": held, "passed": max(held) - early <= MOST_GROWTH_MIB}


async def run(folder, device, names):
    """Yields each check's figures. SGLang's own server has left the device before ours starts."""
    paths, theirs = documents.draw(folder, range(PAGES), SIZES), {}
    if names != ["memory"]:
        images = documents.as_png(paths)
        with oracle.oracle(folder, CAP, device=device) as whole:
            for mode in MODES:
                theirs[mode] = ids(await asyncio.to_thread(whole.read, images, WINDOW, mode))
                assert len(theirs[mode]) == -(-PAGES // WINDOW), "SGLang did not split"
    # CUDA does not survive a fork. SGLang's cache of embeddings would take long to fill.
    env = {plugin.FACTS: folder / "facts", plugin.FORK: "", "SGLANG_VLM_CACHE_SIZE_MB": 1}
    limits = {"kv_slots": oracle.KV_SLOTS, "max_running": oracle.MAX_RUNNING}
    async with rig_engine("v2", folder, env, device=device, page_cap=CAP, **limits) as engine:
        for check in (tokens, tail, memory):
            if check.__name__ in names:
                yield check.__name__, await check(engine, paths, theirs)
