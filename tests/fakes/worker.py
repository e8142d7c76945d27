"""The fake engine as an engine process, which really dies."""

import os
import socket
import sys

import uvloop

from pagestream_engine import worker
from tests.fakes.engine import FakeEngine


class MortalEngine(FakeEngine):
    async def warm_up(self):
        pass

    def crash(self):
        os._exit(1)


if __name__ == "__main__":
    worker.detach()
    engine = MortalEngine(delay=float(os.environ.get("FAKE_DELAY", 0)))
    uvloop.run(worker.serve(engine, socket.socket(fileno=int(sys.argv[1]))))
