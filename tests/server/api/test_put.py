"""Inputs that fence nobody, and the calls that a viewer makes."""

import asyncio
import io

import pytest
from PIL import Image

from pagestream import ConflictError, InputError, PagestreamError
from pagestream_server.api import put
from tests.fakes.engine import identities
from tests.support import pages
from tests.support.waiting import collect


async def test_puts_side_by_side_all_land_and_a_feed_goes_on(app):
    async with await app.client.open("s") as feeding:
        await feeding.push(pages.tiny(1))
        others = (app.client.session("s").put(pages.tiny(n)) for n in (2, 3, 4))
        assert sorted(r.sequence for r in await asyncio.gather(*others)) == [2, 3, 4]
        await feeding.push(pages.tiny(5))
        await app.client.session("s").put(pages.tiny(6))
        await feeding.finish(expected_pages=6)
        assert sorted(identities(await collect(feeding.pages()))) == [1, 2, 3, 4, 5, 6]
    assert len(app.blobs("inputs")) == 6


async def test_numbered_puts_wait_for_their_turn_and_are_safe_to_repeat(app, monkeypatch):
    session = await app.client.open()
    await asyncio.gather(*(session.put(pages.tiny(n), sequence=n) for n in (3, 2, 1)))
    assert (await session.put(pages.tiny(2), sequence=2)).duplicate
    with pytest.raises(ConflictError, match="another file"):
        await session.put(pages.tiny(9), sequence=2)
    with pytest.raises(InputError, match="it is not a ") as refused:
        await session.put(b"words" * 1_000_000, name="notes.txt")
    assert refused.value.reason == "UNSUPPORTED_FORMAT"
    monkeypatch.setattr(put, "_PATIENCE_SECONDS", 0.1)
    with pytest.raises(ConflictError, match="send input 4 next"):
        await session.put(pages.tiny(5), sequence=5)
    await session.finish()
    assert identities(await collect(session.results())) == [1, 2, 3]


async def test_a_page_is_moved_turned_drawn_and_given_back(app):
    await collect(app.client.read(file := pages.tiff([1, 2, 30]), "s"))
    session = app.client.session("s")
    await session.move(3, after=0)
    assert ((await session.page(1)).number, await session.page(4)) == (3, None)
    assert Image.open(io.BytesIO((await session.image(3)).data)).size == (62, 32)
    await session.retry([3], rotation=90)
    assert (await collect(session.results()))[0].rotation == 90
    assert Image.open(io.BytesIO((await session.image(3)).data)).size == (32, 62)
    assert all(path.is_symlink() for path in app.server.data.scratch.glob("*/input-*"))
    assert b"".join(await collect(session.input(1))) == file
    with pytest.raises(PagestreamError, match="no page 4"):
        await session.image(4)
