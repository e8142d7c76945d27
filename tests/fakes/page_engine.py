"""A fake engine that reads each page by itself, for tests of how such pages are scheduled."""

import asyncio
from collections import defaultdict

from msgspec.structs import replace

from pagestream_engine.protocol import PageText, WindowEnd
from tests.fakes.engine import FakeEngine
from tests.support import pages


class PageEngine(FakeEngine):
    def __init__(self, max_running=4):
        super().__init__(carries=False, model="pages")
        self.info = replace(
            self.info,
            name="pages",
            grammar="markdown",
            modes={"page": 0},
            max_running=max_running,
            kv_slots=0,
        )
        # A page whose identity is in here waits for its event.
        self.held = defaultdict(asyncio.Event)

    async def _read(self, window, looks):
        [(identity, kind)] = looks
        if identity in self.held:
            await self.held[identity].wait()
        if kind == pages.POISON:
            self.crash()
        if kind == pages.SILENT:
            yield WindowEnd(shortfall="the model server refused the page")
            return
        yield PageText(0, f"page {identity}", False, 0)
        yield WindowEnd()
