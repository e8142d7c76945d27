"""The fake engine as an engine process, which really dies and really hangs."""

import os
import socket
import sys
import time

import uvloop

from pagestream_engine import worker
from tests.fakes.engine import FakeEngine


class MortalEngine(FakeEngine):
    async def warm_up(self):
        pass

    def crash(self):
        os._exit(1)

    async def hang(self):
        time.sleep(3600)


if __name__ == "__main__":
    worker.detach()
    engine = MortalEngine(delay=float(os.environ.get("FAKE_DELAY", 0)))
    uvloop.run(worker.serve(engine, socket.socket(fileno=int(sys.argv[1]))))
