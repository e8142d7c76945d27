import asyncio
import json
import os
import sys

import pytest

import pagestream
from pagestream import AsyncClient, FencedError, InputError, SessionClosedError, UnavailableError
from pagestream.convert import to_page
from pagestream.v1 import document_pb2
from tests.fakes.engine import expected_texts, identities
from tests.support import pages
from tests.support.processes import clean_environment, free_port
from tests.support.proxy import Proxy
from tests.support.waiting import collect, eventually


async def run_python(code, app, cwd):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", code),
        cwd=cwd,
        env=clean_environment(PAGESTREAM_SERVER=app.address),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, complaints = await process.communicate()
    assert (process.returncode, complaints.decode()) == (0, "")
    return output.decode()


async def test_the_blocking_client_yields_pages_while_its_source_waits(app, tmp_path):
    (tmp_path / "page").write_bytes(pages.tiny(1))
    code = """
import threading, pagestream
seen = threading.Event()
def scanner():
    yield "page"
    assert seen.wait(30)
    yield "page"
    threading.Event().wait()
with pagestream.Client() as client:
    for page in client.read(scanner(), "s", linger=0):
        print(page.number, page.context)
        if seen.is_set():
            break
        seen.set()
    session = client.session("s")
    print(session.skip().pages, session.flush(), session.cancel().state, client.info().engine)
    print(len(list(session.results(partial=True))) >= 2, [info.id for info in client.sessions()])
    session.delete()
"""
    assert await run_python(code, app, tmp_path) == (
        "1 fresh\n2 carried\nrange(3, 4) 3 cancelled fake\nTrue ['s']\n"
    )


def test_the_blocking_classes_have_every_method_of_the_async_ones():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(pagestream.Client) == public(pagestream.AsyncClient)
    assert public(pagestream.Session) == public(pagestream.AsyncSession)


def test_a_status_from_a_newer_server_flags_the_page():
    page = to_page(document_pb2.Page(status=99))
    assert (page.status, page.flagged) == ("unknown", True)


async def test_results_and_exports_agree(app):
    session = await app.client.open("s")
    await session.push(pages.tiff([1, 2]), name="a.tif", labels={"tray": "2"})
    await session.finish(expected_pages=2)
    first, second = await collect(session.pages())
    assert (second.input.name, second.input.index, second.input.labels) == (
        "a.tif",
        1,
        {"tray": "2"},
    )
    assert (first.width, first.height, first.blocks[0].box.right) == (33, 32, 0.9009)
    assert await collect(session.pages(after=first.event_id)) == [second]

    async def exported(format, **options):
        return b"".join(await collect(session.export(format, **options))).decode()

    one, two = expected_texts([1, 2])
    assert await session.markdown() == f"{one}\n\n{two}\n"
    assert await exported("txt") == f"{one}\n\f{two}\n"
    assert await exported("md", pages=range(2, 3)) == f"{two}\n"
    whole = json.loads(await exported("json"))
    assert (whole["session"], whole["state"]) == ("s", "complete")
    assert whole["markdown"] == await session.markdown()
    assert whole["pages"] == [json.loads(line) for line in (await exported("jsonl")).splitlines()]
    promised = "number status reason context position revision source raw markdown kv_tokens"
    for key in promised.split():
        assert whole["pages"][0][key] == getattr(first, key)


async def test_waiting_for_pages_that_were_all_seen_returns_at_once(app):
    session = await app.client.open()
    await session.push(pages.tiny(1))
    (page,) = await collect(session.pages(until=await session.flush()))
    assert await collect(session.pages(after=page.event_id, until=await session.flush())) == []


async def test_a_session_goes_on_after_a_bad_file(app, tmp_path):
    session = await app.client.open()
    await session.push(pages.tiny(1))
    for bad, reason in ((b"", "EMPTY_INPUT"), (tmp_path / "absent", "UNREADABLE_FILE")):
        with pytest.raises(InputError) as caught:
            await session.push(bad)
        assert caught.value.reason == reason
    assert (await session.push(pages.tiny(2))).sequence == 2
    with pytest.raises(InputError):
        await session.push(b"text")
    await session.finish()
    assert identities(await collect(session.pages())) == [1, 2]


async def test_read_raises_for_a_bad_file_instead_of_waiting(app):
    with pytest.raises(InputError, match="not a PNG"):
        await collect(app.client.read([pages.tiny(1), b"text"]))


async def test_a_large_push_after_the_finish_gets_the_real_error(app):
    session = await app.client.open()
    await session.finish()
    with pytest.raises(SessionClosedError):
        await session.push(pages.tiny(1) + bytes(20 << 20))


async def test_a_broken_upload_resumes_instead_of_starting_again(app):
    data = pages.tiny(1) + os.urandom(40 << 20)
    with Proxy(app.address) as proxy:
        async with AsyncClient(proxy.address) as client:
            session = await client.open()
            proxy.cut_after = 36 << 20
            assert (await session.push(data)).pages == range(1, 2)
        assert proxy.cut_after is None
        assert proxy.forwarded < 1.5 * len(data)


async def test_the_caller_sees_each_page_once_through_dropped_connections(app):
    app.engine.delay = 0.02
    before = asyncio.all_tasks()
    with Proxy(app.address) as proxy:
        async with AsyncClient(proxy.address) as client:
            session = await client.open("s", window=2)
            exporting = asyncio.create_task(collect(session.export("md", follow=True)))
            results = []
            async for page in client.read(map(pages.tiny, range(40)), "s"):
                results.append(page)
                if page.number % 3 == 0:
                    proxy.cut()
            exported = b"".join(await exporting).decode()
    await eventually(lambda: "_consume_request_iterator" not in str(asyncio.all_tasks() - before))
    assert [page.markdown for page in results] == expected_texts(range(40))
    assert exported == "\n\n".join(expected_texts(range(40))) + "\n"


async def test_a_client_that_was_cut_off_does_not_take_its_session_back(app):
    with Proxy(app.address) as proxy:
        async with AsyncClient(proxy.address) as client:
            old = await client.open("s")
            await old.push(pages.tiny(1))
            proxy.cut()
            await app.client.session("s").push(pages.tiny(2))
            with pytest.raises(FencedError):
                await old.push(pages.tiny(3))
            assert (await old.push(pages.tiny(3))).sequence == 3


async def test_no_server_is_reported_without_waiting_out_the_patience():
    async with AsyncClient(f"127.0.0.1:{free_port()}", patience=10**6) as client:
        with pytest.raises(UnavailableError, match=r"cannot reach .* \(connection refused"):
            await client.open()


async def test_stopping_early_frees_the_engine(app):
    app.engine.gate = asyncio.Semaphore(2)
    session = await app.client.open(window=2)
    await session.push(pages.tiff(range(50)))
    await collect(session.pages(until=2))
    await session.cancel()
    await app.idle()
    assert max(max(seen) for seen, *_ in app.engine.windows) <= 5
    assert list(app.server.data.scratch.iterdir()) == []


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
async def test_loopback_never_goes_through_a_proxy(app, monkeypatch, host):
    for name in ("no_proxy", "no_grpc_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")
    async with AsyncClient(f"{host}:{app.address.rpartition(':')[2]}", patience=0) as client:
        assert (await client.info()).model == "fake"
