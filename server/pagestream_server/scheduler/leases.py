"""Finds the sessions that a server may read, takes their leases and renews them."""

import time
from collections.abc import Collection, Container
from dataclasses import dataclass

from pagestream_server.metrics import Metrics
from pagestream_server.scheduler.lease import Lease
from pagestream_server.sessions import state
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Roster, Transaction
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.notifier import Notifier


@dataclass(frozen=True)
class LeaseManager:
    """Takes leases in the name of `owner`. One lapses `seconds` after it was last renewed."""

    database: Database
    notifier: Notifier
    metrics: Metrics
    owner: str
    seconds: float

    async def take(self, key: str, engines: Roster, with_room: Container[str] = ()) -> Lease | None:
        """Take a session that has work. For an engine `with_room`, also one that is on offer."""

        def take(tx: Transaction) -> tuple[SessionRecord, bool] | None:
            session, now = tx.session(key), time.time()
            if session is None or not (
                session.guest in engines if session.guest else state.can_read(session, engines)
            ):
                return None
            was_held = state.is_held(session, self.owner, now)
            has_room = (session.guest or session.engine) in with_room
            if not state.take_lease(session, self.owner, now, self.seconds, has_room):
                return None
            if (engine := engines.get(session.engine)) and not session.guest:
                session.model = engine.model
            return session, was_held

        if (taken := await self.database.write(take)) is None:
            return None
        session, was_held = taken
        if was_held:
            self.metrics.session_handed_over()
        return Lease(self.database, self.notifier, session)

    async def advertise(self, engines: Collection[str]) -> None:
        """Tell the other servers which engines this one has."""
        await self.database.write(lambda tx: tx.advertise(engines, time.time() + self.seconds))

    async def renew(self, keys: Collection[str]) -> None:
        """Extend the leases on these sessions, but none that has lapsed."""
        await self.database.write(
            lambda tx: tx.renew_leases(self.owner, keys, time.time(), time.time() + self.seconds)
        )

    async def orphans(self, engines: Roster, limit: int) -> dict[str, str]:
        """Find the sessions that have work and no other server's live lease, with their tenants."""
        return await self.database.read(
            lambda tx: tx.orphans(engines, self.owner, time.time(), limit)
        )

    async def offered(self, engines: Roster, limit: int) -> dict[str, str]:
        """Find the sessions that other servers have no room for, with their tenants."""
        if not self.database.is_shared or limit <= 0:
            return {}
        return await self.database.read(lambda tx: tx.offered(engines, self.owner, limit))
