"""How pages that are read each by itself are scheduled."""

import asyncio

import pytest
from msgspec.structs import replace

from pagestream import PagestreamError
from pagestream_server.fair_queue import Cost
from tests.fakes.engine import FakeEngine, identities
from tests.fakes.page_engine import PageEngine
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect, eventually


def begun(engine):
    return [numbers[0] for numbers, _, _ in engine.windows]


async def test_pages_go_ahead_of_a_slow_one_but_not_far_and_come_in_order(tmp_path):
    engine = PageEngine(max_running=2)
    slow = engine.held[1]
    async with running(tmp_path, engine) as app, await app.client.open() as session:
        await session.push(pages.tiff(range(1, 10)))
        await eventually(lambda: len(begun(engine)) == 4)
        assert identities(await collect(app.client.read(pages.tiny(20)))) == [20]
        assert (begun(engine), (await session.status()).pages_done) == ([1, 2, 3, 4, 20], 0)
        slow.set()
        await session.finish()
        assert identities(await collect(session.pages())) == list(range(1, 10))


async def test_a_page_fails_alone_after_its_retries(tmp_path):
    async with running(tmp_path, PageEngine(), retries=1) as app:
        files = [pages.tiny(1), pages.tiny(2, pages.SILENT), pages.blank(), pages.tiny(4)]
        results = await collect(app.client.read(files))
        assert [page.status for page in results] == ["ok", "failed", "blank", "ok"]
        assert "refused the page" in results[1].detail
        assert sorted(window.retry for window in app.engine.requests) == [0, 0, 0, 1]


async def test_a_page_that_kills_the_engine_costs_no_other(tmp_path):
    async with running(tmp_path, PageEngine()) as app:
        files = [pages.tiny(n, pages.POISON if n == 3 else pages.PLAIN) for n in range(1, 7)]
        results = await collect(app.client.read(files))
        assert identities(results) == [1, 2, None, 4, 5, 6]
        assert (results[2].reason, app.engine.crashes) == ("engine", 2)
        await app.idle()


async def test_a_cancel_gives_every_turn_back(tmp_path):
    engine = PageEngine(max_running=2)
    engine.held.update(dict.fromkeys((1, 2, 3), asyncio.Event()))
    async with running(tmp_path, engine) as app, await app.client.open() as session:
        await session.push(pages.tiff([1, 2, 3, 4]))
        # Both places, and the lane for urgent work.
        await eventually(lambda: len(begun(engine)) == 3)
        await session.cancel()
        await eventually(lambda: app.server.backend.admission.spare(Cost()) == 2)


async def test_a_session_with_no_tail_goes_on_with_another_engine_and_back(tmp_path):
    def local():
        engine = FakeEngine(carries=False)
        engine.info = replace(engine.info, modes={"page": 10})
        return engine

    for number, engine in enumerate([local(), PageEngine(), local()], 1):
        async with running(tmp_path, engine) as app, await app.client.open("s") as session:
            await session.push(pages.tiny(number))
            results = await collect(session.pages(until=await session.flush()))
            assert (await session.status()).model == engine.info.model
    assert identities(results) == [1, 2, 3]
    assert [page.engine for page in results] == ["fake", "pages", "fake"]
    async with running(tmp_path, FakeEngine(model="carrier")) as app:
        with pytest.raises(PagestreamError, match="is read by fake"):
            await app.client.session("s").retry([1])
