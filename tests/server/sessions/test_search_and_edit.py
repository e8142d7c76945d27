"""Searching and correcting text, on SQLite and on PostgreSQL."""

import asyncio
import json

import pytest

from pagestream import ConflictError, PagestreamError
from pagestream.v1 import service_pb2 as pb
from tests.fakes.engine import identities
from tests.fakes.model_server import ModelServer, event, identities_of
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.waiting import collect

TEXTS = {
    1: "Invoice INV-2024/117 from Caf\xe9 M\xdcLLER, Hauptstra\xdfe 5.",
    2: "\u6e2f\u52a1\u5c40\u4e8e\u4e09\u6708\u68c0\u67e5\u4e86\u5317\u7801\u5934\u7684\u706f\u5854",
    3: "Room 117 was built in 2024, and is NOT the inv room.",
    4: "| Part | Price |\n|---|---|\n| Lamp | 48 |\n| Rope | 48 |",
}


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
async def book(request, tmp_path):
    store = {}
    if request.param == "postgresql":
        (_, database, *_), _ = request.getfixturevalue("cluster").new_store()
        store = {"database": database, "blobs": str(tmp_path / "blobs")}
    async with (
        ModelServer(lambda body: TEXTS[identities_of(body)[0]]) as model,
        in_front_of(model, tmp_path, retries=0, **store) as app,
    ):
        await collect(app.client.read(pages.tiff(TEXTS), "book"))
        app.model = model
        yield app, app.client.session("book")


async def found(app, words):
    return sorted([hit.page async for hit in app.client.search(words)])


async def test_any_typed_text_is_words(book):
    app, _ = book
    for words, expected in {
        "cafe muller HAUPTSTRASSE": [1],
        "cafe\u0301": [1],
        "INV-2024/117": [1],
        "117 inv": [1, 3],
        "\u7801\u5934": [2],
        "\u706f\u5854 \u6e2f\u52a1\u5c40": [2],
        "\u5934\u7801": [],
        'room NOT "inv': [3],
        "room OR lamp": [],
        "lamp* (rope) -48 ^part: %_": [4],
        "'; DROP TABLE texts; -- \\ \0": [],
        "&|!": [],
        "x" * 1000: [],
    }.items():
        assert await found(app, words) == expected, words
    [hit] = await collect(app.client.search("muller"))
    assert (hit.session, hit.snippet) == ("book", TEXTS[1])


async def test_a_search_follows_corrections_exclusions_and_deletion(book, tmp_path):
    app, session = book
    await session.correct(1, "Caf\xe9", "Bakery")
    assert (await found(app, "cafe"), await found(app, "bakery")) == ([], [1])
    await session.exclude(1)
    await session.correct(1, "Bakery", "Brewery")
    assert await found(app, "117") == [3]
    await session.exclude(1, undo=True)
    assert await found(app, "117") == [1, 3]
    await session.delete()
    assert await found(app, "117") == []
    assert not any(b"uller" in file.read_bytes() for file in tmp_path.glob("pagestream.db*"))


async def test_hits_come_in_pages(book):
    app, _ = book
    first = await app.stub.Search(pb.SearchRequest(query="117", page_size=1))
    rest = await app.stub.Search(pb.SearchRequest(query="117", page_token=first.next_page_token))
    assert ([hit.page for hit in [*first.hits, *rest.hits]], rest.next_page_token) == ([3, 1], "")


async def test_a_correction_is_a_revision_that_reaches_the_exports(book):
    _, session = book
    with pytest.raises(PagestreamError, match="2 times"):
        await session.correct(4, "48", "49")
    page = await session.correct(4, "48", "<b>49", place=(0, 5))
    assert (page.revision, page.corrected, page.blocks[0].rows[2][1].text) == (2, True, "<b>49")
    for format, shown in (
        ("md", r"| Rope | \<b>49 |"),
        ("txt", "Rope\t<b>49"),
        ("csv", "Rope,<b>49"),
        ("html", "&lt;b&gt;49"),
    ):
        assert shown.encode() in b"".join(await collect(session.export(format)))
    assert json.loads(b"".join(await collect(session.export("json"))))["pages"][3]["corrected"]


async def test_two_people_do_not_overwrite_each_other(book):
    app, session = book
    await asyncio.gather(
        session.correct(3, "Room 117", "Hall 117"), session.correct(3, "built", "made")
    )
    with pytest.raises(ConflictError, match="may have changed"):
        await session.correct(3, TEXTS[3], "Mine alone.", place=(0, 0))
    repeated = pb.CorrectPageRequest(
        session_id="book", number=3, old_text="made", new_text="made up", key="k"
    )
    for _ in range(2):
        page = (await app.stub.CorrectPage(repeated)).page
    assert (page.revision, page.markdown[:28]) == (4, "Hall 117 was made up in 2024")


async def test_a_retry_loses_a_correction_only_when_told_and_the_cache_never_has_it(book):
    app, session = book

    async def cut_off(_):
        yield event("Half", "length")

    await session.correct(1, "Invoice", "Bill")
    with pytest.raises(ConflictError, match="has corrections"):
        await session.retry([1])
    app.model.answer = cut_off
    (again,) = await collect(app.client.read(pages.tiny(1), "again"))
    assert (again.cached, again.status) == (False, "truncated")
    other = app.client.session("again")
    assert (await other.correct(1, "", "The rest.")).flagged
    assert await other.retry() == []
    assert not (await other.correct(1, accept=True)).flagged
    assert (await other.status()).pages_flagged == 0
    app.model.answer = lambda _: "page 1"
    await session.retry([1], discard_corrections=True)
    assert identities((await collect(session.results()))[:1]) == [1]
