"""The real server inside the test's own event loop, on an engine that the test can steer."""

from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import grpc

from pagestream import AsyncClient
from pagestream.v1.service_pb2_grpc import PagestreamServiceStub
from pagestream_server.server import Server, serving
from pagestream_server.settings import PipelineSettings, Settings
from pagestream_server.workers.process import Worker
from tests.fakes.engine import FakeEngine
from tests.support.waiting import all_free, eventually

DEFAULTS = {
    "listen": "127.0.0.1:0",
    "engine_timeout": 60,
    "max_input_mib": 64,
    "tail_cache_mib": 64,
    "drain": 10,
    "pipeline": PipelineSettings("tesseract"),
    "second_reader": False,
}
PIPELINE = object()
# A render process takes a second to start, and keeps nothing of a server, so they are used again.
_idle_renderers = []


@contextmanager
def _renderers(count):
    lent = [_idle_renderers.pop() if _idle_renderers else Worker() for _ in range(count)]
    try:
        yield lent
    finally:
        _idle_renderers.extend(lent)


def stop_idle_renderers():
    while _idle_renderers:
        _idle_renderers.pop().close()


@dataclass
class Running:
    server: Server
    engine: FakeEngine
    client: AsyncClient
    stub: PagestreamServiceStub

    @property
    def address(self):
        return self.server.listener.address

    def blobs(self, kind="*"):
        return sorted((self.server.data.root / "blobs").glob(f"*/{kind}/*"))

    async def idle(self):
        await eventually(lambda: all_free(self.client))


@asynccontextmanager
async def running(folder, engine=None, render_workers=1, others=(), **settings):
    engine, settings = engine or FakeEngine(), Settings(data_dir=folder, **DEFAULTS | settings)
    default, *lazy = (None if one is PIPELINE else one for one in (engine, *dict(others).values()))
    with _renderers(render_workers + settings.render_lanes) as renderers:
        async with (
            serving(
                settings, default, renderers, dict(zip(dict(others), lazy, strict=True))
            ) as server,
            AsyncClient(server.listener.address, patience=5) as client,
            grpc.aio.insecure_channel(server.listener.address) as channel,
        ):
            yield Running(server, engine, client, PagestreamServiceStub(channel))
