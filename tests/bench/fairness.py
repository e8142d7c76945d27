"""The time for one tenant's single page while another fills the server, against its quiet time."""

import asyncio
import itertools
import statistics

from pagestream import AsyncClient
from tests.bench import rivals
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import machine, timed
from tests.support import pages
from tests.support.waiting import collect, eventually

FLAGS = {"model": "", "mode": "base", "samples": 10, "loads": "books,slow,crowd"}
TOKENS = {"heavy": "h" * 32, "light": "l" * 32}
MARK = 3
_seeds = itertools.count()


def books():
    return [rivals.stamped(rivals.FLAGS["document"], 100, f"book {n}") for n in range(20)]


def slow():
    return [existing(DOCUMENTS.parents[1] / "default-cases/slow-nested-forms.pdf")] * 20


def crowd():
    """More than --max-active-sessions."""
    return [pages.as_tiff(pages.printed(next(_seeds)) for _ in range(2)) for _ in range(300)]


LOADS = {load.__name__: load for load in (books, slow, crowd)}


async def single_pages(client, mode, samples):
    seconds = []
    for _ in range(samples):
        page = pages.printed(next(_seeds))
        seconds.append(await timed(collect(client.read([page], mode=mode))))
        await asyncio.sleep(1)
    return seconds


async def under_load(heavy, light, files, mode, samples):
    async def feed(session, file):
        await session.push(file)
        await session.finish()

    async def is_idle():
        return not (await heavy.info()).active_sessions

    sessions = [await heavy.open(mode=mode) for _ in files]
    uploading = await timed(asyncio.gather(*map(feed, sessions, files)))
    seconds = await single_pages(light, mode, samples)
    active = (await heavy.info()).active_sessions
    assert active, "the load ended too soon"
    await asyncio.gather(*(session.delete() for session in sessions))
    await eventually(is_idle, 120)
    return seconds, {"active_sessions": active, "seconds_of_uploading": round(uploading, 1)}


def judge(quiet, loaded):
    usual = statistics.median(quiet)
    times = sorted(round(seconds / usual, 2) for seconds in loaded)
    return {"quiet_seconds": round(usual, 2), "times": times, "passed": times[-1] <= MARK}


async def run(folder, model, mode, samples, loads):
    tokens, figures = folder / "tokens.toml", {}
    tokens.write_text("".join(f"{name}.tokens = ['{key}']\n" for name, key in TOKENS.items()))
    with rivals.server_for(model, folder, "--tokens-file", tokens) as server:
        # With no patience, a refusal as overloaded is an error.
        async with (
            AsyncClient(server.address, token=TOKENS["heavy"]) as heavy,
            AsyncClient(server.address, token=TOKENS["light"], patience=0) as light,
        ):
            await single_pages(light, mode, 1)
            for name in loads.split(","):
                files = LOADS[name]()
                quiet = await single_pages(light, mode, 3)
                loaded, load = await under_load(heavy, light, files, mode, samples)
                figures[name] = judge(quiet, loaded) | load
                print(name, figures[name], flush=True)
    return {
        "model": rivals.name_of(model),
        "machine": machine(),
        "mode": mode,
        **figures,
        "passed": all(figure["passed"] for figure in figures.values()),
    }
