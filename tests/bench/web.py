"""The gateway's cost to a page, to a large upload and to many streams, and the app's to a book."""

import asyncio
import base64
import os
import re
import shutil
from functools import partial

import psutil
import pymupdf
from playwright.async_api import async_playwright

from pagestream import AsyncClient
from tests.bench import shelves
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support import pages
from tests.support.gateways import http, web_command
from tests.support.processes import FAKE, ServerProcess
from tests.support.waiting import collect

FLAGS = {"rounds": 15}
_GB, _STREAMS, _HELD_SECONDS = 10**9, 200, 60


async def opening(folder, rounds):
    """From the address to the first page's text and scan."""
    fetched = set()
    async with shelves.holding(folder, 10, 1000) as (server, _), async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))

        async def seconds(length):
            tab = await browser.new_page(viewport={"width": 1440, "height": 900})
            tab.on("request", lambda r: fetched.update(re.findall(r"/(\d+)/(?:view|image)", r.url)))
            await tab.goto(f"{web.url}/#/documents/{length}")
            await tab.locator("#page-1 img").evaluate("(scan) => scan.decode()")
            elapsed = await tab.evaluate("performance.now() / 1000")
            await tab.wait_for_load_state("networkidle")
            await tab.close()
            return elapsed

        with web_command("--server", server.address) as web:
            sides = {"baseline": partial(seconds, 10), "pagestream": partial(seconds, 1000)}
            figures = compare("opening", **await alternate("opening", rounds, **sides))
        await browser.close()
    return figures | {"pages_fetched": len(fetched)}


async def overhead(folder, rounds):
    """One scanned page with Tesseract, against the SDK's reading and deleting it."""
    with pymupdf.open(existing(DOCUMENTS / "scan-colonial-florida.pdf")) as book:
        book.select([1])
        file = book.tobytes(garbage=3)
    asked = {"document": {"document_url": f"data:;base64,{base64.b64encode(file).decode()}"}}
    flags = "--engine", "pipeline", "--recognizer", "tesseract"
    with (
        ServerProcess(["pagestream_server"], folder, *flags) as server,
        web_command("--server", server.address) as web,
    ):
        async with AsyncClient(server.address) as client, http(web.url) as caller:

            async def direct():
                await collect(client.read(file, "direct"))
                await client.session("direct").delete()

            async def post(path, **body):
                (await caller.post(path, **body)).raise_for_status()

            await direct()
            times = await alternate(
                "a page",
                rounds,
                sdk=lambda: timed(direct()),
                ocr=lambda: timed(post("/v1/ocr", json=asked)),
                read=lambda: timed(post("/v1/read", files={"file": file})),
            )
    return {route: compare(route, times["sdk"], times[route]) for route in ("ocr", "read")}


async def upload(folder, web, caller):
    """The gateway's memory in MiB before and at its peak, for a PNG with a gigabyte after it."""
    (file := folder / "large.png").write_bytes(pages.tiny(1))
    await caller.post("/v1/read", files={"file": file.read_bytes()})
    os.truncate(file, _GB)
    gateway = psutil.Process(web.pid)
    before = peak = gateway.memory_info().rss
    await caller.post("/v1/sessions", json={"id": "large"})
    for how in (
        ("-T", file, f"{web.url}/v1/sessions/large/inputs/1"),
        ("-F", f"file=@{file}", f"{web.url}/v1/read"),
    ):
        curl = await asyncio.create_subprocess_exec(
            "curl", "-fsSo", os.devnull, "--noproxy", "*", *how
        )
        while curl.returncode is None:
            peak = max(peak, gateway.memory_info().rss)
            await asyncio.sleep(0.02)
        assert curl.returncode == 0
    return [before >> 20, peak >> 20]


async def streams(web, caller):
    """How many get a page's result after a minute, and the share of a core that they took."""
    ids = [(await caller.post("/v1/sessions")).json()["session"] for _ in range(_STREAMS // 4)]
    following = asyncio.gather(*(caller.get(f"/v1/sessions/{id}/events") for id in ids * 4))
    await asyncio.sleep(5)
    (gateway := psutil.Process(web.pid)).cpu_percent()
    await asyncio.sleep(_HELD_SECONDS)
    load = round(gateway.cpu_percent() / 100, 3)
    for id in ids:
        await caller.put(f"/v1/sessions/{id}/inputs/1", content=pages.tiny(1))
        await caller.post(f"/v1/sessions/{id}/finish")
    return {"served": sum("event: page" in answer.text for answer in await following), "load": load}


async def run(folder, rounds):
    figures = {"overhead": await overhead(folder / "a", rounds)}
    with (
        ServerProcess(FAKE, folder / "b") as server,
        web_command("--server", server.address) as web,
    ):
        for thread in psutil.Process(web.pid).threads():
            os.sched_setaffinity(thread.id, [min(os.sched_getaffinity(0))])
        async with http(web.url) as caller:
            figures["upload_mib"] = before, peak = await upload(folder, web, caller)
            figures["streams"] = await streams(web, caller)
    figures["opening"] = await opening(folder / "c", rounds)
    marks = (
        max(route["ratio"] for route in figures["overhead"].values()) < 1.1,
        peak - before < 50,
        figures["streams"]["served"] == _STREAMS,
        figures["opening"]["ratio"] <= 2 and figures["opening"]["pages_fetched"] < 20,
    )
    return {"machine": machine(), **figures, "passed": all(marks)}
