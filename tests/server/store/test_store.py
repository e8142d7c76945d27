"""What is kept, for how long, and what a client sees when the store fails."""

import asyncio
import errno
import sqlite3
from contextlib import closing

import obstore
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from pagestream import ConflictError, PagestreamError, SessionNotFoundError
from pagestream_server.errors import StartupError
from pagestream_server.store.database import Database
from pagestream_server.store.records import Record
from tests.fakes.engine import FakeEngine, identities
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect, eventually


def test_the_migrations_build_the_tables_that_the_code_uses(tmp_path):
    url = f"sqlite:///{tmp_path}/db"
    Database(url, 15).close()
    with sa.create_engine(url).connect() as connection:
        # The full-text index has tables of SQLite's own.
        ours = {"include_name": lambda name, *_: not (name or "").startswith("texts_index")}
        context = MigrationContext.configure(connection, opts=ours)
        assert compare_metadata(context, Record.metadata) == []


async def test_a_database_that_a_newer_release_migrated_is_refused_and_left_as_it_is(tmp_path):
    async with running(tmp_path) as app:
        await app.client.open("old")
    with closing(sqlite3.connect(tmp_path / "pagestream.db", isolation_level=None)) as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
        before = list(database.iterdump())
        with pytest.raises(StartupError, match="revision 9999, which a newer Pagestream wrote"):
            async with running(tmp_path):
                pass
        assert list(database.iterdump()) == before


async def test_one_server_uses_a_folder_at_a_time(app, tmp_path):
    with pytest.raises(StartupError, match="another server is using"):
        async with running(tmp_path / "data"):
            pass


async def test_a_session_is_pinned_to_its_model(tmp_path):
    async with running(tmp_path) as app:
        app.engine.gate = asyncio.Semaphore(0)
        await (await app.client.open("s")).push(pages.tiff([1, 2]))
    async with running(tmp_path, FakeEngine(model="other")) as app:
        with pytest.raises(ConflictError, match="is read by fake, but this server runs other"):
            await app.client.session("s").push(pages.tiny(3))
        await app.server.dispatcher.adopt()
        assert app.server.dispatcher.active == 0


@pytest.mark.parametrize("drop_inputs", [False, True])
async def test_completion_drops_tails_and_if_asked_inputs(app, drop_inputs):
    await collect(app.client.read([pages.tiff(range(5))], "s", window=1, drop_inputs=drop_inputs))
    await app.idle()
    assert (len(app.blobs("tails")), len(app.blobs("inputs"))) == (0, 0 if drop_inputs else 1)
    assert len(await collect(app.client.session("s").results())) == 5


async def test_delete_ends_streams_and_purges_every_copy(app):
    server = app.server
    app.engine.gate = asyncio.Semaphore(3)
    session = await app.client.open("s", window=1, labels={"client": "Marram"})
    await session.push(pages.tiff(range(9)), name="Marram.tif")
    results = session.pages()
    assert (await anext(results)).number == 1
    await eventually(lambda: app.blobs("tails"))
    await app.client.session("s").delete()
    with pytest.raises(SessionNotFoundError):
        await collect(results)
    with pytest.raises(SessionNotFoundError):
        await session.push(pages.tiny(1))
    await app.idle()
    assert app.blobs() == []
    assert list(server.data.scratch.iterdir()) == []
    assert list(server.backend.tails.path("x").parent.iterdir()) == []
    for file in server.data.root.glob("pagestream.db*"):
        assert b"Marram" not in file.read_bytes()
        assert b"chain" not in file.read_bytes()
    assert (await (await app.client.open("s")).status()).page_count == 0


async def test_a_full_disk_means_no_acknowledgement(app, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    session = await app.client.open()
    await session.push(pages.tiny(1))
    await app.idle()
    with monkeypatch.context() as patch:
        patch.setattr(obstore, "put", full)
        with pytest.raises(PagestreamError, match="blob store is full") as caught:
            await session.push(pages.tiny(2))
    assert caught.value.reason == "STORAGE_FULL"
    assert (await session.push(pages.tiny(2))).pages == range(2, 3)
    await session.finish()
    assert identities(await collect(session.pages())) == [1, 2]


async def test_a_page_whose_file_is_gone_fails_by_number(app):
    session = await app.client.open(window=5)
    await session.push(pages.tiny(1))
    await app.idle()
    app.blobs("inputs")[0].unlink()
    await session.push(pages.tiny(2))
    await session.finish()
    lost, read = await collect(session.pages())
    assert (lost.status, lost.reason, read.status) == ("failed", "unreadable", "ok")
