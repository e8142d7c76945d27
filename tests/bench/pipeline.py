"""The pipeline engine on the corpus's real scans, beside its peers on the same cores.

`--parts` chooses among the measures. It needs the `tesseract` command.
"""

import json
import os
import statistics
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import cv2
import psutil

from pagestream import AsyncClient
from pagestream_engine.protocol import Window
from pagestream_page import render
from pagestream_page.inputs import InputFile
from pagestream_page.ocr import choice, ppocr, reader
from pagestream_page.options import RenderOptions
from tests.bench import peers
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support import recognizers, scans
from tests.support.limits import LIMITS
from tests.support.pages import encode
from tests.support.processes import ServerProcess, cli
from tests.support.waiting import collect

FLAGS = {
    "parts": "tesseract,pdf,ppocr,arithmetic,cores,latency,accuracy,tables,memory",
    "rounds": 3,
    "pages": 1000,
}

CORPUS = DOCUMENTS.parent
MAGAZINE = CORPUS / "pages/magazine-two-column-scan.tif"
REPORT = DOCUMENTS / "table-warn-report.pdf"


@dataclass
class Bench:
    folder: Path
    rounds: int
    pages: int
    books: dict

    @asynccontextmanager
    async def served(self, recognizer):
        """A warm server with its default settings."""
        flags = recognizers.FLAGS[recognizer]
        cores = min(len(os.sched_getaffinity(0)), 8)
        with ServerProcess(
            ("pagestream_server",), self.folder / recognizer, *flags, "--render-workers", cores
        ) as server:
            async with AsyncClient(server.address) as client:
                await _export(client, list(self.books)[-cores:], "md")
                yield client, server

    async def faster(self, label, count, theirs, ours, mark):
        """Each side gives the seconds that it takes for `count` pages."""
        seconds = await alternate(label, self.rounds, theirs=theirs, ours=ours)
        found = compare(
            f"{label}, pages a minute",
            *([60 * count / s for s in side] for side in seconds.values()),
        )
        return found | {"passed": found["ratio"] >= mark}


async def _export(client, files, format):
    async with await client.open() as session:
        for file in files:
            await session.push(file)
        await session.finish()
        return b"".join(await collect(session.export(format, follow=True)))


async def tesseract(bench):
    files = [MAGAZINE, *bench.books]
    async with bench.served("tesseract") as (client, _):
        return await bench.faster(
            "tesseract",
            len(files),
            lambda: peers.tesseract(files),
            lambda: timed(_export(client, files, "md")),
            0.8,
        )


async def pdf(bench):
    book = DOCUMENTS / "scan-colonial-florida.pdf"
    async with bench.served("tesseract") as (client, _):
        return await bench.faster(
            "OCRmyPDF",
            10,
            lambda: peers.ocrmypdf(book, bench.folder / "theirs.pdf"),
            lambda: timed(_export(client, [book], "pdf")),
            1.3,
        )


def _arithmetic(files, folder):
    """The CPU time of PP-OCR's two networks, and that of all the work on these pages.

    Both are taken in one pass in this process, because the machine's speed drifts.
    """
    spent, run = [], ppocr._run

    def counted(*arguments):
        started = time.thread_time()
        answer = run(*arguments)
        spent.append(time.thread_time() - started)
        return answer

    recognizer, image = choice.recognizer("ppocr", str(recognizers.PPOCR_MODELS)), folder / "page"
    cv2.setNumThreads(0)
    with (
        mock.patch.object(ppocr, "_run", counted),
        mock.patch.dict(os.environ, ORT_INTRA_OP_NUM_THREADS="1"),
    ):
        # The first pass loads the layout model.
        for _ in range(2):
            spent.clear()
            started = time.thread_time()
            for file in files:
                render.render(
                    InputFile(file), 0, image, RenderOptions(for_recognizer=True), LIMITS, None
                )
                window = Window(id="", mode="page", index=0, pages=[])
                render.lay_out(reader.read_page(str(image), recognizer, window, len), image, False)
    return sum(spent), time.thread_time() - started


async def pp_ocr(bench):
    files = list(bench.books)[:6]
    async with bench.served("ppocr") as (client, _):
        return await bench.faster(
            "RapidOCR",
            len(files),
            lambda: peers.rapidocr(files),
            lambda: timed(_export(client, files, "md")),
            1.5,
        )


async def arithmetic(bench):
    files = list(bench.books)[:6]
    async with bench.served("ppocr") as (client, server):
        before = sum((process := psutil.Process(server.process.pid)).cpu_times()[:2])
        await _export(client, files, "md")
        serving = sum(process.cpu_times()[:2]) - before
    networks, work = _arithmetic(files, bench.folder)
    share = networks / (work + serving)
    return {"share": round(share, 2), "serving_seconds": round(serving, 2), "passed": share >= 0.8}


