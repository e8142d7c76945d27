"""What earlier releases stored, kept in tests/released, must open whole. Never regenerate it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pymupdf
import pytest

from pagestream import PagestreamError
from pagestream.folder.arrivals import Timing
from pagestream.folder.watcher import Watcher
from pagestream.scanner import Scan, unattended
from pagestream.scanner.spool import spool_folder
from pagestream_engine.sglang import tail_file
from tests.fakes.engine import expected_texts, identities
from tests.fakes.page_engine import PageEngine
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect

RELEASED = Path(__file__).with_name("released")
# The Hindi, Thai and Japanese words on two pages of store-0006, which differ only by their marks.
SPELLED_BY_MARKS = {
    2: ["\u0915\u0941\u0932", "\u0e44\u0e21\u0e49", "\u304c\u304d"],
    4: ["\u0915\u0932", "\u0e44\u0e21\u0e48", "\u304b\u304d"],
}


def unpack(name, folder):
    shutil.copytree(RELEASED / name, folder, dirs_exist_ok=True)
    with closing(sqlite3.connect(folder / "pagestream.db")) as database:
        database.executescript((folder / "database.sql").read_text())


async def test_a_store_of_revision_0001_that_stopped_inside_a_window(tmp_path):
    unpack("store-0001", tmp_path)
    async with running(tmp_path) as app:
        complete = app.client.session("complete")
        assert (await complete.status()).labels == {"shelf": "4"}
        assert [page.status async for page in complete.pages()] == ["ok", "blank"]
        assert (await complete.markdown()).strip() == expected_texts([1])[0]

        session = app.client.session("open")
        assert (await session.push(pages.tiny(5), key="k5")).duplicate
        await session.finish(expected_pages=5)
        results = await collect(session.pages())
        assert [page.markdown for page in results] == expected_texts(range(1, 6))
        assert [page.context for page in results] == ["fresh"] * 2 + ["carried"] * 3
        assert app.engine.windows[0][0] == [3, 4], "it did not start from the stored tail"


async def test_a_store_of_revision_0002_with_corrections_and_a_locked_file_unread(tmp_path):
    # Its `secret` was made for this sample, and guards nothing.
    unpack("store-0002", tmp_path)
    async with running(tmp_path) as app:
        corrected = app.client.session("corrected")
        await collect(corrected.pages())
        results = await collect(corrected.results())
        assert identities(results) == [1, 12, 13, 3]
        assert [(page.number, page.revision) for page in results] == [
            (1, 1),
            (2, 2),
            (5, 1),
            (3, 1),
        ]
        assert results[0].blocks[0].confidence == pytest.approx(0.9, abs=0.1)

        locked = app.client.session("locked")
        await locked.finish()
        assert [(page.status, page.input.index) async for page in locked.pages()] == [("ok", 1)]


async def test_the_old_default_of_seven_days_is_lifted_and_blank_pages_are_found(tmp_path):
    unpack("store-0001", tmp_path)
    with closing(sqlite3.connect(tmp_path / "pagestream.db")) as database, database:
        for session, ttl in ("complete", 604800.0), ("open", 3600.0):
            database.execute(
                "UPDATE sessions SET options = json_set(options, '$.ttl', ?1), "
                "expires_at = updated_at + ?1 WHERE id = ?2",
                (ttl, session),
            )
    async with running(tmp_path) as app:
        complete, asked = [await app.client.session(id).status() for id in ("complete", "open")]
    assert (complete.expires, complete.blank) == (None, [range(2, 3)])
    assert asked.expires is not None


async def test_a_store_of_revision_0006_with_corrections_and_splits(tmp_path):
    shutil.copytree(RELEASED / "store-0006/state/library", tmp_path, dirs_exist_ok=True)
    async with running(tmp_path) as app:
        assert [info.pages_done async for info in app.client.sessions()] == [1, 1, 1, 3, 6]
        stack, box = app.client.session("stack"), app.client.session("box")
        results = await collect(stack.results())
        assert [page.number for page in results] == [1, 2, 3, 4, 6]
        assert [page.number for page in results if page.corrected] == [1, 2, 4]
        titles = [(d.title, list(d.pages)) async for d in stack.documents()]
        assert titles == [("Invoice", [1, 2]), ("Lease", [4]), ("Policy", [5])]
        assert [(d.barcode, list(d.pages)) async for d in box.documents()] == [
            ("", [1]),
            ("ASN7", [3]),
        ]
        pdf = pymupdf.open(stream=b"".join(await collect(stack.export("pdf"))))
        assert (len(pdf), "Rowan" in pdf[0].get_text()) == (5, True)

        wanted = {"rowan": [1], "alder": [], "quinces": []}
        wanted |= {word: [page] for page, words in SPELLED_BY_MARKS.items() for word in words}
        for word, expected in wanted.items():
            assert [hit.page async for hit in app.client.search(word)] == expected, word
        await stack.delete()
        assert not any(b"owan" in file.read_bytes() for file in tmp_path.glob("pagestream.db*"))
        assert len(await collect(app.client.search("apples"))) == 2


async def test_the_first_scan_spool(app, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    shutil.copytree(RELEASED / "spool-1", spool_folder("box"))
    async with Scan("box", "duplex") as scan, await app.client.open("box") as session:
        await scan.feed(session, None, unattended(0))
        results = await collect(session.pages())
    assert [page.input.name for page in results] == ["sheet-1.png", "sheet-1-back.png"]
    assert identities(results) == [1, 2]


async def test_the_first_watch_journal(app, tmp_path):
    # `done.png` was read. `a.png` and `b.png` are in a document that had not ended.
    inbox = shutil.copytree(RELEASED / "watch-1", tmp_path / "in")
    with closing(sqlite3.connect(state := tmp_path / "journal")) as database:
        database.executescript((inbox / ".journal.sql").read_text())
    documents = []
    with Watcher(inbox, Timing(settle=0, poll=0.01), state=state) as watcher:
        async for document in watcher.documents(once=True):
            async with await app.client.open(document.session_id) as session:
                await document.feed(session)
                documents.append(identities(await collect(session.pages())))
            document.done()
    assert documents == [[1, 2]]


def test_a_tail_of_version_1():
    path = str(RELEASED / "tail-1.safetensors")
    tail_file.check(path, "model torch.bfloat16 base", next_page=3)
    tail = tail_file.read(path)
    assert (tail.lookahead, tail.tensors["ranges"].tolist()) == (1, [[0, 32]])


@pytest.mark.parametrize("mode", ["page", "gundam"])
async def test_only_a_session_of_the_local_engine_goes_on_with_another_model(tmp_path, mode):
    unpack("store-0001", tmp_path)
    with closing(sqlite3.connect(tmp_path / "pagestream.db")) as database, database:
        database.execute("UPDATE sessions SET options = json_set(options, '$.mode', ?)", (mode,))
    async with running(tmp_path, PageEngine()) as app, app.client.session("open") as session:
        if mode == "gundam":
            with pytest.raises(PagestreamError, match="is read by fake"):
                await session.finish()
            return
        await session.finish()
        assert [page.engine async for page in session.pages()] == ["", "", "", "pages", "pages"]
