"""Pushed a page at a time, a document gives the token ids of SGLang's whole-document request."""

import pytest

from pagestream import AsyncClient
from pagestream_engine.sglang import profile
from tests.engine.conftest import recorded_rig
from tests.rig import plugin
from tests.rig.__main__ import PAGE_CAP
from tests.rig.oracle import oracle
from tests.support import pages
from tests.support.waiting import all_free, collect, eventually

pytestmark = pytest.mark.slow

# Gundam cuts these into 2, 2 and 6 tiles.
SIZES = [(660, 1320), (1320, 660), (700, 1050)]


def document(count):
    return [pages.printed(seed, SIZES[seed % 3]) for seed in range(count)]


def ids(windows):
    return [window["ids"] for window in windows]


async def push_singly(client, images, pause=False, **options):
    session = await client.open(**options)
    for image in images:
        await session.push(image)
        if pause:
            await eventually(lambda: all_free(client), 120)
    await session.finish()
    return await collect(session.pages())


def assert_same(ours, theirs, count, window):
    assert len(theirs) == -(-count // window), "the oracle did not split"
    assert [bool(w["forced"]) for w in theirs] == [False] + [True] * (len(theirs) - 1)
    assert ids(ours) == ids(theirs)


class TestAtTheRigsCap:
    @pytest.fixture(scope="class")
    @staticmethod
    def whole(tmp_path_factory):
        with oracle(tmp_path_factory.mktemp("oracle"), PAGE_CAP) as started:
            yield started

    @pytest.mark.parametrize("mode", ["base", "gundam"])
    @pytest.mark.parametrize(("window", "count"), [(1, 4), (3, 8), (10, 12)])
    async def test_same_ids(self, rig, client, whole, mode, window, count):
        images = document(count)
        results = await push_singly(client, images, window=window, mode=mode)
        assert_same(rig.record.take(), whole.read(images, window, mode), count, window)
        assert [p.context for p in results] == ["fresh"] * window + ["carried"] * (count - window)
        # The first page also holds what the model wrote before its first marker.
        assert [len(page.raw) for page in results] == [2 * PAGE_CAP] + [PAGE_CAP] * (count - 1)

    async def test_same_ids_when_parked_after_every_window(self, rig, client, whole):
        images = document(30)
        await push_singly(client, images, pause=True, window=3, mode="base")
        ours = rig.record.take()
        assert not any("uocr_doc_after" in w["sampling"]["custom_params"] for w in ours[:-1])
        assert_same(ours, whole.read(images, 3, "base"), 30, 3)

    async def test_same_ids_when_sent_early(self, rig, client, whole):
        images = document(6)
        await collect(client.read([pages.as_tiff(images)], window=1, mode="base"))
        ours = rig.record.take()
        assert any("uocr_doc_after" in w["sampling"]["custom_params"] for w in ours)
        assert_same(ours, whole.read(images, 1, "base"), 6, 1)

    async def test_other_ids_when_the_tail_is_withheld(self, rig, client, whole):
        images = document(3)
        session = await client.open(window=1, mode="base")
        for image in images[:2]:
            await session.push(image)
        await eventually(lambda: all_free(client))
        for tail in (rig.folder / "data/blobs").glob("*/tails/*"):
            tail.unlink()
        await session.push(images[2])
        await session.finish()
        results = await collect(session.pages())
        assert [page.context for page in results] == ["fresh", "rebuilt", "carried"]
        ours, theirs = ids(rig.record.take()), ids(whole.read(images, 1, "base"))
        assert ours[0] == theirs[0]
        # The rebuilt window also read page 1, so compare page 2's own ids.
        assert ours[1][-PAGE_CAP - 1 :] != theirs[1][-PAGE_CAP - 1 :]


# With windows of 1 and of 3, tails are taken from empty pages, from pages shorter than the
# 128-token text tail, and from pages that fill it.
LENGTHS = [20, 0, 310, 0, 5, 0, 140, 33, 128, 60]
SELF_ENDING = {plugin.PAGE_LENGTHS: str(LENGTHS)}
CHUNK = 256


class TestAtTheProductionCap:
    """Pages end by themselves, and prefill comes in chunks."""

    @pytest.fixture(scope="class")
    @staticmethod
    def terse(tmp_path_factory):
        flags = "--page-cap", profile.PAGE_CAP, "--prefill-chunk", CHUNK
        with recorded_rig(tmp_path_factory.mktemp("terse"), *flags, env=SELF_ENDING) as rig:
            yield rig

    @pytest.fixture(scope="class")
    @staticmethod
    def whole(tmp_path_factory):
        folder, chunked = tmp_path_factory.mktemp("oracle"), {"chunked-prefill-size": CHUNK}
        with oracle(folder, profile.PAGE_CAP, SELF_ENDING, **chunked) as started:
            yield started

    @pytest.mark.parametrize(("window", "mode", "pause"), [(1, "base", True), (3, "gundam", False)])
    async def test_same_ids(self, terse, whole, window, mode, pause):
        images = document(len(LENGTHS))
        async with AsyncClient(terse.address) as client:
            results = await push_singly(client, images, pause, window=window, mode=mode)
        assert_same(terse.record.take(), whole.read(images, window, mode), len(images), window)
        assert [len(page.raw) for page in results] == LENGTHS
        assert [page.status for page in results] == ["ok" if n else "failed" for n in LENGTHS]
        assert {page.context for page in results[window:]} == {"carried"}

    async def test_eleven_of_the_largest_gundam_pages_fit_the_context(self, terse):
        terse.record.take()
        tall = pages.as_tiff([pages.printed(seed, (300, 4800)) for seed in range(11)])
        async with AsyncClient(terse.address) as client:
            session = await client.open(window=10, mode="gundam")
            await session.push(tall)
            results = await collect(session.pages(until=10))
            await eventually(lambda: all_free(client))
        (window,) = terse.record.take()
        assert window["finish"] == "stop"
        assert results[-1].kv_tokens > 11 * profile.MODES["gundam"]
        assert window["sampling"]["max_new_tokens"] > 10 * profile.PAGE_CAP
