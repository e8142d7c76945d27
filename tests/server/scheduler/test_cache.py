"""A page that a tenant has had read is not read again."""

from functools import partial

import pytest
from PIL import Image

from pagestream import AsyncClient
from pagestream_page.results import Reading, Rendered
from pagestream_server.scheduler.second_reader import SecondReader
from tests.fakes.engine import identities
from tests.fakes.model_server import ModelServer, by_identity, event
from tests.ops.credentials import ALICE, BOB, write_tokens
from tests.server.document.second_readings import printed
from tests.support import engines, pages
from tests.support.waiting import collect

in_front_of = partial(engines.in_front_of, second_reader=True)


@pytest.fixture(autouse=True)
def _second_reader(monkeypatch):
    """These pages have no print, so the second reader goes by their width, as the model does."""

    async def read(_reader, _who, image, *_):
        with Image.open(image) as opened:
            line = f"page {opened.width - pages.BASE}"
        return Reading(Rendered(width=0, height=0), printed([line]))

    monkeypatch.setattr(SecondReader, "read", read)


@pytest.fixture
async def model():
    async with ModelServer() as started:
        yield started


async def calls(model, reading):
    before = len(model.requests)
    results = await collect(reading)
    return len(model.requests) - before, results


async def test_a_second_session_calls_the_model_only_for_a_page_that_changed(model, tmp_path):
    book = list(range(1, 101))
    async with in_front_of(model, tmp_path) as app:
        assert (await calls(model, app.client.read(pages.tiff(book), "first")))[0] == 100
        count, results = await calls(model, app.client.read(pages.tiff(book)))
        assert (count, {page.cached for page in results}) == (0, {True})
        await app.client.session("first").delete()
        book[40] = 200
        count, results = await calls(model, app.client.read(pages.tiff(book[::-1])))
    assert (count, identities(results)) == (1, book[::-1])
    assert [page.number for page in results if not page.cached] == [60]
    assert [page.blocks[0].page for page in results] == list(range(1, 101))


async def test_a_retry_reads_again_and_its_text_is_the_one_that_is_kept(model, tmp_path):
    async with in_front_of(model, tmp_path) as app:
        await collect(app.client.read(pages.tiny(1)))
        await collect(app.client.read(pages.tiny(1), "s"))
        model.answer = lambda _: "PAGE 1"
        await app.client.session("s").retry([1])
        (retried,) = await collect(app.client.session("s").results())
        count, later = await calls(model, app.client.read(pages.tiny(1)))
    assert (retried.markdown, retried.cached) == ("PAGE 1", False)
    assert (count, later[0].markdown) == (0, "PAGE 1")


async def test_flagged_corrected_or_deleted_text_and_other_settings_are_not_served(model, tmp_path):
    async def cut_off(_):
        yield event("page 1", "length")

    async with in_front_of(model, tmp_path, retries=0) as app:

        async def is_read(*name, **options):
            return (await calls(model, app.client.read(pages.tiny(1), *name, **options)))[0] == 1

        model.answer = cut_off
        assert await is_read()
        model.answer = by_identity
        assert await is_read("kept")
        assert await is_read(confidence=True)
        await app.client.session("kept").delete()
        assert await is_read()
        assert not await is_read()
        for session in [info.id async for info in app.client.sessions()]:
            await app.client.session(session).correct(1, "page", "leaf")
        assert await is_read()
    model.model = "another"
    async with in_front_of(model, tmp_path) as app:
        assert await is_read()


@pytest.mark.parametrize(("has_reader", "verify"), [(True, False), (False, None)])
async def test_text_that_was_not_checked_is_never_served(model, tmp_path, has_reader, verify):
    async with in_front_of(model, tmp_path, second_reader=has_reader) as app:
        for _ in range(2):
            assert (await calls(model, app.client.read(pages.tiny(1), verify=verify)))[0] == 1
    async with in_front_of(model, tmp_path) as app:
        assert (await calls(model, app.client.read(pages.tiny(1))))[0] == 1
        assert (await calls(model, app.client.read(pages.tiny(1), verify=False)))[0] == 0


async def test_a_tenant_is_never_given_anothers_page(model, tmp_path):
    tokens = write_tokens(tmp_path)
    async with in_front_of(model, tmp_path / "data", tokens_file=tokens) as app:
        for token, expected in (ALICE, 1), (BOB, 1), (ALICE, 0):
            async with AsyncClient(app.address, token=token) as client:
                assert (await calls(model, client.read(pages.tiny(1))))[0] == expected
