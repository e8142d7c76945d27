"""A rig's engine in a test's hands: read by windows, or lent to servers in the test's own loop."""

import contextlib
import itertools
import uuid
from dataclasses import dataclass

import torch

from pagestream_engine.child import WORKER
from pagestream_engine.protocol import Delta, EngineSettings, PageText, Window, WindowEnd
from pagestream_engine.supervisor import Supervisor
from tests.rig import checkpoint, plugin, steering
from tests.rig.checkpoint import PAGE_CAP
from tests.rig.environment import rig_environment
from tests.rig.oracle import Record
from tests.support import pages
from tests.support.waiting import collect, eventually

# A step of v2 takes 25 ms on a CPU, so its tests have shorter pages than the benchmarks do.
V2_CAP = 16


@dataclass
class Reading:
    pages: list[PageText]
    end: WindowEnd
    # The request that SGLang finished, if it did, and its probe, if one was asked for.
    request: dict | None
    probe: dict | None

    @property
    def ids(self):
        """The window's own tokens. Those of a v1 tail are sent too, and are left out here."""
        return self.request["ids"][self.request["spliced"] :]

    @property
    def texts(self):
        return [page.text for page in self.pages]


class RigEngine(Supervisor):
    """A server that borrows it neither starts nor stops it."""

    def __init__(self, variant, folder, env, settings):
        self.variant, self.folder = variant, folder
        self.record = Record(folder / "requests.jsonl")
        self.checkpoint = checkpoint.ensure(variant)
        self.tokenizer = checkpoint.byte_tokenizer(variant)
        env = rig_environment(variant) | {plugin.RECORD: self.record.path, plugin.FORK: 1} | env
        command = ("env", *(f"{name}={value}" for name, value in env.items()), *WORKER)
        settings = {"model": str(self.checkpoint), "page_cap": PAGE_CAP} | settings
        super().__init__(EngineSettings(**settings), 600, command)
        self._tails = itertools.count()

    async def start(self):
        pass

    async def close(self):
        pass

    def server(self, folder, **settings):
        """With no retries unless asked for, as `python -m tests.rig` has it."""
        # Not above, since the GPU bundle has no server.
        from tests.support.local_server import running

        return running(folder, self, **{"retries": 0, "cache": False} | settings)

    def steer(self, *steers):
        """One for each of the next windows."""
        steering.queue(self.record.path, *steers)

    def image(self, seed):
        path = self.folder / f"{seed}.pnm"
        if not path.exists():
            path.write_bytes(pages.printed(seed, format="PPM"))
        return str(path)

    def new_tail(self):
        return str(self.folder / f"tail-{next(self._tails)}")

    def window(self, first, count, **fields):
        """Page number n, counted from 0, is the picture with seed n."""
        if fields.get("tail_in") and self.info.needs_previous:
            fields["previous"] = self.image(first - 1)
        images = [self.image(seed) for seed in range(first, first + count)]
        return Window(id=uuid.uuid4().hex, index=first, pages=images, **{"mode": "base"} | fields)

    async def is_free(self):
        usage = await self.usage()
        return (usage.free_slots, usage.free_rows) == (usage.total_slots, usage.total_rows)

    async def chain(self, *sizes, first=0, steers=(), **fields):
        """Read windows of these sizes, each from the tail of the one before."""
        readings, tail = [], None
        for size, steer in itertools.zip_longest(sizes, steers, fillvalue={}):
            window = self.window(first, size, tail_in=tail, tail_out=self.new_tail(), **fields)
            readings.append(await self.run(window, **steer))
            first, tail = first + size, window.tail_out
        return readings

    async def run(self, window, probe=False, **steer):
        """Read a window, and check that deltas add up to the pages and that nothing stays held."""
        path = self.folder / f"{window.id}.probe"
        self.steer(steering.Steer(probe=str(path) if probe else "", **steer))
        self.record.take()
        *events, end = await collect(self.read(window))
        await eventually(self.is_free)
        results = [event for event in events if isinstance(event, PageText)]
        for page in results:
            deltas = (e.text for e in events if isinstance(e, Delta) and e.offset == page.offset)
            assert "".join(deltas) == page.text
        (request,) = self.record.take() or [None]
        return Reading(results, end, request, torch.load(path) if probe else None)


@contextlib.asynccontextmanager
async def rig_engine(variant, folder, env=None, **settings):
    engine = RigEngine(variant, folder, env or {}, settings)
    await Supervisor.start(engine)
    try:
        yield engine
    finally:
        await Supervisor.close(engine)


def book(count, first=0):
    """A file of the pages that `RigEngine.window` has under these numbers."""
    return pages.as_tiff(pages.printed(seed) for seed in range(first, first + count))
