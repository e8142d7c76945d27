"""Deleting a session of 3 pages from SQLite among 100,000 pages, against among 10,000.

The other pages are put straight into the index, as for the search benchmark. Each deleted session
has a word of its own, which must be gone from the database's files afterwards.
"""

import itertools
import statistics
from contextlib import ExitStack

from pagestream import AsyncClient
from tests.bench import search
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support import pages
from tests.support.processes import FAKE, ServerProcess
from tests.support.waiting import collect

FLAGS = {"rounds": 5}
_DELETIONS = 7


async def side(stack, folder, count, leaks):
    server = stack.enter_context(ServerProcess(FAKE, folder))
    client = AsyncClient(server.address)
    await collect(client.read(pages.tiff([1, 2, 3]), "read"))
    search.fill(f"sqlite:///{folder}/data/pagestream.db", count)
    numbers = itertools.count()

    async def one():
        word = f"zqxjkvw{next(numbers)}"
        await collect(client.read(pages.tiff([1, 2, 3]), "brief"))
        await client.session("brief").correct(1, "", word)
        assert len(await collect(client.search(word))) == 1
        return await timed(client.session("brief").delete())

    async def milliseconds():
        median = statistics.median([await one() for _ in range(_DELETIONS)])
        files = (folder / "data").glob("pagestream.db*")
        leaks.extend(file.name for file in files if b"qxjkvw" in file.read_bytes())
        return 1000 * median

    return milliseconds


async def run(folder, rounds):
    leaks = []
    # Both leave the newest shard of the index about as full, at 1,811 and 1,699 of 2,048 pages.
    counts = {"baseline": 10_000, "pagestream": 100_000}
    with ExitStack() as stack:
        sides = {name: await side(stack, folder / name, n, leaks) for name, n in counts.items()}
        figures = compare("deletion", **await alternate("deletion", rounds, **sides))
    passed = figures["ratio"] <= 1.5 and not leaks
    return {"machine": machine(), "deletion": figures, "leaks": leaks, "passed": passed}
