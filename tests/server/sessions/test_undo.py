"""Taking back corrections, new readings, rescans and insertions."""

import asyncio
import random
from dataclasses import replace

import pytest

from pagestream import ConflictError, PagestreamError
from pagestream_server.sessions import undo
from tests.fakes.engine import identities
from tests.server.sessions.test_retention import stored_bytes
from tests.support import pages
from tests.support.waiting import collect, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
async def session(app):
    await collect(app.client.read([pages.tiny(1), pages.tiff([2, 3])], "s"))
    async with app.client.session("s") as found:
        yield found


async def contents(app, session):
    """All that a person can see of the pages, once nothing is being read."""
    await collect(session.pages())
    results = await collect(session.results(words=True))
    return (
        [replace(page, revision=0) for page in results],
        [await session.image(page.number) for page in results],
        await session.markdown(),
        sorted([(hit.page, hit.snippet) async for hit in app.client.search("chain")]),
        (await session.status()).pages_flagged,
    )


def files(app):
    return sorted(path.read_bytes() for path in app.blobs("inputs"))


CHANGES = {
    "correct": lambda s, page, key: s.correct(page, "", f"Note {key}", undo_key=key),
    "accept": lambda s, page, key: s.correct(page, accept=True, undo_key=key),
    "rotate": lambda s, page, key: s.retry(
        page, rotation=180, discard_corrections=True, undo_key=key
    ),
    "rescan": lambda s, page, key: s.put(pages.tiny(50 + int(key)), replace=page, undo_key=key),
    "insert": lambda s, page, key: s.put(pages.tiff([70, 71]), after=page, undo_key=key),
}


@pytest.mark.parametrize("seed", range(3))
async def test_random_changes_and_undos_end_where_they_began(app, session, seed):
    chance, before, held = random.Random(seed), await contents(app, session), files(app)
    made, seen = [], [before]
    for key in map(str, range(12)):
        change, page = CHANGES[chance.choice(sorted(CHANGES))], chance.randint(1, 3)
        await change(session, page, key)
        made.append((change, page, key))
        seen.append(await contents(app, session))
        assert seen[-1] != before
        while made and (key == "11" or chance.random() < 0.3):
            change, page, undone = made.pop()
            await session.undo(undone)
            # Neither the undo nor the change has any effect a second time.
            await session.undo(undone)
            await change(session, page, undone)
            seen.pop()
            assert await contents(app, session) == seen[-1]
    info = await session.status()
    assert (seen, files(app)) == ([before], held)
    assert (info.state, info.order, info.excluded) == ("complete", [range(1, 4)], [])


@pytest.mark.parametrize("change", ["rotate", "rescan", "insert"])
async def test_a_change_is_undone_while_it_is_being_read(app, session, change):
    before, held = await contents(app, session), files(app)
    app.engine.gate, windows = asyncio.Semaphore(0), len(app.engine.windows)
    await CHANGES[change](session, 1, "1")
    await eventually(lambda: len(app.engine.windows) > windows)
    await CHANGES["rotate"](session, 1, "2")
    for key in "21":
        await session.undo(key)
    assert identities(await collect(session.results())) == [1, 2, 3]
    for _ in range(4):
        app.engine.gate.release()
    assert (await contents(app, session), files(app)) == (before, held)
    # The rotation and the rescan are not merely hidden: a new reading does not use them.
    await session.retry(1)
    *_, first = sorted(await collect(session.results()), key=lambda page: -page.number)
    assert (identities([first]), first.rotation, first.input.sequence) == ([1], 0, 1)


async def test_a_rescan_of_an_unread_page_is_undone(app):
    session = await app.client.open(window=5)
    app.engine.gate = asyncio.Semaphore(0)
    await session.put(pages.tiny(1))
    await session.put(pages.tiny(2), replace=1, undo_key="k")
    app.engine.gate.release(), app.engine.gate.release(), app.engine.gate.release()
    assert identities(await collect(session.results())) == [2]
    await session.undo("k")
    assert identities(await collect(session.results())) == [1]


async def test_an_open_session_is_followed_past_an_insertion_that_was_undone(app):
    session = await app.client.open()
    await session.put(pages.tiny(1))
    await session.put(pages.tiny(2), after=0, undo_key="k")
    await session.undo("k")
    assert identities(await collect(session.pages(until=await session.flush()))) == [1]
    await session.close()


async def test_an_undo_never_overwrites_a_later_change(session):
    await session.correct(1, "page", "sheet", undo_key="mine")
    await session.correct(1, "chain", "rope", undo_key="theirs")
    with pytest.raises(ConflictError, match="changed since"):
        await session.undo("mine")
    await session.correct(1, "rope", "cord")
    for key in "theirs", "mine", "unknown":
        with pytest.raises(ConflictError, match="no longer be undone"):
            await session.undo(key)
    assert (await session.page(1)).markdown.startswith("sheet 1 cord")
    with pytest.raises(PagestreamError, match="one page"):
        await session.retry([2, 3], undo_key="both")


async def test_what_was_kept_is_erased_when_its_time_is_up(app, session, monkeypatch):
    monkeypatch.setattr(undo, "KEPT_SECONDS", 0)
    await session.put(pages.tiny(9), replace=1, undo_key="k")
    await collect(session.pages())
    await app.server.retention.sweep()
    kept = stored_bytes(app.server.data.root)
    assert b"page 9 chain" in kept
    assert b"page 1 chain" not in kept
    assert files(app) == sorted([pages.tiny(9), pages.tiff([2, 3])])
