"""The pipeline engine on real scans, beside its peers on the same cores.

`--parts` chooses among the measures. It needs the `tesseract` command.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from pagestream import AsyncClient
from tests.bench import peers
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import alternate, compare, machine
from tests.support import real_paper, recognizers, scans
from tests.support.pages import encode
from tests.support.processes import ServerProcess, cli
from tests.support.waiting import collect

FLAGS = {
    "parts": "books,receipts,pdf,rapidocr,cores,latency,accuracy,tables,bound,memory",
    "rounds": 3,
    "pages": 1000,
}

CORPUS = DOCUMENTS.parent
REAL_PAPER = CORPUS.parent / "real-paper"
MAGAZINE = CORPUS / "pages/magazine-two-column-scan.tif"
REPORT = DOCUMENTS / "table-warn-report.pdf"


@dataclass
class Bench:
    folder: Path
    rounds: int
    pages: int
    books: dict

    @property
    def receipts(self):
        return sorted((REAL_PAPER / "receipts").iterdir())

    @asynccontextmanager
    async def served(self, recognizer, *flags):
        """A warm server with its default settings."""
        flags = (
            *recognizers.FLAGS[recognizer],
            "--render-workers",
            len(os.sched_getaffinity(0)),
            *flags,
        )
        module, folder = ("pagestream_server",), Path(tempfile.mkdtemp(dir=self.folder))
        with ServerProcess(module, folder, *flags, env={"PAGESTREAM_CACHE": "1"}) as server:
            async with AsyncClient(server.address) as client:
                await _export(client, [MAGAZINE, *self.books][:6], "md")
                yield client, server

    async def faster(self, label, count, theirs, ours, mark):
        """Each side gives the seconds that it takes for `count` pages."""
        seconds = await alternate(label, self.rounds, theirs=theirs, ours=ours)
        found = compare(
            f"{label}, pages a minute",
            *([60 * count / s for s in side] for side in seconds.values()),
        )
        return found | {"passed": found["ratio"] >= mark}

    async def against_tesseract(self, recognizer, files, mark):
        async with self.served(recognizer) as (client, _):
            theirs, ours = lambda: peers.tesseract(files), lambda: _export(client, files, "md")
            return await self.faster(recognizer, len(files), theirs, ours, mark)


async def _export(client, files, format):
    """The seconds that it takes. The session is then deleted, so that the cache has nothing."""
    started = time.perf_counter()
    async with await client.open() as session:
        for file in files:
            await session.push(file)
        await session.finish()
        assert b"".join(await collect(session.export(format, follow=True)))
        seconds = time.perf_counter() - started
        assert not any([page.cached async for page in session.results()])
        await session.delete()
    return seconds


def _all_passed(parts):
    return parts | {"passed": all(part["passed"] for part in parts.values())}


async def books(bench):
    files, marks = [MAGAZINE, *bench.books], {"tesseract": 3, "auto": 2}
    return _all_passed({n: await bench.against_tesseract(n, files, m) for n, m in marks.items()})


async def receipts(bench):
    return await bench.against_tesseract("tesseract", bench.receipts, 1.5)


async def pdf(bench):
    book = DOCUMENTS / "scan-colonial-florida.pdf"
    async with bench.served("tesseract") as (client, _):
        return await bench.faster(
            "OCRmyPDF",
            10,
            lambda: peers.ocrmypdf(book, bench.folder / "theirs.pdf"),
            lambda: _export(client, [book], "pdf"),
            3,
        )


async def rapidocr(bench):
    """The receipts' scores, and the CPU time of all the server's processes against RapidOCR's."""
    found = {"rapidocr_cpu_seconds": round(await peers.rapidocr(bench.receipts), 1)}
    for recognizer in "tesseract", "auto":
        async with bench.served(recognizer) as (client, server):
            before = server.cpu_seconds() + time.process_time()
            pages = await collect(client.read(bench.receipts))
            seconds = server.cpu_seconds() + time.process_time() - before
        scores = real_paper.score(REAL_PAPER, "receipts", pages, bench.folder)
        found[recognizer] = {k: round(v, 3) for k, v in (scores | {"cpu_seconds": seconds}).items()}
    share = found["auto"]["cpu_seconds"] / found["rapidocr_cpu_seconds"]
    return found | {
        "share": round(share, 2),
        "passed": found["auto"]["word_f1"] >= 0.93 and share <= 0.5,
    }


async def cores(bench):
    """One document on one core, and on all."""
    every, seconds = os.sched_getaffinity(0), []
    for allowed in {min(every)}, every:
        os.sched_setaffinity(0, allowed)
        async with bench.served("tesseract") as (client, _):
            seconds.append(await _export(client, bench.books, "md"))
    return {
        "ratio": round(seconds[0] / seconds[1], 2),
        "passed": seconds[0] / seconds[1] >= 0.7 * len(every),
    }


