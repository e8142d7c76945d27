"""Tokens, tenants and quotas."""

import asyncio
import contextlib
import random
import re
from base64 import b64encode
from hashlib import sha256

import grpc
import pytest
from google.protobuf import message_factory
from google.protobuf.json_format import ParseDict
from PIL import Image

from pagestream import (
    AsyncClient,
    InputError,
    QuotaExceededError,
    SessionNotFoundError,
    UnauthenticatedError,
)
from pagestream.v1 import service_pb2 as pb
from pagestream_server.api.security import reloaded, tokens
from pagestream_server.api.security.reloaded import BadFileError
from pagestream_server.sessions.tenant import Tenant
from pagestream_server.settings import MIB
from tests.fakes.engine import identities
from tests.ops.credentials import ALICE, BOB, bearer, replace, write_tokens
from tests.support import pages, wire
from tests.support.local_server import running
from tests.support.processes import ROOT
from tests.support.waiting import collect, eventually

METHODS = pb.DESCRIPTOR.services_by_name["PagestreamService"].methods
RENEWED = "renewed-0123456789abcdef"


@contextlib.asynccontextmanager
async def shared(folder, **tenants):
    async with (
        running(folder / "data", tokens_file=write_tokens(folder, **tenants)) as app,
        AsyncClient(app.address, token=ALICE) as alice,
        AsyncClient(app.address, token=BOB) as bob,
    ):
        yield app, alice, bob


ONE, FILE = {"first": 1, "last": 1}, pages.tiny(2)
FIELDS = {
    "CorrectField": {"number": 1, "name": "vendor", "value": "Harbour Stores"},
    **{name: {"pages": [ONE]} for name in ("RetryPages", "ExcludePages")},
    "MovePages": {"pages": ONE},
    "CorrectPage": {"number": 1, "new_text": "mine"},
    "UndoChange": {"key": "mine"},
    "DeleteDocument": {"page": 1},
    "GetPageImage": {"number": 1},
    "GetInput": {"sequence": 1},
    "Search": {"query": "chain"},
    "PutInput": {
        "header": {"size": len(FILE), "sha256": b64encode(sha256(FILE).digest()).decode()},
        "data": b64encode(FILE).decode(),
    },
}


async def invoke(stub, method, session_id, metadata):
    """Its first response. The request is made from the descriptor, so no method is left out."""
    request = message_factory.GetMessageClass(method.input_type)()
    named = request.attach if method.name == "Feed" else request
    if "session_id" in named.DESCRIPTOR.fields_by_name:
        named.session_id = session_id
    ParseDict(FIELDS.get(method.name, {}), named)
    send = getattr(stub, method.name)
    call = send(iter([request]) if method.client_streaming else request, metadata=metadata)
    try:
        return await (call.read() if method.server_streaming else call)
    finally:
        call.cancel()


async def test_every_method_needs_a_token_and_shows_only_its_tenants_sessions(tmp_path):
    async with shared(tmp_path) as (app, alice, bob):
        async with await alice.open("hers", labels={"of": "alice"}) as session:
            await session.push(pages.tiny(1))
            await collect(session.pages(until=await session.flush()))
            await eventually(lambda: app.server.dispatcher.active == 0)
            before = await session.status()
            for method in METHODS:
                wrong = [(), bearer(ALICE[:-1]), [("authorization", f"Basic {ALICE}")]]
                for metadata in [*wrong, bearer(ALICE) + bearer(BOB)]:
                    code, info = await wire.refusal(invoke(app.stub, method, "hers", metadata))
                    assert (code.name, info.reason) == ("UNAUTHENTICATED",) * 2, method.name

                as_bob = invoke(app.stub, method, "hers", bearer(BOB))
                if method.name == "OpenSession":
                    own = (await as_bob).session
                    assert (own.page_count, dict(own.labels)) == (0, {})
                    request = pb.DeleteSessionRequest(session_id="hers")
                    await app.stub.DeleteSession(request, metadata=bearer(BOB))
                elif method.name == "ListSessions":
                    assert not (await as_bob).sessions
                elif method.name == "Search":
                    assert not (await as_bob).hits
                    assert len(await collect(alice.search("chain"))) == 1
                elif method.name == "GetSeparatorSheet":
                    assert (await as_bob).pdf
                elif method.name == "GetServerInfo":
                    assert (await as_bob).engine == "fake"
                else:
                    _, info = await wire.refusal(as_bob)
                    assert info.reason == "SESSION_NOT_FOUND", method.name
            for words in "", "chain":
                assert len((await alice.library(words)).entries) == 1
                assert (await bob.library(words)).entries == []
            assert [(await each.info()).tenant for each in (alice, bob)] == ["alice", "bob"]
            assert await session.status() == before

        # The same requests do reach a session of one's own.
        for method in METHODS:
            async with await alice.open(method.name) as session:
                await session.push(pages.tiny(1))
                await collect(session.pages(until=await session.flush()))
                await session.correct(1, "page", "sheet", undo_key="mine")
                await session.undo("mine")
                await session.split("file")
            assert await invoke(app.stub, method, method.name, bearer(ALICE)) is not grpc.aio.EOF


