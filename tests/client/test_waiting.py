"""The SDK does not give a part of a document for the whole, and does not wait for ever."""

import asyncio
import io
from typing import get_args, get_type_hints

import pymupdf
import pytest

import pagestream
from pagestream import AsyncClient, InputError, PagestreamError, UnavailableError
from pagestream.transport.resend import Backoff
from pagestream_server.errors import StoreError
from tests.client.commands import markdown
from tests.client.test_sdk import run_python
from tests.fakes.engine import identities
from tests.support import pages
from tests.support.waiting import collect


async def test_the_document_is_waited_for(app):
    app.engine.delay = 0.1
    for take in "markdown", "export", "results":
        async with await app.client.open() as session:
            await session.push(pages.tiff([1, 2, 3]))
            await session.finish()
            if take == "markdown":
                assert await session.markdown() == markdown(1, 2, 3)
            elif take == "export":
                assert b"".join(await collect(session.export("txt"))).count(b"chain") == 3
            else:
                assert identities(await collect(session.results())) == [1, 2, 3]


async def test_a_part_comes_only_when_it_is_asked_for(app):
    app.engine.gate = asyncio.Semaphore(1)
    async with await app.client.open() as session:
        await session.push(pages.tiff([1, 2]))
        await session.finish()
        assert await session.markdown(pages=range(1, 2)) == markdown(1)
        for waiting in session.markdown(timeout=0.1), collect(session.pages(timeout=0.1)):
            with pytest.raises(TimeoutError, match="still has pages to read") as caught:
                await waiting
            assert isinstance(caught.value, pagestream.IncompleteError)
        await session.cancel()
        for follow in False, True:
            with pytest.raises(pagestream.IncompleteError, match="cancelled with 1 pages unread"):
                await session.markdown(follow=follow)
        assert await session.markdown(partial=True) == markdown(1)


async def test_pages_that_wait_for_more_input_are_an_error_and_not_a_hang(app):
    async with await app.client.open(window=5) as session:
        await session.push(pages.tiny(1))
        with pytest.raises(PagestreamError, match=r"call flush\(\) or finish\(\)"):
            await session.markdown()
        await session.flush()
        assert await session.markdown() == markdown(1)


@pytest.mark.parametrize("number", [1, 2])
async def test_pages_until_a_flush_take_in_a_rescan(app, number):
    async with await app.client.open() as session:
        await session.push(pages.tiff([1, 2]))
        *_, last = await collect(session.pages(until=await session.flush()))
        app.engine.delay = 0.2
        await session.replace(number, pages.tiny(9))
        until = await session.flush()
        assert identities(await collect(session.pages(until=until))) == [[9, 2], [1, 9]][number - 1]
        assert identities(await collect(session.pages(after=last.event_id, until=until))) == [9]


async def test_an_export_that_lacks_a_scan_ends_in_an_error(app):
    await collect(app.client.read([pages.tiny(1), pages.tiny(2)], "s"))
    app.blobs("inputs")[1].unlink()
    parts = []

    async def export():
        async for part in app.client.session("s").export("pdf"):
            parts.append(part)

    with pytest.raises(PagestreamError, match="lacks the scan of page 2"):
        await export()
    assert pymupdf.open(stream=b"".join(parts)).page_count == 2


@pytest.mark.parametrize("follow", [False, True])
async def test_an_export_that_keeps_failing_gives_up(app, monkeypatch, follow):
    async def down(*_):
        raise StoreError("the server cannot use its blob store")

    await collect(app.client.read(pages.tiny(1), "s"))
    monkeypatch.setattr(app.server.blobs, "lend", down)
    async with AsyncClient(app.address, patience=0.5) as client, asyncio.timeout(20):
        with pytest.raises(UnavailableError, match="blob store"):
            await collect(client.session("s").export("pdf", follow=follow))


def test_heartbeats_forgive_a_lost_connection_but_not_a_store_that_keeps_failing():
    def gives_up(reason):
        backoff = Backoff()
        for now in range(100):
            backoff.idled()
            if backoff.delay(UnavailableError("", reason), now, 10) is None:
                return True
        return False

    assert (gives_up("UNREACHABLE"), gives_up("STORE_UNAVAILABLE")) == (False, True)


FORKING = """
import os, signal, pagestream

client = pagestream.Client()
client.info()
if not (child := os.fork()):
    signal.alarm(10)
    for use in client.info, pagestream.Client:
        try:
            use()
        except pagestream.PagestreamError as error:
            print(error.reason, flush=True)
    os._exit(0)
print(os.waitpid(child, 0)[1], client.info().engine)
"""


async def test_a_forked_child_is_told_at_once(app, tmp_path, monkeypatch):
    monkeypatch.setenv("GRPC_VERBOSITY", "NONE")
    assert (await run_python(FORKING, app, tmp_path)).split() == ["FORKED", "FORKED", "0", "fake"]


async def test_read_takes_open_files_and_a_password(app, tmp_path):
    (path := tmp_path / "sheet.png").write_bytes(pages.tiny(1))
    with path.open("rb") as file:
        (page,) = await collect(app.client.read(file))
    assert (page.status, page.input.name) == ("ok", "sheet.png")
    (buffer := io.BytesIO()).write(pages.tiny(2))
    assert identities(await collect(app.client.read([buffer, bytearray(pages.tiny(3))]))) == [2, 3]
    with path.open() as file, pytest.raises(InputError, match="open as text"):
        await collect(app.client.read(file))
    locked = pages.pdf(["one"], encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="sesame")
    assert [page.status async for page in app.client.read(locked, password="sesame")] == ["ok"]


def test_the_types_name_every_status_and_state():
    for kind, field, enum in [
        (pagestream.Page, "status", pagestream.v1.document_pb2.PageStatus),
        (pagestream.SessionInfo, "state", pagestream.v1.session_pb2.SessionState),
    ]:
        words = {name.rpartition("_")[2].lower() for name, number in enum.items() if number}
        assert set(get_args(get_type_hints(kind)[field])) == words | {"unknown"}
