"""The wait from a scanner's last page to the finished document, against the whole-document path."""

import asyncio
import itertools
import time

from tests.bench import rivals
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support.waiting import collect

# `slower` is the time between two pages, over the time that the engine takes for one.
FLAGS = rivals.FLAGS | {"pages": 100, "slower": 1.2, "rounds": 3}


async def wait_after_scanning(client, images, interval, mode):
    async with await client.open(mode=mode) as session:
        reading = asyncio.create_task(collect(session.pages()))
        started = time.perf_counter()
        for count, image in enumerate(images):
            # From when it was due, so that a late upload counts as waiting.
            due = started + count * interval
            await asyncio.sleep(due - time.perf_counter())
            await session.push(image)
        await session.finish()
        results = await reading
        await session.markdown()
        waited = time.perf_counter() - due
    rivals.check_carried(results, len(images))
    return waited


def judge(waits, page_times):
    """Every round must meet the mark.

    The baseline waits for all the pages, so the ratio grows with their count. Page-times do not.
    """
    shares = [
        ours / theirs for theirs, ours in zip(waits["baseline"], waits["pagestream"], strict=True)
    ]
    return {
        "seconds_of_waiting": compare("seconds of waiting", **waits),
        "page_times_of_waiting": {
            side: [round(wait / a_page, 1) for wait, a_page in zip(rounds, page_times, strict=True)]
            for side, rounds in waits.items()
        },
        "times_shorter": [round(1 / share, 1) for share in shares],
        "passed": max(shares) <= 1 / 30,
    }


async def run(folder, model, mode, document, pages, slower, rounds):
    stamps, page_times = itertools.count(), []

    async def scans():
        return await both.draw(rivals.stamped(document, pages, f"scan {next(stamps)}"))

    async def whole():
        request = await both.sglang()
        # Its client draws nothing here: a scanner gives both sides the same PNGs.
        return await timed(request(await scans()))

    async def streamed():
        client = await both.pagestream()
        # Anew for each round, since a machine's speed can drift by more than the scanner's slack.
        page_times.append(await timed(collect(client.read(await scans(), mode=mode))) / pages)
        print(f"the engine reads a page in {page_times[-1]:.3f} s")
        return await wait_after_scanning(client, await scans(), slower * page_times[-1], mode)

    async with rivals.Rivals(folder, model, mode, document) as both:
        waits = await alternate("seconds of waiting", rounds, baseline=whole, pagestream=streamed)
    return {
        "model": rivals.name_of(model),
        "machine": machine(),
        "mode": mode,
        "pages": pages,
        "seconds_a_page_engine": [round(a_page, 3) for a_page in page_times],
        **judge(waits, page_times),
    }
