"""A fake engine that gives words, for tests of how such pages are scheduled and stored."""

import asyncio
from collections import defaultdict

from msgspec.structs import replace

from pagestream_engine.protocol import PageText, WindowEnd
from pagestream_page.geometry import Recognition, Rect, Word
from tests.fakes.engine import FakeEngine
from tests.support import pages


class WordsEngine(FakeEngine):
    def __init__(self, max_running=4):
        super().__init__(carries=False, model="words")
        self.info = replace(
            self.info,
            name="words",
            grammar=None,
            modes={"page": 0},
            max_running=max_running,
            kv_slots=max_running,
            max_retries=1,
            languages=("deu", "eng"),
            language_advice="install {package}",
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
            yield WindowEnd(shortfall="the recogniser raised ValueError")
            return
        line = [Word("page", Rect(2, 4, 12, 9), 0.99), Word(str(identity), Rect(14, 4, 20, 8), 0.4)]
        yield PageText(0, f"page {identity}\n", False, 0, recognition=Recognition([line]))
        yield WindowEnd()