async def test_a_session_id_is_only_ever_text(tmp_path):
    ids = ["../x", "../../x", str(tmp_path / "x")[:128], "..", "a/../b", "b", "%", "_", "x\\..\\y"]
    ids += ["'OR'1'='1", "x';DELETE/**/FROM/**/sessions;--", "%s%(x)s{0}", ":key", "$1"]
    async with shared(tmp_path) as (app, alice, bob):
        for number, session_id in enumerate(ids):
            with pytest.raises(SessionNotFoundError):
                await alice.session(session_id).status()
            await collect(alice.read(pages.tiny(number), session_id))
        assert [session.id async for session in alice.sessions()] == ids[::-1]
        assert await collect(bob.sessions()) == []

        assert {path.name for path in tmp_path.iterdir()} == {"data", "tokens.toml"}
        folders = [path.name for path in (tmp_path / "data/blobs").iterdir()]
        assert [len(bytes.fromhex(name)) for name in folders] == [16] * len(ids)
        for number, session_id in enumerate(ids):
            assert identities(await collect(alice.session(session_id).results())) == [number]
            await alice.session(session_id).delete()
        assert app.blobs() == []


async def accepts(app, token):
    call = app.stub.GetServerInfo(pb.GetServerInfoRequest(), metadata=bearer(token))
    return await call.code() == grpc.StatusCode.OK


async def test_tokens_are_rotated_without_a_restart(tmp_path):
    async with shared(tmp_path) as (app, alice, bob):
        await alice.open("s")
        feed = app.stub.Feed(metadata=bearer(ALICE))
        await wire.send(feed, wire.attach("s"), *wire.upload(1, pages.tiny(1)))
        await wire.until(feed, "ack")
        watch = app.stub.Watch(pb.WatchRequest(session_id="s"), metadata=bearer(ALICE))
        await bob.open("s")
        bobs = app.stub.Watch(pb.WatchRequest(session_id="s"), metadata=bearer(BOB))

        write_tokens(tmp_path, alice=[ALICE, RENEWED], bob=[BOB])
        await eventually(lambda: accepts(app, RENEWED))
        await wire.send(feed, *wire.upload(2, pages.tiny(2)))
        await wire.until(feed, "ack")

        write_tokens(tmp_path, alice=[RENEWED], bob=[BOB])
        for stream in (feed, watch):
            assert (await wire.refusal(read_to_the_end(stream)))[1].reason == "UNAUTHENTICATED"
        with pytest.raises(UnauthenticatedError):
            await alice.info()
        await bob.session("s").cancel()
        await read_to_the_end(bobs)
        async with AsyncClient(app.address, token=RENEWED) as client, client.session("s") as again:
            await again.finish()
            assert identities(await collect(again.pages())) == [1, 2]


async def read_to_the_end(stream):
    while await stream.read() is not grpc.aio.EOF:
        pass


