"""An engine process that costs next to nothing, and writes into each token when it was made.

python -m tests.fakes.firehose [server flags] is the real server on it.
"""

import asyncio
import os
import re
import socket
import sys
import time
from pathlib import Path

import uvloop

from pagestream_engine import worker
from pagestream_engine.protocol import Delta, EngineInfo, PageText, Usage, WindowEnd

STEP_SECONDS = "FIREHOSE_STEP_SECONDS"
COMMAND = (sys.executable, "-m", "tests.fakes.firehose", "engine")
PAGE_TOKENS, BLOCK_TOKENS, ROWS = 1000, 80, 1024
_STAMP, _TICKS_A_SECOND, _WRAP = re.compile(r" ([0-9a-f]{6})"), 10_000, 1 << 24


def ages(text, now):
    """How long before `now`, on the machine's monotonic clock, each token of a text was made."""
    ticks = int(now * _TICKS_A_SECOND)
    return [(ticks - int(stamp, 16)) % _WRAP / _TICKS_A_SECOND for stamp in _STAMP.findall(text)]


class Firehose:
    """As on a GPU, one step gives every window a token."""

    info = EngineInfo(
        name="fake",
        model="firehose",
        device="cpu",
        grammar="unlimited-ocr-2",
        modes={"base": 1},
        page_cap=PAGE_TOKENS,
        max_window=10,
        auto_window=10,
        lookahead=True,
        carries=True,
        max_running=ROWS,
        kv_slots=1 << 30,
    )

    async def warm_up(self):
        self._stepped, self._ended = asyncio.Event(), {}
        self._stepping = asyncio.create_task(self._step(float(os.environ[STEP_SECONDS])))

    async def _step(self, seconds):
        due = time.monotonic()
        while True:
            due += seconds
            await asyncio.sleep(max(due - time.monotonic(), 0))
            self._token = f" {int(time.monotonic() * _TICKS_A_SECOND) % _WRAP:06x}"
            self._stepped.set()
            self._stepped.clear()

    async def usage(self):
        return Usage(free_slots=1, total_slots=1, free_rows=ROWS, total_rows=ROWS)

    async def read(self, window):
        self._ended[window.id] = asyncio.Event()
        try:
            if before := self._ended.get(window.after):
                await before.wait()
            for offset, path in enumerate(window.pages):
                tokens = []
                # Half to one and a half times the mean, so that pages do not all end together.
                for count in range(PAGE_TOKENS // 2 + hash(path) % PAGE_TOKENS):
                    await self._stepped.wait()
                    head = "" if count % BLOCK_TOKENS else "\n<BLOCK>text[10,10,900,90]<FORK>"
                    tokens.append(head + self._token)
                    yield Delta(offset, tokens[-1])
                yield PageText(offset, "".join(tokens), False, len(tokens))
            if window.tail_out:
                Path(window.tail_out).write_bytes(b"tail")
            yield WindowEnd(tail_written=window.tail_out is not None)
        finally:
            self._ended.pop(window.id).set()


if __name__ == "__main__":
    if sys.argv[1] == COMMAND[-1]:
        worker.detach()
        uvloop.run(worker.serve(Firehose(), socket.socket(fileno=int(sys.argv[2]))))
    else:
        from pagestream_server.command import command

        command(obj=COMMAND, default_map={"engine": ["local"], "second_reader": False})
