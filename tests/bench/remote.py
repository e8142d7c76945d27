"""granite-docling on model servers that are running, against the local engine, on a scanned book.

--servers lists NAME=URL, and each must serve the model as `granite-docling`. With --keep FOLDER
each side's reading is saved there, and taken from there if it is already.
"""

import json
import time
from pathlib import Path

from pagestream import AsyncClient
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import machine
from tests.support.accuracy import book_scores
from tests.support.processes import ServerProcess
from tests.support.waiting import collect

FLAGS = {"document": str(DOCUMENTS / "scan-colonial-florida.pdf"), "servers": "", "keep": ""}


async def reading(saved, folder, document, *flags):
    if not saved.exists():
        with ServerProcess(["pagestream_server"], folder, *flags) as server:
            async with AsyncClient(server.address) as client:
                started = time.perf_counter()
                await collect(client.read(document, "book"))
                seconds = time.perf_counter() - started
                export = b"".join(await collect(client.session("book").export("json")))
        saved.write_text(json.dumps(json.loads(export) | {"seconds": seconds}))
    return json.loads(saved.read_text())


async def run(folder, document, servers, keep):
    truth, sides = existing(document).with_suffix(".txt").read_text(), {}
    (kept := Path(keep or folder)).mkdir(parents=True, exist_ok=True)
    urls = dict(server.split("=", 1) for server in servers.split(",") if server)
    for name, url in (urls | {"local": None}).items():
        remote = "--remote-url", url, "--model", "granite-docling", "--remote-timeout", 1800
        flags = remote if url else ("--engine", "local")
        read = await reading(kept / f"{name}.json", folder / name, Path(document), *flags)
        texts = (block["text"] for page in read["pages"] for block in page["blocks"])
        sides[name] = {
            "edit_distance": book_scores(texts, read["markdown"], truth)["edit_distance"],
            "pages_a_minute": round(60 * len(read["pages"]) / read["seconds"], 2),
            "checked": sum(page["check"] == "full" for page in read["pages"]),
            "flagged": sum(page["status"] != "ok" for page in read["pages"]),
            "retried": sum(page["attempt"] > 1 for page in read["pages"]),
        }
        print(name, sides[name], flush=True)
    gaps = [abs(sides[name]["edit_distance"] - sides["local"]["edit_distance"]) for name in urls]
    return {"machine": machine(), **sides, "passed": bool(gaps) and max(gaps) <= 0.01}
