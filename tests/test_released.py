"""What earlier releases stored, kept in tests/released, must open whole. Never regenerate it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from pagestream_engine.sglang import tail_file
from tests.fakes.engine import expected_texts
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect

RELEASED = Path(__file__).with_name("released")


async def test_a_store_of_revision_0001_that_stopped_inside_a_window(tmp_path):
    shutil.copytree(RELEASED / "store-0001/blobs", tmp_path / "blobs")
    with closing(sqlite3.connect(tmp_path / "pagestream.db")) as database:
        database.executescript((RELEASED / "store-0001/database.sql").read_text())
        database.executescript("UPDATE sessions SET expires_at = 1e10")
    async with running(tmp_path) as app:
        complete = app.client.session("complete")
        assert (await complete.status()).labels == {"shelf": "4"}
        assert [page.status async for page in complete.pages()] == ["ok", "blank"]

        session = app.client.session("open")
        assert (await session.push(pages.tiny(5), key="k5")).duplicate
        await session.finish(expected_pages=5)
        results = await collect(session.pages())
        assert [page.markdown for page in results] == expected_texts(range(1, 6))
        assert [page.context for page in results] == ["fresh"] * 2 + ["carried"] * 3
        assert app.engine.windows[0][0] == [3, 4], "it did not start from the stored tail"


def test_a_tail_of_version_1():
    path = str(RELEASED / "tail-1.safetensors")
    tail_file.check(path, "model torch.bfloat16 base", next_page=3)
    tail = tail_file.read(path)
    assert (tail.lookahead, tail.tensors["ranges"].tolist()) == (1, [[0, 32]])
