"""The library's routes, on PDFs that the pipeline engine reads."""

import io
import zipfile
from urllib.parse import unquote

import pymupdf
import pytest

from tests.support import pages
from tests.support.gateways import http
from tests.support.waiting import collect

pytestmark = pytest.mark.slow

STACK = "/v1/sessions/a%2Fb"
TEXTS = ["Lease of the pier", "Secret zanzibar plan", "Notice to mariners", "Notice to mariners"]


@pytest.fixture
async def web(real):
    async with await real.client.open("a/b") as session, http(real.url) as web:
        await session.push(pages.pdf(TEXTS), name="stack.pdf")
        await session.finish()
        await collect(session.pages())
        await web.put(f"{STACK}/split", json={"rule": "every:1"})
        yield web


async def rows(web):
    return (await web.get("/v1/documents", params={"session": "a/b"})).json()["documents"]


def saved_as(response):
    return unquote(response.headers["content-disposition"].rpartition("'")[2])


def text_of(pdf):
    return [page.get_text().strip() for page in pymupdf.open(stream=pdf)]


async def test_parts_are_renamed_and_downloaded_alone_or_together(web):
    renamed = await web.patch(f"{STACK}/documents/2", json={"title": " My  plan.pdf "})
    assert [renamed.json()[key] for key in ("name", "number")] == ["My plan.pdf", 2]
    for blank in " ", ".pdf":
        assert (await web.patch(f"{STACK}/documents/2", json={"title": blank})).status_code == 400
    one = await web.get(f"{STACK}/documents/2/export?format=pdf")
    assert (saved_as(one), text_of(one.content)) == ("My plan.pdf", [TEXTS[1]])

    whole = await web.get(f"{STACK}/zip?format=pdf")
    archive = zipfile.ZipFile(io.BytesIO(whole.content))
    assert saved_as(whole) == "stack.zip"
    assert {name: text_of(archive.read(name)) for name in archive.namelist()} == {
        "undated Lease of the pier.pdf": [TEXTS[0]],
        "My plan.pdf": [TEXTS[1]],
        "undated Notice to mariners.pdf": [TEXTS[2]],
        "undated Notice to mariners-2.pdf": [TEXTS[3]],
    }
    chosen = [{"session": "a/b", "part": part} for part in (4, 1, 4)]
    some = await web.post("/v1/zip", json={"documents": chosen, "format": "txt"})
    assert len(zipfile.ZipFile(io.BytesIO(some.content)).namelist()) == 2
    ledger = await web.post("/v1/ledger", json={"documents": chosen, "format": "csv"})
    assert len(ledger.text.splitlines()) == 1 + 2

    await web.patch(f"{STACK}/documents/0", json={"title": "Box 7.pdf"})
    assert saved_as(await web.get(f"{STACK}/documents/0/export?format=pdf")) == "Box 7.pdf"
    restored = await web.patch(f"{STACK}/documents/2", json={"title": None})
    assert restored.json()["name"] == "undated Secret zanzibar plan"


async def test_no_download_has_a_trace_of_a_deleted_part(web):
    row = (await rows(web))[1]
    assert (await web.get(row["thumbnail"])).headers["content-type"].startswith("image/")
    deleted = await web.delete(f"{STACK}/documents/2", params={"version": row["version"]})
    assert (deleted.status_code, len(await rows(web))) == (204, 3)
    assert (await web.get(row["thumbnail"])).status_code == 400
    pdf = pymupdf.open(stream=(await web.get(f"{STACK}/export?format=pdf")).content)
    objects = b"".join(pdf.xref_stream(n) or b"" for n in range(1, pdf.xref_length())).lower()
    for word, is_there in (b"mariners", True), (b"zanzibar", False):
        assert (word in objects or word.hex().encode() in objects) == is_there


async def test_a_save_is_repeated_found_and_undone(web):
    change = {"old": TEXTS[0], "new": "Lease of the quay ", "place": [0, 0], "undo_key": "k"}
    for _ in range(2):
        page = (await web.post(f"{STACK}/pages/1/correct", json=change)).json()
    assert (page["revision"], page["blocks"][0]["text"]) == (2, "Lease of the quay")
    [match] = (await web.get(f"{STACK}/positions/1/matches?q=QUA")).json()["matches"]
    assert (match["offset"], match["text"], len(match["boxes"])) == (13, "quay", 1)
    assert (await web.post(f"{STACK}/undo", json={"key": "k"})).is_success
    assert (await web.get(f"{STACK}/positions/1")).json()["blocks"][0]["text"] == TEXTS[0]
    unknown = await web.post(f"{STACK}/undo", json={"key": "other"})
    assert (unknown.status_code, unknown.json()["code"]) == (409, "CANNOT_UNDO")


async def test_a_whole_split_is_set_at_once(web):
    await web.post(f"{STACK}/split", json={"join": [2]})
    info = (await web.put(f"{STACK}/split", json={"rule": "every:1", "join": [4]})).json()
    assert [info[key] for key in ("split", "split_before", "split_joined")] == ["every:1", [], [4]]
    assert [row["page_count"] for row in await rows(web)] == [1, 1, 2]
