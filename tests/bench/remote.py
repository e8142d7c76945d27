"""granite-docling on model servers, against the local engine, on a scanned book.

--servers lists NAME=URL, and each must serve the model as `granite-docling`. `ollama` with no URL
is started here. --pages FIRST-LAST reads only those pages. With --keep FOLDER each side's reading
is saved there, and taken from there if it is already. --only NAME reads with that side alone, and
the mark is then met only if --keep has the others.
"""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import pymupdf

from pagestream import AsyncClient
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import machine
from tests.support import ollama
from tests.support.accuracy import book_scores
from tests.support.processes import ServerProcess
from tests.support.waiting import collect

FLAGS = {
    "document": str(DOCUMENTS / "scan-colonial-florida.pdf"),
    "servers": "ollama",
    "pages": "",
    "only": "",
    "keep": "",
}


def part_of(document, pages, folder):
    """Returns a file with those pages, and their true text."""
    truth = document.with_suffix(".txt").read_text()
    if not pages:
        return document, truth
    first, _, last = pages.partition("-")
    chosen = range(int(first) - 1, int(last or first))
    with pymupdf.open(document) as book:
        book.select(chosen)
        book.save(folder / "part.pdf", garbage=1)
    return folder / "part.pdf", "\f".join(truth.split("\f")[chosen.start : chosen.stop])


async def reading(folder, document, name, url):
    folder.mkdir()
    with ExitStack() as running:
        if name == "ollama" and not url:
            url = running.enter_context(ollama.serving(folder))
        remote = "--remote-url", url, "--model", "granite-docling", "--remote-timeout", 1800
        flags = ("--engine", "local") if name == "local" else remote
        server = running.enter_context(ServerProcess(["pagestream_server"], folder, *flags))
        async with AsyncClient(server.address) as client:
            started = time.perf_counter()
            await collect(client.read(document, "book"))
            seconds = time.perf_counter() - started
            export = b"".join(await collect(client.session("book").export("json")))
    return json.loads(export) | {"seconds": seconds}


def figures(read, truth):
    texts = (block["text"] for page in read["pages"] for block in page["blocks"])
    return {
        "edit_distance": book_scores(texts, read["markdown"], truth)["edit_distance"],
        "pages_a_minute": round(60 * len(read["pages"]) / read["seconds"], 2),
        "checked": sum(page["check"] == "full" for page in read["pages"]),
        "flagged": sum(page["status"] != "ok" for page in read["pages"]),
        "retried": sum(page["attempt"] > 1 for page in read["pages"]),
    }


async def run(folder, document, servers, pages, only, keep):
    document, truth = part_of(existing(document), pages, folder)
    (kept := Path(keep or folder)).mkdir(parents=True, exist_ok=True)
    urls = dict(server.partition("=")[::2] for server in servers.split(",") if server)
    sides = {}
    for name, url in (urls | {"local": ""}).items():
        saved = kept / f"{name}{pages}.json"
        if only in ("", name) and not saved.exists():
            saved.write_text(json.dumps(await reading(folder / name, document, name, url)))
        if saved.exists():
            sides[name] = figures(json.loads(saved.read_text()), truth)
            print(name, sides[name], flush=True)
    distances = {name: side["edit_distance"] for name, side in sides.items()}
    is_complete = bool(urls) and len(sides) == len(urls) + 1
    passed = is_complete and all(abs(distances[name] - distances["local"]) <= 0.01 for name in urls)
    return {"machine": machine(), **sides, "passed": passed}
