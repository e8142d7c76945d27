"""Follows one long session: what each page cost, and what was held for it."""

import asyncio
from dataclasses import dataclass, field

from pagestream import AsyncClient
from tests.support.waiting import all_free, eventually


@dataclass
class Trace:
    # For each page, in the order of the results.
    pages: list = field(default_factory=list)
    # None for a blank page.
    contexts: list = field(default_factory=list)
    kv: list = field(default_factory=list)
    # Of all the server's processes, since the session began.
    cpu_seconds: list = field(default_factory=list)
    # The peak since the page before, over all of the server's processes.
    memory: list = field(default_factory=list)
    page_count: int = 0

    @property
    def in_order(self):
        return [page.number for page in self.pages] == list(range(1, self.page_count + 1))

    async def follow(self, server, sources, **options):
        peak, started = 0, server.cpu_seconds()

        async def sample():
            nonlocal peak
            while True:
                peak = max(peak, await asyncio.to_thread(server.held_bytes))
                await asyncio.sleep(0.25)

        async with AsyncClient(server.address) as client:
            sampling = asyncio.create_task(sample())
            async for page in client.read(sources, "long", **options):
                self.pages.append(page)
                self.contexts.append(None if page.status == "blank" else page.context)
                self.kv.append(page.kv_tokens)
                self.cpu_seconds.append(server.cpu_seconds() - started)
                self.memory.append(peak or self.memory[-1])
                peak = 0
            sampling.cancel()
            self.page_count = (await client.session("long").status()).page_count
            await eventually(lambda: all_free(client))
