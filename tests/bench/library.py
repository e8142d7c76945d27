"""The browser app on a library of 10,000 documents, against one of 100.

It times opening the list, and four searches, each from the address until the rows are shown. A few
documents are read, and the others are copies of their rows with other words and names. Of every 100
documents, 5 are the parts of a stack. The server itself works out the parts and indexes the names.
"""

import asyncio
import random
import shutil
import statistics
import time
from contextlib import AsyncExitStack
from functools import partial

import sqlalchemy as sa
from playwright.async_api import async_playwright

from pagestream.v1.session_pb2 import Event
from pagestream_page.terms import terms, text_of
from pagestream_server.store import database
from pagestream_server.store.records import Record
from pagestream_server.store.sqlite_index import SqliteIndex
from tests.bench import shelves
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support.gateways import http, web_command

FLAGS = {"rounds": 7, "documents": 10_000}
_BASELINE = 100
_PARTS = 5
# So many documents have the rare word, and as many the name.
_PLANTED = 3
_QUERIES = {"open": "", "rare": "zanzibar", "common": "the", "prefix": "co", "name": "quillfeather"}
_TABLES = Record.metadata.tables


def _rewritten(row, key, words, extra):
    """A copy of an event. If it is a result, it has other words."""
    event = Event.FromString(row["payload"])
    for block in event.page.blocks[:1]:
        block.text = " ".join([*words(), extra])
    return row | {"session": key, "payload": event.SerializeToString()}, event.page


def fill(data, count):
    """Add sessions until there are `count` documents, beside the two that were read."""
    rng, vocabulary = random.Random(1), shelves.vocabulary()
    words = partial(rng.choices, vocabulary, k=300)
    lengths = ([_PARTS] + [1] * (100 - _PARTS)) * (count // 100)
    # The sessions that were read are one document each.
    del lengths[-2:]
    planted = rng.sample([at for at, length in enumerate(lengths) if length == 1], _PLANTED)
    engine = database.sqlite(sa.URL.create("sqlite", database=str(data / "pagestream.db")))
    with engine.execution_options(writing=True).begin() as store:

        def rows(table, **where):
            found = store.execute(sa.select(_TABLES[table]).filter_by(**where))
            return list(map(dict, found.mappings()))

        models = {int(row["id"]): row for row in rows("sessions")}
        contents = {
            length: (rows("inputs", session=row["key"])[0], rows("events", session=row["key"]))
            for length, row in models.items()
        }
        new = {"sessions": [], "inputs": [], "events": [], "texts": []}
        for at, length in enumerate(lengths):
            key, model, (source, events) = f"{at:032x}", models[length], contents[length]
            own = {"key": key, "id": f"copy-{at}", "created_at": model["created_at"] + at / 1000}
            new["sessions"].append(
                model | own | {"split": {"rule": "every:1"} if length > 1 else {}}
            )
            name = "Quillfeather" if at in planted else " ".join(words()[:3])
            new["inputs"].append(source | {"session": key, "name": f"{name} {at}.tif"})
            (data / "blobs" / key).mkdir()
            (data / "blobs" / key / "inputs").symlink_to(data / "blobs" / model["key"] / "inputs")
            for event in events:
                row, page = _rewritten(event, key, words, "Zanzibar" if at in planted else "")
                new["events"].append(row)
                if page.number:
                    text = {"page": page.number, "terms": terms(text_of(page)), "excluded": False}
                    new["texts"].append(text | {"session": key})
        texts = _TABLES["texts"]
        last = store.scalar(sa.select(sa.func.max(texts.c.id)))
        for table, added in new.items():
            store.execute(sa.insert(_TABLES[table]), added)
        added = sa.select(texts.c.id, texts.c.terms).where(texts.c.id > last)
        SqliteIndex(store).add(map(tuple, store.execute(added).all()))
    engine.dispose()


async def library_of(stack, folder, count):
    """The gateway's URL, and the seconds that the server took to work out parts and names."""
    server, client = await stack.enter_async_context(shelves.holding(folder, 1, _PARTS))
    await asyncio.to_thread(fill, folder / "data", count)
    started = time.perf_counter()
    while not (await client.library(_QUERIES["name"])).is_current:
        pass
    seconds, listed, cursor = time.perf_counter() - started, 0, ""
    while not listed or cursor:
        listing = await client.library(cursor=cursor)
        listed, cursor = listed + len(listing.entries), listing.next
    assert listed == count
    return stack.enter_context(web_command("--server", server.address)).url, round(seconds, 1)


async def in_browser(browser, url, query, rows):
    """Milliseconds in a tab with an empty cache, until it shows so many rows."""
    tab = await browser.new_page(viewport={"width": 1440, "height": 900})
    await tab.goto(f"{url}/#/?q={query}" if query else url, wait_until="commit")
    elapsed = await tab.wait_for_function(
        "(rows) => document.querySelectorAll('.list li').length >= rows && performance.now()",
        arg=rows,
    )
    milliseconds = await elapsed.json_value()
    await tab.wait_for_load_state("networkidle")
    await tab.close()
    return milliseconds


async def of_request(url, query):
    """Milliseconds of the one request that gives the rows, without the browser."""
    async with http(url) as caller:
        ask = partial(caller.get, "/v1/documents", params={"q": query})
        return 1000 * statistics.median([await timed(ask()) for _ in range(3)])


async def run(folder, rounds, documents):
    figures, requests = {}, {}
    async with AsyncExitStack() as stack:
        small, _ = await library_of(stack, folder / "small", _BASELINE)
        large, cataloguing = await library_of(stack, folder / "large", documents)
        urls = {"baseline": small, "pagestream": large}
        playwright = await stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        stack.push_async_callback(browser.close)
        for name, query in _QUERIES.items():
            rows = _PLANTED if name in ("rare", "name") else 20
            sides = {side: partial(in_browser, browser, urls[side], query, rows) for side in urls}
            # The first visit has the thumbnails drawn.
            for visit in sides.values():
                await visit()
            figures[name] = compare(name, **await alternate(name, rounds, **sides))
            sides = {side: partial(of_request, urls[side], query) for side in urls}
            label = f"{name}, the request alone"
            requests[name] = compare(label, **await alternate(label, rounds, **sides))
    return {
        "machine": machine(),
        "browser_ms": figures,
        "request_ms": requests,
        "cataloguing_seconds": cataloguing,
        "passed": all(figure["ratio"] <= 2 for figure in figures.values()),
    }