async def latency(bench):
    page = CORPUS / "pages/book-novel.tif"

    async def command(**variables):
        started = time.perf_counter()
        assert (
            cli("read", page, env={"XDG_STATE_HOME": str(bench.folder)} | variables).returncode == 0
        )
        return time.perf_counter() - started

    folders = os.pathsep.join(map(str, (recognizers.SMALL, recognizers.TINY)))
    async with bench.served("tesseract") as (client, _):
        seconds = await alternate(
            "one page",
            3 * bench.rounds,
            bare=lambda: peers.tesseract([page]),
            warm=lambda: _export(client, [page], "md"),
            cold=command,
            cold_with_ppocr=lambda: command(PAGESTREAM_RECOGNIZER_MODEL=folders),
        )
    bare = seconds.pop("bare")
    found = {name: compare(name, bare, side) for name, side in seconds.items()}
    return found | {"passed": found["cold"]["ratio"] <= 1.5}


def _wrong_letters(text, truth):
    return Levenshtein.distance(*("".join(filter(str.isalnum, one)) for one in (text, truth)))


async def accuracy(bench):
    novel, found = CORPUS / "pages/book-novel.tif", {}
    files = [*bench.books, MAGAZINE, encode(scans.askew(novel, 185))]
    truths = [*bench.books.values(), MAGAZINE.with_suffix(".txt").read_text(), bench.books[novel]]
    for recognizer in recognizers.FLAGS:
        async with bench.served(recognizer) as (client, _):
            pages = await collect(client.read(files))
        texts = list(map(scans.text_of, pages))
        *books, columns, askew = (round(one, 4) for one in map(scans.distance, texts, truths))
        found[recognizer] = {
            "median": statistics.median(books),
            "worst": max(books),
            "wrong_letters": sum(map(_wrong_letters, texts, bench.books.values())),
            "two_columns": columns,
            "askew": askew,
            "flagged": [page.number for page in pages if page.flagged],
        }
    tesseract, ppocr, auto = (one["wrong_letters"] for one in found.values())
    passed = auto < min(tesseract, ppocr) and all(
        one["median"] <= 0.007 and max(one["two_columns"], one["askew"]) <= 0.03
        for one in found.values()
    )
    return found | {"passed": passed}


async def tables(bench):
    """The first page and the last two, which have all its kinds of table."""
    indexes, found = (0, 14, 15), {}
    files = [encode(scans.scanned(REPORT, index)) for index in indexes]
    for recognizer in "tesseract", "auto":
        async with bench.served(recognizer) as (client, _):
            pages = await collect(client.read(files))
        found[recognizer] = [
            round(score, 3)
            for page, index in zip(pages, indexes, strict=True)
            for score in scans.table_scores(page.markdown, REPORT, index)
        ]
    return found | {"passed": min(map(min, found.values())) >= 0.9}


async def bound(bench):
    """The CPU time for a page of each file in real-paper, and the three that take longest."""
    files, found = sorted(REAL_PAPER.glob("*/*.*[fg]")), {}
    for recognizer in "tesseract", "auto":
        seconds = {}
        async with bench.served(recognizer) as (client, server):
            for file in files:
                before = server.cpu_seconds()
                pages = await collect(client.read(file))
                assert all(page.reason not in ("too_large", "engine") for page in pages), file
                seconds[file.name] = round((server.cpu_seconds() - before) / len(pages), 1)
        found[recognizer] = dict(sorted(seconds.items(), key=lambda item: -item[1])[:3])
    slowest = max(max(seconds.values()) for seconds in found.values())
    return found | {"files": len(files), "passed": slowest <= 10}


async def memory(bench):
    """One session of a small scan, with the two-column scan for every fiftieth."""
    short, resident = CORPUS / "pages/european-accents-scan.tif", []
    files = (MAGAZINE if number % 50 == 0 else short for number in range(bench.pages))
    async with bench.served("tesseract", "--no-cache") as (client, server):
        async for page in client.read(files):
            assert page.status != "failed"
            resident.append(server.resident_bytes() / 2**20)
    fifth = len(resident) // 5
    early, late = max(resident[fifth : 2 * fifth]), max(resident[-fifth:])
    return {
        "peak_mib": round(max(resident)),
        "second_fifth_mib": round(early),
        "last_fifth_mib": round(late),
        "passed": max(resident) <= 1056 and late < 1.05 * early,
    }


PARTS = {
    part.__name__: part
    for part in (books, receipts, pdf, rapidocr, cores, latency, accuracy, tables, bound, memory)
}


async def run(folder, parts, rounds, pages):
    existing(MAGAZINE)
    if {"pdf", "rapidocr"} & set(chosen := parts.split(",")):
        peers.install()
    bench, found = Bench(folder, rounds, pages, scans.book_pages(CORPUS, folder)), {}
    for name in chosen:
        found[name] = await PARTS[name](bench)
        print(name, json.dumps(found[name]), file=sys.stderr, flush=True)
    return {"machine": machine(), **_all_passed(found)}
