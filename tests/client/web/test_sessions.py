"""Sessions, events and whole readings over HTTP."""

import asyncio
import base64
import json
from urllib.parse import quote

import pytest

from pagestream import Delta
from pagestream.formats import FORMATS
from pagestream.scanner.spool import unfinished
from pagestream.web.live_text import readable
from pagestream.web.routes.events import LiveText
from tests.client.commands import identities_in, markdown
from tests.support import pages
from tests.support.waiting import collect, eventually


def events_in(text):
    found = (
        dict(line.split(": ", 1) for line in event.splitlines()) for event in text.split("\n\n")
    )
    return [event | {"data": json.loads(event["data"])} for event in found if "data" in event]


async def is_empty(client):
    return not await collect(client.sessions())


async def test_inputs_that_come_side_by_side_and_twice_land_once_in_order(web):
    path = "/v1/sessions/box%2F7%2525"
    assert (await web.post("/v1/sessions", json={"id": "box/7%25"})).json()["state"] == "open"
    puts = (web.put(f"{path}/inputs/{n}", content=pages.tiny(n)) for n in (3, 1, 2, 1))
    assert [put.json()["pages"]["first"] for put in await asyncio.gather(*puts)] == [3, 1, 2, 1]
    other = await web.put(f"{path}/inputs/1", content=pages.tiny(9))
    assert (other.status_code, other.json()["code"]) == (409, "INPUT_CONFLICT")
    await web.post(f"{path}/finish")
    await web.patch(path, json={"title": 'a"\r\n/\xe9'})
    export = await web.get(f"{path}/export")
    assert export.text == markdown(1, 2, 3)
    assert export.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20%C3%A9.md"
    assert identities_in((await web.get(f"{path}/export?first=2&last=2")).text) == [2]
    assert (await web.delete(path)).status_code == 204
    assert (await web.get(path)).status_code == 404


async def test_events_resume_from_the_last_id_and_then_say_that_there_are_no_more(web, app):
    await collect(app.client.read(pages.tiff([1, 2, 3]), "s"))
    events = events_in((await web.get(path := "/v1/sessions/s/events")).text)
    assert [event["event"] for event in events] == ["session", "page", "page", "page", "end"]
    rest = events_in((await web.get(path, headers={"Last-Event-ID": events[2]["id"]})).text)
    assert [event["data"]["number"] for event in rest if event["event"] == "page"] == [3]
    assert (await web.get(path, headers={"Last-Event-ID": rest[-1]["id"]})).status_code == 204
    assert (await web.get("/v1/sessions/none/events")).status_code == 404


async def test_a_stream_has_live_text_and_says_when_its_session_is_deleted(web, app):
    session, said = await app.client.open("s", linger=0), ""
    async with web.stream("GET", "/v1/sessions/s/events") as stream:
        async for text in stream.aiter_text():
            if not said:
                await session.put(pages.tiny(1))
            if "event: page" in text:
                await session.delete()
            said += text
    events = events_in(said)
    assert "".join(e["data"]["text"] for e in events if e["event"] == "text").startswith("page 1")
    assert (events[-1]["event"], events[-1]["data"]["code"]) == ("failure", "SESSION_NOT_FOUND")


@pytest.mark.parametrize("format", FORMATS)
async def test_read_gives_each_format_and_keeps_nothing(web, app, format):
    files = [("file", (f"{n}.png", pages.tiny(n))) for n in (1, 2)]
    answer = await web.post(f"/v1/read?format={format}", files=files)
    start = {"pdf": b"%PDF", "pdfa": b"%PDF", "xlsx": b"PK", "html": b"<!doctype", "csv": b""}
    assert (answer.status_code, answer.headers["pagestream-flagged-pages"]) == (200, "0")
    start |= {"docx": b"PK", "hocr": b"<?xml", "alto": b"<?xml"}
    assert answer.content.startswith(start[format]) if format in start else "page 2" in answer.text
    await eventually(lambda: is_empty(app.client))


@pytest.mark.parametrize(
    ("query", "file", "status", "cause"),
    [
        ("", b"not a scan", 415, "a.png"),
        ("", b"", 422, "empty"),
        ("format=doc", pages.tiny(1), 422, "format"),
        ("langauge=deu", pages.tiny(1), 422, "langauge"),
        ("engine=none", pages.tiny(1), 400, "engine"),
    ],
    ids=range(5),
)
async def test_a_bad_request_names_its_cause(web, app, query, file, status, cause):
    answer = await web.post(f"/v1/read?{query}", files={"file": ("a.png", file)})
    assert (answer.status_code, answer.json()["object"]) == (status, "error")
    assert cause in answer.json()["message"]
    await eventually(lambda: is_empty(app.client))


