"""The real server on real SGLang."""

import asyncio
from fnmatch import fnmatch
from pathlib import Path

import psutil
import pytest

from pagestream import AsyncClient, Delta, Page
from pagestream_engine.child import LEFTOVERS
from pagestream_server.scheduler.admission import window_cost
from tests.engine.sglang.crowding import read_side_by_side
from tests.rig.engine import V2_CAP, book
from tests.rig.steering import Steer
from tests.support import pages
from tests.support.processes import RIG, ServerProcess, is_running
from tests.support.waiting import all_free, collect, eventually

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("v2")]

BASE = {"mode": "base"}


def raws(results):
    return [page.raw for page in results]


@pytest.mark.quick
async def test_the_text_depends_on_the_page_and_on_the_tail(client):
    async def read(*seeds):
        session = await client.open(window=1, **BASE)
        for seed in seeds:
            await session.push(pages.printed(seed))
            await session.flush()
        await session.finish()
        return raws(await collect(session.pages()))

    first, same, other = await read(1, 2), await read(1, 2), await read(3, 2)
    assert first == same
    assert first[0] != other[0]
    assert first[1] != other[1]


async def test_a_live_scanner_gets_text_early_and_keeps_its_context_over_a_pause(client):
    session = await client.open(linger=1, **BASE)
    results = session.pages()
    await session.push(pages.printed(1))
    await session.push(pages.printed(2))
    assert (await anext(results)).number == 1
    last = await anext(results)
    assert (last.number, last.context, last.lookahead) == (2, "carried", False)
    await eventually(lambda: all_free(client))
    await session.push(pages.blank())
    await session.push(pages.printed(3))
    await session.finish()
    assert [(p.status, p.context) async for p in results] == [
        ("blank", "fresh"),
        ("truncated", "carried"),
    ]


async def test_deltas_are_attributed_to_their_pages(client):
    session = await client.open(window=2, **BASE)
    events = session.events()
    await anext(events)
    await session.push(book(4))
    await session.finish()
    streamed, results = {}, {}
    async for event in events:
        if isinstance(event, Delta):
            streamed.setdefault(event.page, []).append(event.text)
        elif isinstance(event, Page):
            results[event.number] = event.raw
    assert {page: "".join(parts) for page, parts in streamed.items()} == results
    assert all(len(parts) > 1 for parts in streamed.values())


async def test_finish_gives_back_every_slot_and_row(client):
    await eventually(lambda: all_free(client))
    before = (await client.info()).usage
    await collect(client.read([book(5)], window=2, **BASE))
    assert (await client.info()).usage == before


@pytest.mark.parametrize("moment", ["while encoding", "while decoding", "with a window waiting"])
async def test_cancel_gives_back_every_slot_and_row(rig, client, moment):
    session = await client.open(window=3, **BASE)
    events = session.events()
    await anext(events)
    await session.push(book(12))
    if moment == "while encoding":
        await asyncio.sleep(0.3)
    else:
        page = 1 if moment == "while decoding" else 5
        await anext(e async for e in events if isinstance(e, Delta) and e.page == page)
        usage = (await client.info()).usage
        assert usage.free_kv_slots < usage.total_kv_slots
    assert (await session.cancel()).pages_done < 12
    await eventually(lambda: all_free(client))
    images = LEFTOVERS.format(pid=rig.engine._child._process.pid)
    await eventually(lambda: not list(Path("/dev/shm").glob(images)))


async def test_more_idle_sessions_than_request_rows_all_go_on_carried(client):
    count = (await client.info()).usage.total_rows + 4
    sessions = [await client.open(window=1, **BASE) for _ in range(count)]

    async def read_one(session, seed):
        await session.push(pages.printed(seed))
        return (await collect(session.pages(until=await session.flush())))[-1]

    await asyncio.gather(*map(read_one, sessions, range(count)))
    await eventually(lambda: all_free(client))
    second = await asyncio.gather(*map(read_one, sessions, range(count, 2 * count)))
    assert [page.context for page in second] == ["carried"] * count


