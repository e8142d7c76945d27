"""A search for a rare word among 100,000 pages, against one among 10,000, on both databases.

Three pages that were read have the word. The others are put straight into the index, each with
300 words of a book and some numbers.
"""

import random
import statistics
from contextlib import ExitStack

import sqlalchemy as sa

from pagestream import AsyncClient
from pagestream_page.terms import terms
from pagestream_server.store.records import Record
from pagestream_server.store.sqlite_index import SqliteIndex
from tests.bench import shelves
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support import pages, services
from tests.support.processes import FAKE, ServerProcess
from tests.support.waiting import collect

FLAGS = {"rounds": 5}
_SESSION = 1000


def fill(url, count):
    rng, words = random.Random(1), terms(" ".join(shelves.vocabulary())).split()
    sessions, texts = Record.metadata.tables["sessions"], Record.metadata.tables["texts"]
    with (engine := sa.create_engine(url)).begin() as database:
        model = dict(database.execute(sa.select(sessions)).mappings().one())
        for key in map(str, range(count // _SESSION)):
            database.execute(sa.insert(sessions), model | {"key": key, "id": key})
            found = (
                " ".join(
                    [*rng.choices(words, k=300), *(str(rng.getrandbits(24)) for _ in range(5))]
                )
                for _ in range(_SESSION)
            )
            rows = [{"page": page, "terms": text} for page, text in enumerate(found, 1)]
            database.execute(sa.insert(texts).values(session=key, excluded=False), rows)
        if engine.dialect.name == "postgresql":
            # As autovacuum does within a minute.
            database.execute(sa.text("ANALYZE texts"))
            database.execute(sa.text("SELECT gin_clean_pending_list('texts_index')"))
        else:
            added = sa.select(texts.c.id, texts.c.terms).where(texts.c.session != model["key"])
            SqliteIndex(database).add(map(tuple, database.execute(added).all()))
    engine.dispose()


async def side(stack, folder, cluster, count):
    flags, variables = cluster.new_store() if cluster else ([], {})
    server = stack.enter_context(ServerProcess(FAKE, folder, *flags, env=variables))
    client = AsyncClient(server.address)
    await collect(client.read(pages.tiff([1, 2, 3]), "read"))
    url = (
        flags[1].replace(":", "+psycopg:", 1) if flags else f"sqlite:///{folder}/data/pagestream.db"
    )
    fill(url, count)
    assert len(await collect(client.search("chain"))) == 3

    async def milliseconds():
        return 1000 * statistics.median(
            [await timed(collect(client.search("chain"))) for _ in range(50)]
        )

    return milliseconds


async def run(folder, rounds):
    figures = {}
    with services.cluster() as cluster:
        for name, store in ("sqlite", None), ("postgresql", cluster):
            with ExitStack() as stack:
                sides = {
                    label: await side(stack, folder / name / label, store, count)
                    for label, count in (("baseline", 10_000), ("pagestream", 100_000))
                }
                figures[name] = compare(name, **await alternate(name, rounds, **sides))
    return {
        "machine": machine(),
        **figures,
        "passed": all(f["ratio"] <= 3 for f in figures.values()),
    }
