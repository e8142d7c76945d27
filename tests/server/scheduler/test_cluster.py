"""Several server processes on real PostgreSQL and S3."""

import asyncio
import contextlib
import signal

import obstore
import psycopg
import pytest
from obstore.store import S3Store

from pagestream import AsyncClient, FencedError, UnavailableError
from tests.fakes.engine import FakeEngine, expected_texts, identities
from tests.support import pages
from tests.support.local_server import running
from tests.support.processes import FAKE, ServerProcess
from tests.support.proxy import Proxy
from tests.support.waiting import all_free, collect, eventually

pytestmark = pytest.mark.slow

LEASE = 3


@contextlib.asynccontextmanager
async def servers(folder, store, count):
    """They start at the same moment, so they also race to migrate."""
    flags, variables = store
    variables = variables | {"FAKE_DELAY": "0.1"}
    async with contextlib.AsyncExitStack() as stack:
        started = []
        for index in range(count):
            server = ServerProcess(
                FAKE, folder / str(index), *flags, "--lease", LEASE, env=variables
            )
            server.launch()
            stack.callback(server.stop)
            server.client = await stack.enter_async_context(
                AsyncClient(server.address, patience=60)
            )
            started.append(server)
        await eventually(lambda: all(server.is_listening() for server in started), 90)
        yield started
    for server in started:
        assert "Traceback" not in server.log.read_text()


async def reader_of(a, b):
    """The server that is reading, and the other."""
    return (a, b) if (await a.client.info()).active_sessions else (b, a)


async def test_any_server_serves_any_session(cluster, tmp_path):
    flags, variables = store = cluster.new_store()
    async with servers(tmp_path, store, 2) as (a, b):
        at_a, at_b = await asyncio.gather(a.client.open("s"), b.client.open("s"))
        await at_a.push(pages.tiff([1, 2]))
        assert identities(await collect(at_b.pages(until=await at_a.flush()))) == [1, 2]
        await eventually(lambda: all_free(a.client))

        await at_b.push(pages.tiny(3))
        with pytest.raises(FencedError):
            await at_a.push(pages.tiny(4))
        results = await collect(at_a.pages(until=await at_b.flush()))
        assert [page.markdown for page in results] == expected_texts([1, 2, 3])

        config = {name.lower(): value for name, value in variables.items()}
        bucket = S3Store.from_url(flags[-1], config=config, client_options={"allow_http": True})
        assert obstore.list(bucket).collect()
        await at_a.delete()
        await eventually(lambda: not obstore.list(bucket).collect())
        # More than one response holds.
        names = [(await a.client.open()).id for _ in range(101)]
        assert [info.id async for info in b.client.sessions()] == names[::-1]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["drained", "killed"])
async def test_another_server_goes_on_with_the_same_text(cluster, tmp_path, how):
    async with servers(tmp_path, cluster.new_store(), 2) as (a, b):
        session = await a.client.open("s", window=4)
        await session.push(pages.tiff(range(30)))
        await session.finish()
        await collect(session.pages(until=5))
        reading, other = await reader_of(a, b)
        reading.process.send_signal(how)
        await asyncio.to_thread(reading.process.wait, 30)
        results = await collect(other.client.session("s").pages())
    assert [page.markdown for page in results] == expected_texts(range(30))
    assert {page.context for page in results[4:]} == {"carried"}


async def test_a_server_paused_past_its_lease_cannot_write_a_result(cluster, tmp_path):
    flags, _ = store = cluster.new_store()
    async with servers(tmp_path, store, 2) as (a, b):
        session = await a.client.open("s", window=10)
        await session.push(pages.tiff(range(20)))
        await session.flush()
        await collect(session.pages(until=2))
        paused, other = await reader_of(a, b)
        # Its engine decodes on, so results are waiting for it when it wakes.
        paused.process.send_signal(signal.SIGSTOP)
        before = await collect(other.client.session("s").pages(until=20))
        await eventually(lambda: all_free(other.client))
        paused.process.send_signal(signal.SIGCONT)
        await eventually(lambda: all_free(paused.client))
        assert await collect(paused.client.session("s").pages(until=20)) == before
    assert [page.markdown for page in before] == expected_texts(range(20))
    with psycopg.connect(flags[1]) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone() == (20,)


