"""Each engine is started once, and sleeps while other tests run."""

import contextlib

import pytest

from pagestream import AsyncClient
from tests.rig import plugin
from tests.rig.oracle import Record
from tests.support.processes import RIG, ServerProcess


@contextlib.contextmanager
def recorded_rig(folder, *flags, env=None):
    record = Record(folder / "requests.jsonl")
    with ServerProcess(
        RIG, folder, *flags, env={plugin.RECORD: str(record.path)} | (env or {})
    ) as server:
        server.record = record
        yield server


@pytest.fixture(scope="package")
def rig(tmp_path_factory):
    # No tail stays in memory, so every idle session goes on from the blob store.
    with recorded_rig(tmp_path_factory.mktemp("rig"), "--tail-cache-mib", 0) as server:
        yield server


@pytest.fixture
async def client(rig):
    rig.record.take()
    async with AsyncClient(rig.address, patience=5) as connected:
        yield connected
