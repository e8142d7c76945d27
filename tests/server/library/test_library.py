"""Listing, naming, finding and deleting documents, on SQLite and on PostgreSQL."""

import asyncio
import re
import shutil

import pytest

from pagestream import DocumentChangedError, PagestreamError, SessionNotFoundError
from pagestream.names import Template
from pagestream_server.library import parts
from tests.fakes.engine import FakeEngine, identities
from tests.fakes.model_server import ModelServer, identities_of
from tests.server.sessions.test_retention import stored_bytes
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.local_server import running
from tests.support.processes import ROOT
from tests.support.waiting import collect, eventually

pytestmark = pytest.mark.slow

TEXTS = {
    1: "# Lease\n\nDate: 14 March 2024\n\nThe harbour office is let.",
    2: "Signed at the harbour, reference INV-2024/117.",
    3: "# Quillfeather\n\nA confidential zanzibar report.",
    4: "More on zanzibar.",
    5: "# Notice\n\nThe pier is closed.",
    6: "# Notice\n\nThe pier is open.",
}
STACK = [1, 2, None, 3, 4, None, 5, None, 6]


def sheet(identity):
    return pages.tiny(identity) if identity else pages.blank()


@pytest.fixture(params=["sqlite", "postgresql"])
async def app(request, tmp_path):
    store = {}
    if request.param == "postgresql":
        (_, database, *_), _ = request.getfixturevalue("cluster").new_store()
        store = {"database": database}
    async with (
        ModelServer(lambda body: TEXTS[identities_of(body)[0]]) as model,
        in_front_of(model, tmp_path, retries=0, **store) as app,
    ):
        yield app


async def filed(app, name, files, rule=None):
    async with await app.client.open(name) as session:
        for file_name, data in files.items():
            await session.push(data, name=file_name)
        await session.finish()
        await collect(session.pages())
        await session.split(rule)
        return session


@pytest.fixture
async def stack(app):
    return await filed(app, "stack", {"box.tif": pages.as_tiff(map(sheet, STACK))}, "blank:simplex")


async def listed(app, words="", **how):
    """Every entry, from listings of two, once they are current."""
    while True:
        listings = [await app.client.library(words, limit=2, **how)]
        while cursor := listings[-1].next:
            listings.append(await app.client.library(words, limit=2, cursor=cursor, **how))
        if all(listing.is_current for listing in listings):
            return [entry for listing in listings for entry in listing.entries]


async def names(app, words=""):
    return [entry.name for entry in await listed(app, words) if not entry.hit]


async def test_parts_are_listed_under_the_names_that_the_command_line_gives(app, stack):
    await filed(app, "later", {"Tax no. 4.PDF": sheet(2)})
    entries, info = await listed(app), await stack.status()
    assert [(e.name, e.part, e.pages, e.state) for e in entries] == [
        ("Tax no. 4", 0, range(1, 2), "done"),
        ("2024-03-14 Lease", 1, range(1, 3), "done"),
        ("undated Quillfeather", 4, range(4, 6), "done"),
        ("undated Notice", 7, range(7, 8), "done"),
        ("undated Notice-2", 9, range(9, 10), "done"),
    ]
    by_command = [Template(None).path(info, found).name async for found in stack.fields()]
    assert [entry.file_stem for entry in entries[1:4]] == by_command[:3]
    assert {(e.stack, e.part_count, e.shares_file) for e in entries[1:]} == {("box", 4, True)}


async def test_the_list_follows_changes_and_reads_pages_only_after_one(app, stack, monkeypatch):
    await listed(app)
    await stack.correct(7, "Notice", "Warning")
    await stack.correct_field(4, "date", "2020-05-17")
    await stack.move(2, after=7)
    assert [(e.name, e.page_count) for e in await listed(app)] == [
        ("2024-03-14 Lease", 1),
        ("2020-05-17 Quillfeather", 2),
        ("undated Warning", 2),
        ("undated Notice", 1),
    ]
    with monkeypatch.context() as patch:
        patch.delattr(parts, "documents_of")
        assert len(await listed(app)) == 4
    await stack.split(replace=True)
    assert await names(app) == ["box"]


async def test_a_title_stays_with_its_pages(app, stack):
    await stack.rename("Report", part=5)
    assert (await names(app))[1] == "Report"
    await stack.split(before=[5])
    assert (await names(app))[1:3] == ["Report", "undated More on zanzibar"]
    await stack.split("every:9")
    assert await names(app) == ["Report"]
    await stack.split("blank:simplex")
    await stack.exclude(4)
    assert (await names(app))[:2] == ["2024-03-14 Lease", "Report"]
    assert [each.given_title async for each in stack.documents()] == ["", "Report", "", ""]
    await stack.rename("", part=5)
    assert "Report" not in await names(app)
    with pytest.raises(PagestreamError, match="none of the documents"):
        await stack.rename("A separator", part=3)


async def test_a_search_finds_names_and_the_beginnings_of_words(app, stack):
    other = await filed(app, "other", {"Steuer_Erkl\xe4rung.png": sheet(5)})
    await stack.rename("Harbourmaster", part=9)
    found = [(e.name, e.hit and e.hit.page_in_document) for e in await listed(app, "HARB")]
    assert found == [("Harbourmaster", None), ("2024-03-14 Lease", 2), ("2024-03-14 Lease", 1)]
    [entry] = await listed(app, "zanz mor")
    assert (entry.part, entry.hit.position, entry.hit.snippet) == (4, 5, TEXTS[4])
    await other.rename("Taxes")
    for words, count in {
        "erklar": 1,
        "tax steuer": 1,
        "box.tif": 4,
        "inv-2024/11": 1,
        "2024/inv": 0,
        "anzibar": 0,
        'zanzibar* "more" (on) ^:': 1,
        "zanzibar OR pier": 0,
        "'; DROP TABLE texts; -- \\ \0 \xa7 %_": 0,
    }.items():
        assert len(await listed(app, words)) == count, words
    # The released search still takes whole words, and finds only pages.
    for words in "harb", "taxes":
        assert await collect(app.client.search(words)) == []


