"""What a session on the pipeline engine stores, caches and does about languages."""

import sqlite3
from contextlib import closing

import pytest

from pagestream import PagestreamError
from pagestream_server.settings import PipelineSettings
from tests.support import typeset
from tests.support.engines import tesseract
from tests.support.gateways import gateway_to
from tests.support.local_server import running
from tests.support.pages import encode
from tests.support.recognizers import models_of
from tests.support.typeset import TEXTS
from tests.support.waiting import collect


@pytest.fixture
async def app(tmp_path):
    typeset.need("deu", "fra")
    async with running(tmp_path, tesseract()) as started:
        yield started


def scan(language):
    return encode(typeset.in_language(language))


async def test_each_page_of_a_session_is_read_in_its_own_language(app):
    languages = ["deu", "fra", "eng"]
    pages = await collect(app.client.read(map(scan, languages)))
    assert [(page.status, page.language, page.markdown) for page in pages] == [
        ("ok", language, TEXTS[language]) for language in languages
    ]


async def test_a_retry_can_change_the_language_which_then_stays(app):
    (wrong,) = await collect(app.client.read(scan("deu"), "s", language="eng"))
    session = app.client.session("s")
    with pytest.raises(PagestreamError, match="tesseract-ocr-kat-old"):
        await session.retry([1], language="kat_old")
    assert "für" not in wrong.markdown
    for how in {"language": "deu"}, {}:
        await session.retry([1], **how)
        (page,) = await collect(session.results())
        assert (page.language, page.markdown) == ("deu", TEXTS["deu"])
    (again,) = await collect(app.client.read(scan("deu"), language="eng"))
    assert again.markdown == wrong.markdown


async def test_a_language_that_is_missing_flags_the_page_and_names_its_package(tmp_path):
    (tmp_path / "eng.traineddata").symlink_to(models_of().tesseract["eng"])
    only_english = PipelineSettings("tesseract", (tmp_path,))
    async with running(tmp_path / "data", tesseract(), pipeline=only_english) as app:
        (page,) = await collect(app.client.read(scan("deu")))
    assert (page.status, page.reason) == ("suspect", "language")
    assert "tesseract-ocr-deu" in page.detail


async def test_a_server_and_a_gateway_can_each_set_the_default_language(tmp_path):
    typeset.need("deu", "fra")
    french = PipelineSettings("tesseract", language="fra")
    async with (
        running(tmp_path, tesseract(), pipeline=french) as app,
        gateway_to(app.client, language="eng") as web,
    ):
        pages = [
            await collect(app.client.read(scan("deu"), language=one)) for one in (None, "auto")
        ]
        answer = await web.post("/v1/read?format=json", files={"file": scan("deu")})
    assert [page.language for (page,) in pages] == ["fra", "deu"]
    assert answer.json()["pages"][0]["language"] == "eng"


@pytest.mark.parametrize(
    ("language", "message"),
    [("eng,kat_old", "tesseract-ocr-kat-old"), ("en", "three-letter"), ("../eng", "no list")],
)
async def test_a_language_that_cannot_be_read_is_refused(app, language, message):
    with pytest.raises(PagestreamError, match=message):
        await app.client.open(language=language)


async def test_languages_are_joined_either_way(app):
    await app.client.open("s", language="eng, deu")
    (page,) = await collect(app.client.read(scan("deu"), "s", language="eng+deu"))
    assert page.language == "deu"


async def test_a_page_with_the_same_pixels_is_not_read_again(app):
    image = typeset.in_language("eng")
    first, second = [await collect(app.client.read(encode(image, kind))) for kind in ("PNG", "BMP")]
    assert [
        (page.cached, page.attempt, page.language, page.markdown) for page in first + second
    ] == [
        (False, 1, "eng", TEXTS["eng"]),
        (True, 0, "eng", TEXTS["eng"]),
    ]


def stored(folder, query):
    with closing(sqlite3.connect(folder / "pagestream.db")) as database:
        return database.execute(query).fetchall()


async def test_words_are_stored_once_and_go_with_their_result(app, tmp_path):
    first, second = (encode(typeset.printed(f"page {number}")[0]) for number in (41, 42))
    async with await app.client.open() as session:
        await session.push(first)
        (event,) = await collect(session.pages(until=await session.flush()))
        await session.replace(1, second)
        (page,) = await collect(session.results(words=True))
        assert event.lines == []
        assert [(word.text, word.offset) for word in page.lines[0].words] == [
            ("page", 0),
            ("42", 5),
        ]
        assert page.lines[0].words[0].box.left == pytest.approx(31 / 420, abs=0.005)
        ((payload,),) = stored(tmp_path, "SELECT payload FROM words")
        assert b"42" in payload
        await session.delete()
        assert stored(tmp_path, "SELECT * FROM words") == []
