"""Several engines on one server, and on the servers of a cluster."""

import asyncio

import pytest
from click import UsageError
from msgspec.structs import replace

from pagestream import PagestreamError
from pagestream_engine import catalog
from pagestream_engine.protocol import EngineError
from pagestream_server import engine_flags
from pagestream_server.api import engines
from pagestream_server.command import command
from pagestream_server.scheduler import backends
from tests.fakes.engine import FakeEngine, expected_texts
from tests.fakes.page_engine import PageEngine
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect, eventually


class Lazy(FakeEngine):
    def __init__(self):
        super().__init__(carries=False, model="large")
        self.info = replace(self.info, name="local", modes={"page": 10})
        self.starts, self.seconds, self.is_broken, self.fails = 0, 0, False, asyncio.Event()

    async def start(self):
        self.starts += 1
        await asyncio.sleep(self.seconds)
        if self.is_broken:
            raise EngineError("no weights")
        self.alive = True

    async def supervise(self, on_health):
        await on_health(True)
        await self.fails.wait()
        self.fails.clear()
        self.alive = False
        raise EngineError("it keeps dying")

    async def wait_until_alive(self):
        await eventually(lambda: self.alive)


async def test_a_session_chooses_an_engine_which_starts_on_its_first_use(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "_START_SECONDS", 0.05)
    local = Lazy()
    local.seconds = 0.3
    async with running(tmp_path, others={"local": local}) as app:
        (usual,) = await collect(app.client.read(pages.tiny(1)))
        assert (usual.engine, local.starts) == ("fake", 0)
        assert (await app.client.info()).engines == ["fake", "local"]
        (page,) = await collect(app.client.read(pages.tiny(1), "s", engine="local"))
        info = await app.client.session("s").status()
        assert (page.engine, info.engine, info.model, local.starts) == (
            "local",
            "local",
            "large",
            1,
        )
        with pytest.raises(PagestreamError, match="choose fake or local"):
            await app.client.open(engine="remote")
        with pytest.raises(PagestreamError, match="other options"):
            await app.client.open("s", engine="fake")


async def test_a_retry_by_another_engine_leaves_the_chain_whole(tmp_path):
    async with running(tmp_path, others={"local": Lazy()}) as app:
        session = await app.client.open(window=2)
        await session.push(pages.tiff([1, 2, 3]))
        await collect(session.pages(until=2))
        await session.retry([2], engine="local")
        await session.push(pages.tiff([4, 5]))
        await session.finish()
        results = await collect(session.results())
        assert (await session.status()).model == "fake"
    assert [page.engine for page in results] == ["fake", "local", "fake", "fake", "fake"]
    assert [page.markdown for page in results[2:]] == expected_texts([1, 2, 3, 4, 5])[2:]


async def test_an_engines_failure_ends_neither_the_server_nor_other_sessions(tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "_PAUSE_SECONDS", 0.05)
    local = Lazy()
    local.is_broken = True
    async with running(tmp_path, others={"local": local}) as app:
        with pytest.raises(PagestreamError, match="local engine cannot start: no weights"):
            await app.client.open(engine="local")
        local.is_broken = False
        await asyncio.sleep(0.06)
        session = await app.client.open(engine="local")
        local.is_broken = True
        local.fails.set()
        await session.push(pages.tiny(1))

        async def says_why():
            return "no weights" in (await session.status()).waiting

        await eventually(says_why)
        assert (await collect(app.client.read(pages.tiny(2))))[0].status == "ok"
        local.is_broken = False
        await session.finish()
        assert [page.status for page in await collect(session.pages())] == ["ok"]


async def test_a_retry_goes_to_whichever_server_has_the_engine(tmp_path):
    shared = {"database": f"sqlite:///{tmp_path}/shared.db", "blobs": str(tmp_path / "blobs")}
    async with running(tmp_path / "a", PageEngine(), **shared) as a:
        await collect(a.client.read(pages.tiff([1, 2]), "s", engine="pages"))
        session = a.client.session("s")
        with pytest.raises(PagestreamError, match="no engine 'local'"):
            await session.retry([2], engine="local")
        async with running(tmp_path / "b", others={"local": Lazy()}, **shared) as b:
            await eventually(lambda: b.server.database.read(lambda tx: len(tx.advertised(0)) == 3))
            await session.retry([2], engine="local")
            results = await collect(session.results())
            await collect(session.pages())
        info = await session.status()
    assert [page.engine for page in results] == ["pages", "local"]
    assert (info.state, info.waiting, info.model) == ("complete", "", "pages")


def settings_of(line):
    taken = engine_flags.take(command.make_context("", line.split()).params, offer_all=False)
    return [(e.name, e.model, e.page_cap) for e in (taken["engine"], *taken["other_engines"])]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--model m", [(None, "m", None)]),
        (
            "--engine pipeline --engine local --model m",
            [("pipeline", None, None), ("local", "m", None)],
        ),
        ("--remote-url http://h --model m --page-cap 9", [("remote", "m", 9)]),
        (
            "--engine local --engine remote --remote-url http://h --model m --page-cap 9",
            [("local", None, 9), ("remote", "m", None)],
        ),
        (
            "--engine remote --engine local --remote-url http://h --remote-model r --model m",
            [("remote", "r", None), ("local", "m", None)],
        ),
    ],
)
def test_each_flag_goes_to_its_engine(line, expected):
    assert settings_of(line) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--engine remote --model m", "needs --remote-url"),
        ("--remote-url localhost:8000 --model m", "an address such as"),
        ("--remote-url http://me:key@h --model m", "must hold no key"),
        ("--engine pipeline --remote-url http://h", "add --engine remote"),
    ],
)
def test_flags_that_cannot_work_are_refused(line, message):
    with pytest.raises(UsageError, match=message):
        settings_of(line)


async def test_only_engines_that_are_installed_are_offered(tmp_path, monkeypatch):
    others = {"local": FakeEngine(), "sglang": FakeEngine()}
    async with running(tmp_path, others=others) as app:
        for present, offered in ("", []), ("torch transformers", ["local"]):
            monkeypatch.setattr(catalog.importlib.util, "find_spec", present.split().__contains__)
            assert (await app.client.info()).engines == ["fake", *offered]