async def test_a_deleted_part_is_gone_and_its_neighbours_are_not(app, stack, tmp_path):
    await stack.correct(5, "More", "Still more", undo_key="k")
    await stack.correct_field(4, "vendor", "Xylophone Ltd")
    await stack.rename("Wombat", part=4)
    before = await listed(app)
    await stack.image(4, 192)
    with pytest.raises(DocumentChangedError):
        await stack.delete_document(4, before[0].version)
    for _ in range(2):
        await stack.delete_document(4, before[1].version)
    kept = stored_bytes(tmp_path).lower()
    assert not re.findall(b"zanzibar|quillfeather|xylophone|wombat", kept)
    after = await listed(app)
    assert [(e.name, e.part, e.version) for e in after] == [
        (e.name, e.part, e.version) for e in before if e.part != 4
    ]
    assert await listed(app, "zanz") == await listed(app, "womb") == []
    assert "zanzibar" not in str([await collect(stack.pages()), await stack.markdown()])
    assert (await stack.exclude([4, 5], undo=True)).order == [range(1, 3), range(6, 10)]
    for refused in (
        stack.image(4),
        stack.image(4, 192),
        stack.undo("k"),
        stack.retry(4),
        stack.put(sheet(3), replace=4),
        collect(stack.input(1)),
    ):
        with pytest.raises(PagestreamError, match=r"deleted|no longer be undone"):
            await refused
    for entry in after:
        await stack.delete_document(entry.part)
    with pytest.raises(SessionNotFoundError):
        await stack.status()
    assert (await listed(app), app.blobs()) == ([], [])


@pytest.mark.parametrize("rule", ["file", "at:3,5,6", "every:2", "blank"])
async def test_any_rule_keeps_the_other_parts_and_a_parts_own_files_go(app, rule):
    sheets = [1, None, 3, None, 5, None, 6]
    session = await filed(app, "s", {f"{at}.png": sheet(n) for at, n in enumerate(sheets)}, rule)
    first, second, *rest = await listed(app)
    await session.delete_document(second.part)
    assert [(e.part, e.page_count, e.version) for e in await listed(app)] == [
        (e.part, e.page_count, e.version) for e in (first, *rest)
    ]
    info = await session.status()
    deleted = [number for run in info.deleted for number in run]
    assert second.part in deleted
    assert (len(app.blobs()), second.shares_file) == (len(sheets) - len(deleted), False)
    assert [bool(source.name) for source in info.inputs] == [n not in deleted for n in range(1, 8)]


async def test_a_page_that_is_still_unread_is_not_deleted_with_the_part_behind_it(tmp_path):
    async with running(tmp_path) as app:
        session = await filed(app, "s", {f"{n}.png": pages.tiny(n) for n in (1, 2, 3)}, "file")
        app.engine.gate = asyncio.Semaphore(0)
        await session.put(pages.tiny(9), after=1)
        await session.delete_document(2)
        app.engine.gate.release()
        assert identities(await collect(session.results())) == [1, 9, 3]


async def test_states_are_true_and_a_thumbnail_is_drawn_once(tmp_path, monkeypatch):
    async def states():
        return [(e.state, e.pages_done) for e in (await app.client.library()).entries]

    async def are(*expected):
        return await states() == list(expected)

    async with running(tmp_path) as app, await app.client.open("s") as session:
        assert await states() == [("open", 0)]
        app.engine.gate = asyncio.Semaphore(0)
        await session.push(pages.tiny(1))
        await session.flush()
        assert await states() == [("reading", 0)]
        app.engine.gate.release()
        await eventually(lambda: are(("open", 1)))
        await session.finish()
        assert await states() == [("done", 1)]
        [entry], thumbnail = await listed(app), await session.image(1, 192)
        with monkeypatch.context() as patch:
            patch.delattr(type(app.server.jobs), "picture")
            assert await session.image(1, 192) == thumbnail
        await session.retry(1, rotation=180)
        assert await states() == [("reading", 1)]
        app.engine.gate.release()
        await eventually(lambda: are(("done", 1)))
        assert await session.image(1, 192) != thumbnail
        assert (await listed(app))[0].thumbnail_version != entry.thumbnail_version
        await session.retry(1)
        await eventually(lambda: len(app.engine.windows) == 3)
    async with running(tmp_path, FakeEngine(model="another")) as app:
        [entry] = await listed(app)
        assert (entry.state, entry.waiting[-10:]) == ("waiting", "model fake")


async def test_the_sessions_of_a_released_library_are_listed_and_found(tmp_path):
    shutil.copytree(ROOT / "tests/released/store-0006/state/library", tmp_path / "library")
    async with running(tmp_path / "library") as app:
        sessions = [info.id async for info in app.client.sessions()]
        entries = await listed(app)
        assert list(dict.fromkeys(entry.session for entry in entries)) == sessions
        for entry in entries:
            assert entry.name in await names(app, entry.name)
        assert "Lease" in " ".join(await names(app, "leas"))
