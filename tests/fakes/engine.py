"""An engine for tests of the server. It never stands in for SGLang in a test of SGLang.

A page's text holds a hash of every page before it in the chain, so a wrong tail shows.
"""

import asyncio
import hashlib
import json
import time
from contextlib import aclosing
from pathlib import Path

from PIL import Image

from pagestream_engine.protocol import Delta, EngineError, EngineInfo, PageText, Usage, WindowEnd
from tests.support import pages


def _link(chain, identity):
    return hashlib.sha256(f"{chain} {identity}".encode()).hexdigest()[:8]


def expected_texts(identities):
    """What pages with these identities read as, in one unbroken chain."""
    chain = ""
    return [f"page {n} chain {(chain := _link(chain, n))}" for n in identities]


def identities(results):
    return [int(page.markdown.split()[1]) if page.markdown else None for page in results]


def _look(path):
    with Image.open(path) as image:
        return image.width - pages.BASE, image.height


class FakeEngine:
    alive = True

    def __init__(self, *, delay=0.0, max_running=4, carries=True, model="fake"):
        self.info = EngineInfo(
            name="fake",
            model=model,
            device="cpu",
            grammar="unlimited-ocr-2",
            modes={"gundam": 20, "base": 10},
            page_cap=40,
            max_window=10,
            auto_window=10 if carries else 1,
            lookahead=carries,
            carries=carries,
            max_running=max_running,
            kv_slots=100_000,
        )
        self.delay = delay
        # Every window that arrived, as (identities, lookahead's identity, sent early).
        self.windows = []
        self.requests = []
        self.crashes = 0
        # When set, each page waits for a release.
        self.gate = None
        self.drop_next_tail = False
        # The identities of pages before which a window is retracted, once for each mention.
        self.retract_at = []
        self._in_flight = {}
        self._crashed = set()

    async def start(self):
        pass

    async def close(self):
        pass

    async def wait_until_alive(self):
        pass

    async def supervise(self, on_health):
        await asyncio.Event().wait()

    def crash(self):
        self.crashes += 1
        self._crashed |= self._in_flight.keys()

    async def usage(self):
        held = len(self._in_flight)
        return Usage(
            free_slots=100_000 - 100 * held, total_slots=100_000, free_rows=64 - held, total_rows=64
        )

    async def relay(self, window, listener):
        async with aclosing(self.read(window)) as events:
            async for event in events:
                if isinstance(event, Delta):
                    listener(event)
                else:
                    yield event

    async def read(self, window):
        looks = [_look(path) for path in window.pages]
        lookahead = _look(window.lookahead)[0] if window.lookahead else None
        self.windows.append(([n for n, _ in looks], lookahead, window.after is not None))
        self.requests.append(window)
        self._in_flight[window.id] = ended = asyncio.Event()
        try:
            if predecessor := self._in_flight.get(window.after):
                await predecessor.wait()
            async for event in self._read(window, looks):
                if window.id in self._crashed:
                    raise EngineError("the engine process died")
                yield event
        finally:
            del self._in_flight[window.id]
            ended.set()

    async def _read(self, window, looks):
        chain = _link("", _look(window.overlap)[0]) if window.overlap else ""
        if window.tail_in:
            try:
                chain, index = json.loads(Path(window.tail_in).read_text())
            except (OSError, ValueError):
                index = None
            if index != window.index or self.drop_next_tail:
                self.drop_next_tail = False
                yield WindowEnd(shortfall="the tail is not usable")
                return
        for offset, (identity, kind) in enumerate(looks):
            if kind == pages.EVASIVE and len(looks) > 1:
                yield WindowEnd(shortfall="the model stopped early")
                return
            if identity in self.retract_at:
                self.retract_at.remove(identity)
                yield WindowEnd(shortfall="the KV pool ran out", retracted=True)
                return
            chain = _link(chain if self.info.carries else "", identity)
            head = "<BLOCK>text[10, 10, 900, 90]<FORK>"
            text = "" if kind == pages.SILENT else f"{head}page {identity} chain {chain}"
            yield Delta(offset, text[:38])
            await asyncio.sleep(self.delay)
            if self.gate is not None:
                await self.gate.acquire()
            if kind == pages.POISON:
                self.crash()
            elif kind == pages.INDISCREET:
                int(text)
            elif kind == pages.HANG:
                time.sleep(3600)
            elif kind == pages.STALL:
                await asyncio.sleep(3600)
            yield Delta(offset, text[38:])
            looped = kind == pages.LOOPING or (kind == pages.LOOPS_ONCE and not window.retry)
            logprobs = [(end + 1, -0.1) for end in range(len(text))] if window.confidence else []
            yield PageText(offset, text, kind == pages.ENDLESS, 100, looped, logprobs=logprobs)
        if window.tail_out:
            Path(window.tail_out).write_text(json.dumps([chain, window.index + len(looks)]))
        yield WindowEnd(tail_written=window.tail_out is not None)


class ScriptedEngine(FakeEngine):
    """Answers each page with the PageText for its retry, or with the last one given."""

    def __init__(self, *readings):
        super().__init__(carries=False)
        self._readings = readings

    async def read(self, window):
        self.requests.append(window)
        yield self._readings[min(window.retry, len(self._readings) - 1)]
        yield WindowEnd()
