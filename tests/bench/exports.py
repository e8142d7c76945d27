"""The time and the memory of each export of 1,000 pages, against that of 100."""

import asyncio
from functools import partial

from pagestream.formats import FORMATS
from tests.bench import shelves
from tests.bench.rounds import alternate, compare, machine, timed

FLAGS = {"rounds": 3, "formats": ",".join(FORMATS)}
SHORT, LONG = 100, 1000


async def run(folder, rounds, formats):
    figures, peaks = {}, {}
    async with shelves.holding(folder, SHORT, LONG) as (server, client):

        async def drain(length, format):
            async for _ in client.session(str(length)).export(format):
                pass

        async def peak(length, format):
            most, draining = 0, asyncio.create_task(drain(length, format))
            while not (most and draining.done()):
                most = max(most, server.resident_bytes())
                await asyncio.sleep(0.05)
            await draining
            return most >> 20

        for format in formats.split(","):
            peaks[format] = [await peak(length, format) for length in (SHORT, SHORT, LONG)][1:]
            sides = {
                name: partial(lambda *asked: timed(drain(*asked)), length, format)
                for name, length in (("baseline", SHORT), ("pagestream", LONG))
            }
            figures[format] = compare(format, **await alternate(format, rounds, **sides))["ratio"]
    is_flat = all(long <= 1.1 * short for short, long in peaks.values())
    return {
        "machine": machine(),
        "ratios": figures,
        "peak_mib": peaks,
        "passed": is_flat and max(figures.values()) <= 12,
    }