async def test_a_save_in_progress_changes_nothing_and_is_reported(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(reloaded, "GRACE_SECONDS", 600)
    async with shared(tmp_path) as (app, _, _):
        registry = app.server.metrics.registry

        def stale():
            return registry.get_sample_value("pagestream_stale_credentials", {"kind": "tokens"})

        replace(tmp_path / "tokens.toml", f"[alice]\ntokens = [{RENEWED}]".encode())
        await eventually(stale)
        (tmp_path / "tokens.toml").unlink()
        await eventually(lambda: "cannot be read" in caplog.text)
        assert "at line 2" in caplog.text
        assert RENEWED not in caplog.text
        assert await accepts(app, ALICE)
        write_tokens(tmp_path)
        await eventually(lambda: not stale())


@pytest.mark.parametrize("left", [b"", b"# nobody\n", b"[alice", None], ids=str)
@pytest.mark.slow
async def test_a_tokens_file_that_stays_unusable_shuts_everyone_out(tmp_path, left):
    async with shared(tmp_path) as (app, alice, _):
        await alice.open("s")
        watch = app.stub.Watch(pb.WatchRequest(session_id="s"), metadata=bearer(ALICE))
        await watch.read()
        path = tmp_path / "tokens.toml"
        path.unlink() if left is None else path.write_bytes(left)
        async with asyncio.timeout(20):
            assert (await wire.refusal(read_to_the_end(watch)))[1].reason == "UNAUTHENTICATED"
        with pytest.raises(UnauthenticatedError, match="cannot use its tokens"):
            await alice.info()
        write_tokens(tmp_path)
        await eventually(lambda: accepts(app, ALICE))


def test_no_token_from_the_docs_is_accepted():
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)
    for text in example, 'a.tokens = ["and-me-too-0123456789"]':
        with pytest.raises(BadFileError, match="openssl rand -hex 32"):
            tokens.parse(text.encode())


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_half_sent_files_count_towards_the_quota(tmp_path, hangs_up):
    data = bytes(700_000)
    async with shared(tmp_path, alice={"tokens": [ALICE], "max_stored_mib": 1}) as (app, alice, _):
        feeds = {}
        for name in "ab":
            await alice.open(name)
            feeds[name] = app.stub.Feed(metadata=bearer(ALICE))
        await wire.send(
            feeds["a"],
            wire.attach("a"),
            wire.header(1, data),
            wire.chunk(1, data[:-1]),
            wire.flush(0),
        )
        await wire.until(feeds["a"], "flushed")
        if hangs_up:
            feeds["a"].cancel()
        await wire.send(feeds["b"], wire.attach("b"), wire.header(1, data), wire.flush(0))
        assert (await wire.refusal(wire.until(feeds["b"], "flushed")))[1].reason == "QUOTA_EXCEEDED"
        await alice.session("a").delete()
        await eventually(lambda: not list(app.server.data.scratch.iterdir()))
        with pytest.raises(InputError, match="not a PNG"):
            await alice.session("b").push(data)


async def test_quotas_hold_for_one_tenant_alone(tmp_path):
    noise = pages.encode(Image.frombytes("L", (800, 800), random.Random(0).randbytes(640_000)))
    limited = {"tokens": [ALICE], "max_sessions": 2, "max_stored_mib": 1}
    async with (
        shared(tmp_path, alice=limited, bob=[BOB]) as (_, alice, bob),
        await alice.open("a") as first,
        await alice.open("b") as second,
    ):
        with pytest.raises(QuotaExceededError):
            await alice.open("c")
        await alice.open("a")
        await first.push(noise)
        with pytest.raises(QuotaExceededError):
            await second.push(noise)
        for name in "abc":
            async with await bob.open(name) as session:
                await session.push(noise)

        await first.delete()
        await alice.open("c")
        assert (await second.push(noise)).sequence == 1


def test_a_tokens_file_as_windows_saves_it():
    text = f'\ufeff# Scanners\r\n[alice]\r\ntokens = ["{ALICE}"]\r\nmax_stored_mib = 2\r\n'
    assert tokens.parse(text.encode()) == {tokens.digest(ALICE): Tenant("alice", None, 2 * MIB)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does not begin with a tenant"),
        ("SECRET", "not valid TOML at"),
        ('SECRET = "alice"', "does not begin with a tenant"),
        ('["SECRET!"]\ntokens = []', "tenant 1 has a bad name"),
        ("[a]\nSECRET = 1", "unknown key"),
        ('[a]\ntokens = "SECRET"', r"Expected `array`, got `str` - at `\$.tokens`"),
        ('[a]\ntokens = ["SECRET", "short"]', r"16,1024.*tokens\[1\]"),
        ('[a]\ntokens = ["SECRET "]', r"16,1024.*tokens\[0\]"),
        ('[a]\ntokens = ["SECRET\\n"]', r"16,1024.*tokens\[0\]"),
        ("[a]", "missing required field `tokens`"),
        ('[a]\ntokens = ["SECRET"]\n[b]\ntokens = ["SECRET"]', "share a token"),
        ("[a]\ntokens = []\nmax_sessions = true", "got `bool` - at .*max_sessions"),
        ("[a]\ntokens = []\nmax_stored_mib = -1", ">= 0 - at .*max_stored_mib"),
    ],
)
def test_a_bad_tokens_file_is_explained_without_quoting_a_token(text, cause):
    with pytest.raises(BadFileError, match=cause) as caught:
        tokens.parse(text.replace("SECRET", ALICE).encode())
    assert ALICE not in str(caught.value)
