"""One tenant's work, however much or slow, does not shut another's out."""

import asyncio
import contextlib

import pytest

from pagestream import AsyncClient, OverloadedError
from tests.fakes.engine import FakeEngine, identities
from tests.fakes.page_engine import PageEngine
from tests.page.decode.test_limits import endless_second_page
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect, eventually

TOKENS = {"heavy": "h" * 32, "light": "l" * 32}


@contextlib.asynccontextmanager
async def two_tenants(folder, engine, **settings):
    tokens = folder / "tokens.toml"
    tokens.write_text("".join(f"{name}.tokens = ['{key}']\n" for name, key in TOKENS.items()))
    async with (
        running(folder / "data", engine, tokens_file=tokens, **settings) as app,
        AsyncClient(app.address, token=TOKENS["heavy"], patience=0) as heavy,
        AsyncClient(app.address, token=TOKENS["light"], patience=0) as light,
    ):
        yield app, heavy, light


async def start(client, file, count, **options):
    sessions = [await client.open(**options) for _ in range(count)]
    for session in sessions:
        await session.push(file)
        await session.finish()
    return sessions


async def one_page(client, identity):
    async with asyncio.timeout(30):
        return identities(await collect(client.read([pages.tiny(identity)])))


async def test_a_page_is_read_while_books_hold_the_engine(tmp_path):
    book = pages.as_tiff([pages.tiny(1, pages.STALL)] * 25)
    async with two_tenants(tmp_path, FakeEngine(max_running=6)) as (app, heavy, light):
        await start(heavy, book, 6)
        await eventually(lambda: app.server.backend.admission.contended)
        assert await one_page(heavy, 7) == [7]
        # Not even its short sessions can take the place that is kept for other tenants.
        await start(heavy, pages.tiny(2, pages.STALL), 3)
        assert await one_page(light, 8) == [8]
        priorities = {pages_[0]: window.priority for (pages_, *_), window in sent(app.engine)}
        assert priorities == {1: 0, 2: 1, 7: 1, 8: 2}


def sent(engine):
    return zip(engine.windows, engine.requests, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("engine", [lambda: FakeEngine(max_running=6), PageEngine])
async def test_a_page_is_read_while_slow_files_hold_the_render_processes(tmp_path, engine):
    async with two_tenants(tmp_path, engine()) as (app, heavy, light):
        (session,) = await start(heavy, endless_second_page(), 1)
        # Its own uploads now wait for their checks, and its page for a render process.
        more = asyncio.create_task(start(heavy, endless_second_page(), 1))
        await eventually(lambda: app.server.jobs.pool._queue.contended)
        assert await one_page(light, 8) == [8]
        assert app.server.jobs.pool._queue.contended
        assert (await session.status()).pages_done < 2
        more.cancel()


async def test_a_full_server_refuses_only_a_tenant_that_has_its_share(tmp_path):
    stalling = pages.tiny(1, pages.STALL)
    async with two_tenants(tmp_path, FakeEngine(), max_active_sessions=4) as (_, heavy, light):
        await start(heavy, stalling, 5)
        with pytest.raises(OverloadedError):
            await heavy.open()
        for _ in range(2):
            await start(light, stalling, 1)
        with pytest.raises(OverloadedError):
            await light.open()


async def test_after_a_restart_each_tenants_sessions_are_taken_up(tmp_path):
    engine = FakeEngine()
    engine.gate = asyncio.Semaphore(0)
    async with two_tenants(tmp_path, engine) as (_, heavy, light):
        await start(heavy, pages.tiny(1, pages.STALL), 4)
        (last,) = await start(light, pages.tiny(8), 1)
    async with two_tenants(tmp_path, FakeEngine(), max_active_sessions=2) as (_, _, light):
        async with asyncio.timeout(30):
            assert identities(await collect(light.session(last.id).pages())) == [8]