async def test_a_caller_that_hangs_up_stops_the_reading(web, app):
    file = {"file": pages.tiny(1, pages.STALL)}
    asking = asyncio.create_task(web.post("/v1/read", files=file))
    await eventually(lambda: app.engine.windows)
    asking.cancel()
    await eventually(lambda: is_empty(app.client))


async def test_the_openapi_document_has_the_routes(web):
    assert {"/v1/ocr", "/v1/read"} < (await web.get("/openapi.json")).json()["paths"].keys()


def test_live_text_has_no_markup_wherever_it_is_cut(model_outputs):
    for path in model_outputs.glob("v?/*.raw.txt"):
        raw, live, shown = path.read_text()[:1500], LiveText(), ""
        for at in range(0, len(raw), 3):
            if change := live.change(Delta(page=1, attempt=1, offset=at, text=raw[at : at + 3])):
                shown = shown[: change.offset] + change.text
            assert not any(mark in shown for mark in ("<|", "|>", "<t", "</", "BLOCK", "FORK"))
        assert shown == readable(raw) != ""


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("<|det|>title [1, 2, 3, 4]<|/det|>A\n<|det|>text [1, 2", "A"),
        ('<table><tr><td colspan="2">a &amp; b</td></tr><tr><td>c</td><td rowspan="', "a & b\nc"),
        ("<doctag><text><loc_1><loc_2>One</text>\n<otsl><fcel>a<fcel>b<nl>", "One\na b"),
        ("## Title\nif a < b and c > d", "Title\nif a < b and c > d"),
    ],
)
def test_readable(raw, text):
    assert readable(raw) == text


ODD = [
    "",
    " ",
    "a b",
    "\xe9",
    "\0",
    "x" * 300,
    "-1",
    "1e99",
    str(1 << 70),
    "\ud800",
    "%",
    "every:0",
]


@pytest.mark.parametrize("odd", ODD, ids=ascii)
@pytest.mark.slow
async def test_no_odd_value_is_a_server_error(web, app, odd):
    await collect(app.client.read(pages.tiny(1), "s"))
    text, one = quote(odd, safe="", errors="surrogatepass"), pages.tiny(1)
    url = f"data:;base64,{base64.b64encode(one).decode()}"
    gets = [f"sessions/{text}", f"files/{text}/url", f"search?q={text}", f"sessions?offset={text}"]
    gets += [f"sessions/s/export?first=2&last=1&partial={text}", "sessions/s/export?first=3&last=2"]
    gets += [f"sessions/s/pages/{text}/image", f"sessions/s/events?after={text}"]
    posts = [("sessions", {name: odd}) for name in ("id", "engine", "language", "mode", "ttl")]
    posts += [("sessions", {"labels": {odd: odd}}), ("sessions/s/split", {"rule": odd})]
    posts += [("sessions/s/pages/1/correct", {"new": odd}), ("ocr", {"document": {"file_id": odd}})]
    posts += [
        ("ocr", {"document": {"image_url": at, "document_name": odd}})
        for at in (url, odd, url + odd)
    ]
    json_type = {"Content-Type": "application/json"}
    answers = [await web.get(f"/v1/{path}") for path in gets]
    answers += [
        await web.post(f"/v1/{p}", content=json.dumps(b), headers=json_type) for p, b in posts
    ]
    answers += [
        await web.post(f"/v1/sessions/s/inputs?after=1&name={text}&key={text}", content=one)
    ]
    assert [(a.url.path, a.request.content[:60]) for a in answers if a.status_code >= 500] == []


async def test_deleting_an_unfinished_scan_leaves_no_spool(web, app, tray):
    await app.client.open("s")
    tray.load(1, "jam")
    assert (await web.post("/v1/sessions/s/scan", json={})).json()["pause"]["is_fault"]
    assert unfinished() == ["s"]
    await web.delete("/v1/sessions/s")
    assert unfinished() == []


async def test_a_pdfa_that_would_lose_an_attachment_needs_allow_loss(web, app):
    await collect(app.client.read(sent := pages.with_attachment(), "s"))
    refused = await web.get("/v1/sessions/s/export?format=pdfa")
    assert (refused.status_code, refused.json()["code"]) == (409, "WOULD_LOSE")
    exported = await web.get("/v1/sessions/s/export?format=pdfa&allow_loss=true")
    read = await web.post("/v1/read?format=pdfa&allow_loss=true", files={"file": sent})
    assert [answer.content[:5] for answer in (exported, read)] == [b"%PDF-"] * 2