async def test_a_corrupt_tail_is_refused_and_the_page_rebuilt(rig, client, caplog):
    # The sessions of the test before may still be saving their tails.
    await eventually(lambda: all_free(client))
    before = set(rig.blobs("tails"))
    session = await client.open(window=1, **BASE)
    await session.push(book(2))
    await eventually(lambda: all_free(client))
    (tail,) = set(rig.blobs("tails")) - before
    data = bytearray(tail.read_bytes())
    data[len(data) // 2] ^= 1
    tail.write_bytes(data)
    await session.finish()
    assert [page.context async for page in session.pages()] == ["fresh", "rebuilt"]
    assert "the tail is corrupt" in caplog.text


async def test_retracted_windows_are_replayed_with_the_same_tokens(rig, client):
    async def read(*steers):
        rig.engine.steer(*steers)
        async with await client.open(window=2, confidence=True, **BASE) as session:
            # Each window waits for the one before, so that each takes its own steer.
            for first in (0, 2, 4):
                await session.push(book(2, first))
                await collect(session.pages(until=await session.flush()))
            return await collect(session.results(partial=True)), rig.engine.record.take()

    plain, theirs = await read()
    # In the first page of a window with no tail, and in the second of one that has a tail. The
    # replays send their tokens in fours, as they do outside these tests.
    replay = Steer(stream_interval=4)
    results, ours = await read(Steer(retract_at=8), replay, Steer(retract_at=V2_CAP + 8), replay)
    assert [page.context for page in results] == ["fresh"] * 2 + ["carried"] * 4
    assert [page.attempt for page in results] == [2, 2, 1, 2, 1, 1]
    assert raws(results) == raws(plain)
    assert [w["ids"] for w in ours if w["finish"] == "stop"] == [w["ids"] for w in theirs]
    await eventually(lambda: all_free(client))


async def test_several_sessions_are_retracted_at_once_and_go_on_carried(rig, client):
    # In bfloat16 the tokens depend on the batch, so v1's test compares them.
    texts = await read_side_by_side(rig.engine, client, is_crowded=True)
    assert [list(map(len, pages[1:])) for pages in texts] == [[V2_CAP] * 3] * len(texts)


async def test_an_urgent_page_is_read_before_a_long_prefill_ends(v2):
    long, page = v2.window(100, 10, mode="gundam"), v2.window(200, 1, priority=2)
    first_text = asyncio.ensure_future(anext(v2.read(long)))
    while await v2.is_free():
        await asyncio.sleep(0.05)
    *_, end = await collect(v2.read(page))
    assert not end.shortfall
    assert not first_text.done()
    first_text.cancel()
    await eventually(v2.is_free)


async def test_a_page_takes_the_tokens_and_the_shared_memory_that_are_predicted(rig, client):
    size, info = (700, 1050), rig.engine.info
    family = psutil.Process(rig.engine._child._process.pid).children()
    images = f"/dev/shm/{LEFTOVERS.format(pid=rig.engine._child._process.pid)}"

    def mapped():
        return sum(m.size for one in family for m in one.memory_maps() if fnmatch(m.path, images))

    session = await client.open(mode="gundam", rotation=0)
    events = session.events()
    await anext(events)
    await session.push(pages.printed(0, size))
    await session.finish()
    await anext(event async for event in events if isinstance(event, Delta))
    while_decoding = mapped()
    (page,) = await collect(session.pages())
    (request,) = rig.engine.record.take()
    assert while_decoding == info.footprint.image_bytes(size, "gundam")
    await eventually(lambda: not mapped())
    instruction = 1 + len("Multi page parsing.")
    assert request["prompt_tokens"] == info.footprint.image_tokens(size, "gundam") + instruction
    assert page.kv_tokens <= window_cost(info, "gundam", 1, [size]).slots


async def test_pages_that_a_window_had_no_room_for_are_read_again(rig, client):
    # Room for the text before the first marker, one page, and half of the next.
    rig.engine.steer(Steer(max_new_tokens=V2_CAP * 5 // 2))
    results = await collect(client.read([book(5)], window=3, **BASE))
    assert [page.context for page in results] == ["fresh", *["rebuilt"] * 3, "carried"]
    assert [len(page.raw) for page in results] == [2 * V2_CAP, *[V2_CAP] * 4]
    await eventually(lambda: all_free(client))


async def test_kv_stays_flat(v2, client):
    # Token by token, a page's count is that of its very end.
    v2.steer(Steer(stream_interval=1))
    results = await collect(client.read([book(15)], window=3, **BASE))
    assert [page.number for page in results] == list(range(1, 16))
    peaks = [max(page.kv_tokens for page in results[at : at + 3]) for at in range(3, 12, 3)]
    assert max(peaks) <= 1.1 * min(peaks)
    assert min(peaks) > 4 * 273
    assert results[2].kv_tokens - results[0].kv_tokens >= 2 * V2_CAP, (
        "it did not grow with the text"
    )


async def test_a_drained_document_goes_on_carried_on_another_server(
    v2, client, cluster, tmp_path, monkeypatch
):
    """The other server is a process, and starts SGLang just as a user's does, with no fork."""
    document = book(8)
    undisturbed = await collect(client.read([document], window=2, **BASE))
    flags, variables = cluster.new_store()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    async with v2.server(tmp_path / "a", database=flags[1], blobs=flags[3]) as a:
        session = await a.client.open(window=2, **BASE)
        await session.push(document)
        await session.finish()
        await collect(session.pages(until=3))
        await a.server.drain(60)
        assert (await session.status()).pages_done < 8
    b = ServerProcess(RIG, tmp_path / "b", *flags, "--page-cap", V2_CAP, env=variables)
    try:
        await asyncio.to_thread(b.start)
        async with AsyncClient(b.address) as at_b:
            results = await collect(at_b.session(session.id).pages())
        # B had read nothing before, which is when a restored tail is most easily got wrong.
        assert raws(results) == raws(undisturbed)
        assert [page.context for page in results] == ["fresh"] * 2 + ["carried"] * 6

        # The same server serves to show that SGLang does not outlive one that is killed.
        family = b.family()
        assert len(family) >= 4
        b.kill()
        await eventually(lambda: not any(map(is_running, family)))
    finally:
        b.stop()