async def cores(bench):
    """One document on one core, and on all."""
    every, found = os.sched_getaffinity(0), {}
    for recognizer, count in ("tesseract", 4 * len(every)), ("ppocr", 2 * len(every)):
        files, seconds = [list(bench.books)[5]] * count, []
        for allowed in {min(every)}, every:
            os.sched_setaffinity(0, allowed)
            async with bench.served(recognizer) as (client, _):
                seconds.append(await timed(_export(client, files, "md")))
        found[recognizer] = round(seconds[0] / seconds[1], 2)
    return found | {"passed": min(found.values()) >= 0.7 * len(every)}


async def latency(bench):
    page, variables = (
        CORPUS / "pages/book-novel.tif",
        {"XDG_STATE_HOME": str(bench.folder)},
    )

    async def command():
        started = time.perf_counter()
        assert cli("read", page, env=variables).returncode == 0
        return time.perf_counter() - started

    async with bench.served("tesseract") as (client, _):
        seconds = await alternate(
            "one page",
            bench.rounds,
            bare=lambda: peers.tesseract([page]),
            warm=lambda: timed(collect(client.read([page]))),
            command=command,
        )
    warm, cold = (compare(side, seconds["bare"], seconds[side]) for side in ("warm", "command"))
    return {"warm": warm, "command": cold, "passed": warm["ratio"] <= 1.5 and cold["ratio"] <= 3}


async def accuracy(bench):
    novel, found = CORPUS / "pages/book-novel.tif", {}
    files = [*bench.books, MAGAZINE, encode(scans.askew(novel, 185))]
    truths = [*bench.books.values(), MAGAZINE.with_suffix(".txt").read_text(), bench.books[novel]]
    for recognizer in recognizers.FLAGS:
        async with bench.served(recognizer) as (client, _):
            pages = await collect(client.read(files))
        *books, columns, askew = (
            round(scans.distance(scans.text_of(page), truth), 4)
            for page, truth in zip(pages, truths, strict=True)
        )
        found[recognizer] = {
            "books": books,
            "median": statistics.median(books),
            "two_columns": columns,
            "askew": askew,
            "flagged": [page.number for page in pages if page.flagged],
        }
    passed = all(
        one["median"] <= 0.01 and max(one["two_columns"], one["askew"]) <= 0.03
        for one in found.values()
    )
    return found | {"passed": passed}


async def tables(bench):
    """The first page and the last two, which have all its kinds of table."""
    indexes, found = (0, 14, 15), {}
    files = [encode(scans.scanned(REPORT, index)) for index in indexes]
    for recognizer in recognizers.FLAGS:
        async with bench.served(recognizer) as (client, _):
            pages = await collect(client.read(files))
        found[recognizer] = [
            round(score, 3)
            for page, index in zip(pages, indexes, strict=True)
            for score in scans.table_scores(page.markdown, REPORT, index)
        ]
    return found | {"passed": min(map(min, found.values())) >= 0.9}


async def memory(bench):
    """One session of a small scan, with the two-column scan for every fiftieth."""
    short, resident = CORPUS / "pages/european-accents-scan.tif", []
    files = (MAGAZINE if number % 50 == 0 else short for number in range(bench.pages))
    async with bench.served("tesseract") as (client, server):
        async for page in client.read(files):
            assert page.status == "ok"
            resident.append(server.resident_bytes() / 2**20)
    fifth = len(resident) // 5
    early, late = max(resident[fifth : 2 * fifth]), max(resident[-fifth:])
    return {
        "peak_mib": round(max(resident)),
        "second_fifth_mib": round(early),
        "last_fifth_mib": round(late),
        "passed": max(resident) * 2**20 < 1.5e9 and late < 1.05 * early,
    }


PARTS = {
    "tesseract": tesseract,
    "pdf": pdf,
    "ppocr": pp_ocr,
    "arithmetic": arithmetic,
    "cores": cores,
    "latency": latency,
    "accuracy": accuracy,
    "tables": tables,
    "memory": memory,
}


async def run(folder, parts, rounds, pages):
    existing(MAGAZINE)
    if {"pdf", "ppocr"} & set(chosen := parts.split(",")):
        peers.install()
    bench, found = Bench(folder, rounds, pages, scans.book_pages(CORPUS, folder)), {}
    for name in chosen:
        found[name] = await PARTS[name](bench)
        print(name, json.dumps(found[name]), file=sys.stderr, flush=True)
    return {"machine": machine(), **found, "passed": all(part["passed"] for part in found.values())}
