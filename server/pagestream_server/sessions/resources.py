from collections.abc import AsyncGenerator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pagestream_engine.protocol import Engine, Listener, Window, WindowEvent
from pagestream_server.ingest.pool import Ingest
from pagestream_server.metrics import Metrics
from pagestream_server.sessions.hub import Hub
from pagestream_server.sessions.tails import TailCache
from pagestream_server.sessions.turns import Turns
from pagestream_server.settings import Settings
from pagestream_server.store.blobs import Blobs
from pagestream_server.store.database import Database
from pagestream_server.store.secrets import Vault


class RestartingEngine(Engine, Protocol):
    def relay(self, window: Window, listener: Listener) -> AsyncGenerator[WindowEvent, None]:
        """`read`, but the deltas go to `listener` as they arrive, with no task to wake for each."""

    async def start(self) -> None: ...

    async def close(self) -> None: ...

    @property
    def alive(self) -> bool: ...

    async def wait_until_alive(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What one server's sessions share."""

    settings: Settings
    owner: str
    scratch: Path
    database: Database
    blobs: Blobs
    ingest: Ingest
    engine: RestartingEngine
    turns: Turns
    tails: TailCache
    hub: Hub
    vault: Vault
    metrics: Metrics
