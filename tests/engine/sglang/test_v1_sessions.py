"""Unlimited-OCR through the real server, on real SGLang."""

import asyncio

import pytest

from pagestream import AsyncClient, Delta, PagestreamError
from pagestream_engine.sglang.profiles.v1 import V1
from tests.engine.sglang.crowding import read_side_by_side
from tests.rig.engine import book
from tests.rig.plugin import FORK
from tests.rig.steering import Steer
from tests.support import pages
from tests.support.processes import ServerProcess
from tests.support.waiting import collect

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("v1")]


def raws(results):
    return [page.raw for page in results]


@pytest.fixture(scope="module")
async def server(v1, tmp_path_factory):
    async with v1.server(tmp_path_factory.mktemp("data")) as started:
        yield started


@pytest.fixture
async def client(server):
    server.engine.record.take()
    yield server.client
    await server.idle()


@pytest.mark.parametrize(("asked", "mode"), [({}, "gundam"), ({"mode": "base"}, "base")])
async def test_auto_reads_each_page_alone(v1, client, asked, mode):
    first, second = pages.printed(1), pages.printed(2)
    results = await collect(client.read([pages.as_tiff([first, second, first])], **asked))
    assert [page.context for page in results] == ["fresh"] * 3
    assert results[0].raw == results[2].raw != results[1].raw
    requests = [(r["text"], r["images"]["image_mode"]) for r in v1.record.take()]
    assert requests == [("<image>document parsing.", mode)] * 3


async def test_a_window_selects_base_mode_and_the_carry(v1, client):
    results = await collect(client.read([book(5)], window=2))
    assert [page.context for page in results] == ["fresh"] * 2 + ["carried"] * 3
    assert not any(page.lookahead for page in results)
    requests = v1.record.take()
    assert {request["images"]["image_mode"] for request in requests} == {"base"}
    assert [request["text"].count("<image>") for request in requests] == [2, 3, 2]
    assert [bool(request["spliced"]) for request in requests] == [False, True, True]


async def test_gundam_is_refused_with_a_window(client):
    with pytest.raises(PagestreamError, match=r"in gundam mode .* takes one image"):
        await client.open(window=2, mode="gundam")


async def test_the_largest_gundam_page_fits_the_slots_that_its_turn_reserves(v1, client):
    (page,) = await collect(client.read([pages.printed(0, (75, 2400))], rotation=0))
    assert V1.modes["gundam"] < page.kv_tokens <= v1.info.window_slots(1, "gundam")


async def test_pages_that_a_window_had_no_room_for_are_read_again(v1, client):
    v1.steer(Steer(max_new_tokens=60))
    results = await collect(client.read([book(4)], window=2))
    assert [page.context for page in results] == ["fresh", "rebuilt", "rebuilt", "carried"]
    assert [len(page.raw) for page in results] == [40] * 4


async def test_cancel_in_a_carried_window_gives_back_every_slot_and_row(v1, server, client):
    v1.steer(Steer(), Steer(page_cap=20_000))
    session = await client.open(window=1)
    events = session.events()
    await anext(events)
    await session.push(book(4))
    await anext(e async for e in events if isinstance(e, Delta) and e.page == 2)
    assert not await v1.is_free()
    assert (await session.cancel()).pages_done == 1
    await server.idle()


async def test_a_session_parked_and_restored_on_another_engine_gives_the_same_text(
    v1, client, tmp_path
):
    images = [pages.printed(seed) for seed in range(8)]
    never_parked = await collect(client.read([pages.as_tiff(images)], window=2))
    # With no tail kept in memory, each window goes on from the blob store.
    async with v1.server(tmp_path / "data", tail_cache_mib=0) as first:
        session = await first.client.open(window=2)
        for at in (0, 2):
            await session.push(pages.as_tiff(images[at : at + 2]))
            await collect(session.pages(until=at + 2))
            await first.idle()
    second = ServerProcess(("tests.rig", "v1"), tmp_path, env={FORK: "1"})
    try:
        await asyncio.to_thread(second.start)
        async with AsyncClient(second.address) as elsewhere:
            session = elsewhere.session(session.id)
            await session.push(pages.as_tiff(images[4:]))
            await session.finish()
            results = await collect(session.pages())
        second.process.terminate()
        assert await asyncio.to_thread(second.process.wait, 60) == 0
    finally:
        second.stop()
    assert raws(results) == raws(never_parked)
    assert [page.context for page in results] == ["fresh"] * 2 + ["carried"] * 6


async def test_the_text_depends_on_the_tail(client):
    # The third page sees the same two images in both. The first reaches it only through tails.
    documents = (pages.as_tiff(map(pages.printed, (first, 2, 3))) for first in (0, 1))
    one, other = [await collect(client.read([document], window=1)) for document in documents]
    assert one[2].raw != other[2].raw


async def test_several_sessions_are_retracted_at_once_and_keep_their_text(v1, client):
    crowded = await read_side_by_side(v1, client, is_crowded=True)
    assert crowded == await read_side_by_side(v1, client, is_crowded=False)
