"""Who may use the gateway, and for what."""

import asyncio
import base64
import os
import re

import pytest

from pagestream import AsyncClient
from pagestream.web.guard import users
from tests.ops.credentials import ALICE, BOB, write_tokens
from tests.support import pages
from tests.support.gateways import gateway_to
from tests.support.local_server import running
from tests.support.waiting import collect

# What each route needs, to get as far as the server.
BODIES = {
    "/v1/sessions/{id}/pages/{number}/fields/{name}": {"value": "1"},
    "/v1/sessions/{id}": {"title": "x"},
    "/v1/sessions/{id}/documents/{part}": {"title": "x"},
    "/v1/sessions/{id}/undo": {"key": "x"},
    "/v1/login": {"token": "wrong"},
}
QUERIES = {"search": "?q=page", "matches": "?q=page", "move": "?after=0"}


@pytest.fixture
async def shared(tmp_path):
    tokens = write_tokens(tmp_path, alice=[ALICE], bob=[BOB])
    async with (
        running(tmp_path / "shared", tokens_file=tokens) as app,
        AsyncClient(app.address, token="") as client,
        gateway_to(client, needs_tokens=True) as caller,
    ):
        yield caller, client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def every_route(web, id, headers):
    for path, methods in (await web.get("/openapi.json")).json()["paths"].items():
        url = re.sub(r"{\w+}", "1", path.replace("{id}", id))
        query = QUERIES.get(path.rpartition("/")[2], "")
        for method, described in methods.items():
            kinds = described.get("requestBody", {}).get("content", {})
            body = {"json": BODIES.get(path, {})} if "application/json" in kinds else {}
            if path == "/v1/ocr":
                body = {"json": {"document": {"file_id": id}}}
            elif path == "/v1/ledger":
                body = {"json": {"sessions": [id]}}
            elif path == "/v1/zip":
                body = {"json": {"documents": [{"session": id}]}}
            elif "multipart/form-data" in kinds:
                body = {"files": {"file": pages.tiny(9)}}
            if (method, path) != ("delete", "/v1/login"):
                yield path, await web.request(method, url + query, headers=headers, **body)


async def test_a_tenant_reaches_nothing_of_anothers_and_a_stranger_nothing_at_all(shared):
    web, client = shared
    file = {"file": ("secret.png", pages.tiny(1))}
    id = (await web.post("/v1/files", files=file, headers=bearer(ALICE))).json()["id"]
    hers = client.with_token(ALICE).session(id)
    await hers.markdown()
    before, seen = await hers.status(), 0
    async for path, answer in every_route(web, id, bearer(BOB)):
        is_hers = "{id}" in path or path in ("/v1/ocr", "/v1/ledger", "/v1/zip")
        assert not is_hers or answer.status_code == (403 if "scan" in path else 404), path
        assert not re.search("secret|page 1 " + f"|{id}" * (not is_hers), answer.text), path
        seen += is_hers
    async for path, answer in every_route(web, id, {}):
        assert answer.status_code == (403 if "scan" in path else 401), path
    assert seen > 20
    assert await hers.status() == before
    assert "page 1 " in (await web.get("/v1/search?q=page", headers=bearer(ALICE))).text


async def test_signing_in_sets_a_cookie_that_scripts_and_other_sites_lack(shared):
    web, _ = shared
    cookie = (await web.put("/v1/login", json={"token": f"{BOB}\n"})).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict"} < set(cookie.split("; "))
    assert (await web.get("/v1/sessions")).status_code == 200
    await web.delete("/v1/login?account=bob")
    assert (await web.get("/v1/sessions")).status_code == 401


async def test_a_cookie_acts_only_for_a_tab_that_names_its_account(shared):
    web, client = shared
    await web.put("/v1/login", json={"token": BOB})
    assert (await web.get("/v1/info?account=alice")).json()["account"] == "bob"
    refused = [
        await web.get("/v1/sessions?account=alice"),
        await web.post("/v1/sessions?account=alice"),
        await web.post("/v1/sessions?account="),
        await web.post("/v1/sessions"),
        await web.delete("/v1/login?account=alice"),
    ]
    assert {(each.status_code, each.json()["code"]) for each in refused} == {
        (401, "ACCOUNT_CHANGED")
    }
    await web.post("/v1/sessions?account=bob", json={"id": "his"})
    await web.post("/v1/sessions", json={"id": "hers"}, headers=bearer(ALICE))
    assert [info.id for info in await collect(client.with_token(BOB).sessions())] == ["his"]
    assert [info.id for info in await collect(client.with_token(ALICE).sessions())] == ["hers"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
async def test_other_sites_are_refused(web, app, headers, status):
    for method in "GET", "POST":
        assert (await web.request(method, "/v1/sessions", headers=headers)).status_code == status
    assert len(await collect(app.client.sessions())) == (status == 200)


async def test_another_user_of_the_machine_is_refused(web, monkeypatch):
    assert (await web.get("/v1/sessions")).status_code == 200
    _, writer = await asyncio.open_connection(web.base_url.host, web.base_url.port)
    assert users.owner(writer.get_extra_info("sockname")[1], web.base_url.port) == os.getuid()
    writer.close()
    monkeypatch.setattr(users, "owner", lambda *_: os.getuid() + 1)
    assert (await web.get("/v1/sessions")).status_code == 403


async def head_alone(web, path, length):
    reader, writer = await asyncio.open_connection(web.base_url.host, web.base_url.port)
    writer.write(
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()
    )
    status = (await reader.readline()).split()[1]
    writer.close()
    return int(status)


@pytest.mark.parametrize("path", ["/v1/read", "/v1/ocr", "/v1/files", "/v1/sessions/s/inputs"])
async def test_a_body_is_refused_before_it_is_sent(web, shared, path):
    assert await head_alone(web, path, 65 << 20) == 413
    assert await head_alone(shared[0], path, 1 << 20) == 401


async def test_a_body_of_no_stated_length_is_cut_off(web):
    async def endless():
        for _ in range(40):
            yield b" " * (64 << 10)

    assert (await web.post("/v1/sessions", content=endless())).status_code == 413


@pytest.mark.parametrize("url", ["http://127.0.0.1:{}/a.pdf", "file:///a.pdf", "a.pdf"])
async def test_no_url_is_fetched(web, url):
    visits = []
    async with await asyncio.start_server(lambda *_: visits.append(1), "127.0.0.1") as bait:
        document = {"document_url": url.format(bait.sockets[0].getsockname()[1])}
        answer = await web.post("/v1/ocr", json={"document": document})
    assert (answer.status_code, visits) == (400, [])
    assert "fetches no URL" in answer.json()["message"]


async def test_an_error_does_not_echo_the_document(web):
    url = f"data:;base64,{base64.b64encode(pages.tiny(1)).decode()}"
    answer = await web.post("/v1/ocr", json={"document": {"image_url": url}, "pages": "3-1"})
    assert (answer.status_code, url in answer.text) == (422, False)


def test_beyond_loopback_it_needs_a_server_with_tokens(run):
    assert "anyone who reaches" in run("web --listen 0.0.0.0:0", expect=1).stderr
