"""Real engines for a server in the test's own loop."""

import asyncio
from contextlib import aclosing, asynccontextmanager

from pagestream_engine import catalog
from pagestream_engine.protocol import Delta, EngineSettings
from tests.support.local_server import PIPELINE, running


class InProcess:
    """A real engine, without the second that a process of its own takes to start."""

    alive = True

    def __init__(self, **settings):
        self._settings, self._engine = EngineSettings(**settings), None

    @property
    def info(self):
        return self._engine.info

    async def start(self):
        self._engine = catalog.load(catalog.choose(self._settings), self._settings)
        await self._engine.warm_up()

    async def close(self):
        pass

    async def wait_until_alive(self):
        pass

    async def supervise(self, on_health):
        await asyncio.Event().wait()

    async def usage(self):
        return await self._engine.usage()

    async def relay(self, window, listener):
        async with aclosing(self._engine.read(window)) as events:
            async for event in events:
                if isinstance(event, Delta):
                    listener(event)
                else:
                    yield event


def tesseract():
    """The pipeline engine, which in `running` has Tesseract's models alone."""
    return PIPELINE


@asynccontextmanager
async def in_front_of(model_server, folder, engine=(), **settings):
    remote = InProcess(
        name="remote", remote_url=model_server.url, **{"model": model_server.model} | dict(engine)
    )
    async with running(folder, remote, **settings) as app:
        yield app
