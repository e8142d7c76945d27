"""The remote engine on one core, in front of a model server that costs nothing, on another.

It answers each page of a scanned book with a real page's length of text, a token at a time. A
second run makes it slow, to count the requests that are kept in flight. No page is checked, since
`checking` has the cost of that.
"""

import asyncio
import os
import time

import pymupdf

from pagestream import AsyncClient
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import machine
from tests.fakes.model_server import ModelServer
from tests.support.processes import ServerProcess
from tests.support.waiting import collect

FLAGS = {"document": str(DOCUMENTS / "scan-colonial-florida.pdf"), "pages": 150}
IN_FLIGHT = 64


async def run(folder, document, pages):
    text = existing(document).with_suffix(".txt").read_text().split("\f")[1]
    with pymupdf.open(document) as source, pymupdf.open() as book:
        for _ in range(pages):
            book.insert_pdf(source, from_page=1, to_page=1, final=False)
        file = book.tobytes()
    cores = sorted(os.sched_getaffinity(0))
    async with ModelServer(lambda _: text) as model:
        flags = "--remote-url", model.url, "--model", model.model, "--max-running", IN_FLIGHT
        server = ServerProcess(["pagestream_server"], folder, *flags, "--no-second-reader")
        os.sched_setaffinity(0, cores[:1])
        server.launch()
        os.sched_setaffinity(0, cores[-1:])
        try:
            while not server.is_listening():
                await asyncio.sleep(0.1)
            async with AsyncClient(server.address) as client:
                started = time.perf_counter()
                results = await collect(client.read(file))
                rate = pages / (time.perf_counter() - started)
                model.delay = 600
                await (await client.open()).push(file)
                deadline = time.monotonic() + 60
                while model.most_in_flight < IN_FLIGHT and time.monotonic() < deadline:
                    await asyncio.sleep(0.2)
        finally:
            server.stop()
    is_whole = {page.status for page in results} == {"ok"}
    return {
        "machine": machine(),
        "pages_a_second": round(rate, 2),
        "in_flight": model.most_in_flight,
        "passed": is_whole and rate >= 5 and model.most_in_flight == IN_FLIGHT,
    }