@pytest.mark.parametrize("part", ["database", "blob store"])
async def test_an_unreachable_store_means_no_acknowledgement(cluster, tmp_path, part):
    with (
        Proxy(f"127.0.0.1:{cluster.postgres_port}") as postgres,
        Proxy(f"127.0.0.1:{cluster.s3_port}") as s3,
    ):
        async with servers(tmp_path, cluster.new_store(postgres.port, s3.port), 1) as (server,):
            session = await server.client.open("s", window=2)
            await session.push(pages.tiff(range(10)))
            await session.close()
            await collect(session.pages(until=1))
            broken = postgres if part == "database" else s3
            broken.down = True
            broken.cut()
            async with AsyncClient(server.address, patience=0) as impatient:
                with pytest.raises(UnavailableError, match=f"cannot use its {part}"):
                    await impatient.session("s").push(pages.tiny(99))
            pushing = asyncio.create_task(session.push(pages.tiny(10)))
            await asyncio.sleep(1)
            assert not pushing.done()
            broken.down = False
            assert (await pushing).pages == range(11, 12)
            await session.finish()
            results = await collect(session.pages())
    assert [page.markdown for page in results] == expected_texts(range(11))


async def test_an_overloaded_server_hands_sessions_to_one_with_room(cluster, tmp_path):
    """The first server never finishes a page, so a waiting session can only end on the second."""
    (_, database, *_), _ = cluster.new_store()
    shared = {"database": database, "blobs": str(tmp_path / "blobs")}
    async with running(tmp_path / "a", FakeEngine(max_running=1), **shared) as a:
        a.engine.gate = asyncio.Semaphore(2)
        moved, stuck = await a.client.open(window=2), await a.client.open(window=1)
        await moved.push(pages.tiff([1, 2]))
        await collect(moved.pages(until=await moved.flush()))
        await stuck.push(pages.tiff([8, 9]))
        await eventually(lambda: len(a.engine.windows) == 2)
        await moved.push(pages.tiff([3, 4]))
        await moved.finish()
        async with running(tmp_path / "b", **shared) as b:
            results = await asyncio.wait_for(collect(moved.pages()), 60)
            assert [seen for seen, *_ in b.engine.windows] == [[3, 4]]
    assert [page.markdown for page in results] == expected_texts([1, 2, 3, 4])


async def test_corrections_and_the_migration_of_stored_bytes_on_postgresql(cluster, tmp_path):
    (_, database, *_), _ = cluster.new_store()
    shared = {"database": database, "blobs": str(tmp_path / "blobs")}
    file = pages.tiff([1, 2, 3])
    async with running(tmp_path / "a", **shared) as app:
        await collect(app.client.read([file], "kept"))
        await collect(app.client.read([file], "dropped", drop_inputs=True))
    with psycopg.connect(database) as connection:
        for table, columns in {
            "sessions": "layout rereads edits input_bytes offered_epoch carries "
            "engine guest waiting reread_engines title split rotations languages fields "
            "titles listing has_files_to_erase",
            "events": "status fingerprint thumbnail",
            "inputs": "selection password created_at rotation replaces insert_after undo_key",
        }.items():
            for column in columns.split():
                connection.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
        connection.execute("DROP TABLE words, engines, texts, changes, parts")
        connection.execute("UPDATE alembic_version SET version_num = '0001'")
    async with running(tmp_path / "a", **shared) as app:
        held = await app.server.database.write(lambda tx: tx.holdings("default"))
        assert held == (0, len(file))
        session = app.client.session("kept")
        await session.replace(1, pages.tiny(7))
        await session.insert(pages.tiny(8), after=1)
        await session.exclude(2)
        await collect(session.pages())
        assert identities(await collect(session.results())) == [7, 8, 3]
