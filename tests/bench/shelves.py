"""Long documents that cost little to read: small scans, and a model server that costs nothing."""

import asyncio
import io
import random
from contextlib import asynccontextmanager

from pagestream import AsyncClient
from tests.bench.corpus import DOCUMENTS, existing
from tests.fakes.model_server import ModelServer
from tests.support import paper
from tests.support.processes import ServerProcess
from tests.support.waiting import collect


def vocabulary():
    return existing(DOCUMENTS / "scan-colonial-florida.txt").read_text().split()


def scans(count):
    first, *rest = (paper.sheet(f"Sheet {n}", paper.BODY * 6).convert("1") for n in range(count))
    how = {"compression": "group4", "dpi": (paper.DPI,) * 2}
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=rest, **how)
    return file.getvalue()


@asynccontextmanager
async def holding(folder, *lengths):
    """A server with a session of each length, named by it. A page has 300 words and a table."""
    rng, words = random.Random(1), vocabulary()

    def answer(_):
        row = lambda: "".join(f"<td>{word}</td>" for word in rng.choices(words, k=4))  # noqa: E731
        table = "".join(f"<tr>{row()}</tr>" for _ in range(8))
        return (
            f"<PAGE><BLOCK>text[110, 210, 890, 600]<FORK>{' '.join(rng.choices(words, k=300))}.\n"
            f"<BLOCK>table[110, 620, 890, 900]<FORK><table>{table}</table>"
        )

    async with ModelServer(answer, "Unlimited-OCR-2") as model:
        flags = "--remote-url", model.url, "--model", model.model, "--no-second-reader"
        server = await asyncio.to_thread(ServerProcess(["pagestream_server"], folder, *flags).start)
        try:
            async with AsyncClient(server.address) as client:
                for length in lengths:
                    await collect(client.read(scans(length), str(length), window=1, rotation=0))
                    model.requests.clear()
                yield server, client
        finally:
            server.stop()
