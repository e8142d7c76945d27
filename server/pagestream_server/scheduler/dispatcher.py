"""Starts a runner for each session that has work, and keeps their leases alive."""

import asyncio
import logging
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from pagestream_engine.protocol import EngineError
from pagestream_server import logs
from pagestream_server.errors import StoreError
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.backends import Backends
from pagestream_server.scheduler.lease import Lease, LeaseLostError
from pagestream_server.scheduler.leases import LeaseManager
from pagestream_server.scheduler.reservation import any_of
from pagestream_server.scheduler.runners.runner import Runner
from pagestream_server.sessions.retention import Retention
from pagestream_server.sessions.state import can_read, is_closed
from pagestream_server.store.records import SessionRecord

log = logging.getLogger(__name__)

# Few at a time, so that the servers left after a crash share its sessions.
_ADOPTED_AT_ONCE = 32
_PAUSE_AFTER_A_FAILURE = 10


class Dispatcher:
    """Runs up to `max_active` sessions. `new_runner` is also given the `draining` event.

    With `is_wanted`, it adopts only the sessions that it has had, or that this accepts.
    """

    def __init__(
        self,
        backends: Backends,
        leases: LeaseManager,
        new_runner: Callable[[Backend, Lease, asyncio.Event], Runner],
        retention: Retention,
        max_active: int,
        is_wanted: Callable[[str], bool] | None = None,
    ) -> None:
        self._backends, self._leases, self._new_runner = backends, leases, new_runner
        self._retention, self._max_active = retention, max_active
        self._runners: dict[str, asyncio.Task[None]] = {}
        # How many runners each tenant has.
        self._tenants: Counter[str] = Counter()
        self._woken: set[str] = set()
        self._is_wanted, self._had = is_wanted, set[str]()
        # Lease epochs that this server had to abandon. Their pages in flight crashed nothing.
        self._abandoned: dict[str, int] = {}
        self.draining = asyncio.Event()

    @property
    def active(self) -> int:
        """How many sessions are being read."""
        return len(self._runners)

    def is_full_for(self, tenant: str) -> bool:
        """Return whether the server is at its limit, and the tenant has its equal share of that."""
        tenants = len(self._tenants.keys() | {tenant})
        has_share = self._tenants[tenant] * tenants >= self._max_active
        return self.active >= self._max_active and has_share

    def wake(self, key: str, tenant: str) -> None:
        """Have a session's new work read."""
        if self.draining.is_set():
            return
        # If a runner is just going idle, this makes it look once more.
        self._woken.add(key)
        if self._is_wanted:
            self._had.add(key)
        if key not in self._runners:
            self._runners[key] = asyncio.create_task(self._run(key, tenant))
            self._tenants[tenant] += 1

    async def _run(self, key: str, tenant: str) -> None:
        try:
            while key in self._woken and not self.draining.is_set():
                self._woken.remove(key)
                roster = self._backends.roster
                with_room = set(filter(self._backends.spare_sessions, roster))
                if lease := await self._leases.take(key, roster, with_room):
                    await self._hold(lease)
        except StoreError as error:
            log.warning("a session is waiting for the store: %s", error)
        except Exception:
            log.exception("a session's runner failed, and will be started again")
            await asyncio.sleep(_PAUSE_AFTER_A_FAILURE)
        finally:
            self._woken.discard(key)
            del self._runners[key]
            self._tenants -= Counter([tenant])

    async def _read(self, lease: Lease) -> SessionRecord | None:
        """The session, if this completed it."""
        session = lease.session
        try:
            backend = await self._backends.get(session.guest or session.engine)
        except EngineError as error:
            await lease.say_waiting(str(error))
            await lease.hand_over()
            # Trying for ever would keep a library's server from stopping when nobody needs it.
            self._had.discard(lease.key)
            # Meanwhile another server may take it.
            await any_of(self.draining, seconds=_PAUSE_AFTER_A_FAILURE)
            return None
        # Its model was not known until it had started.
        if not (session.guest or can_read(session, self._backends.roster)):
            await lease.hand_over()
            return None
        lease.options = lease.options.on(backend.info)
        return await self._new_runner(backend, lease, self.draining).run()

    async def _hold(self, lease: Lease) -> None:
        logs.session_id.set(lease.session.id)
        log.info("session %s: reading, under lease %d", lease.session.id, lease.epoch)
        was_interrupted = self._abandoned.pop(lease.key, None) != lease.epoch - 1
        lease.checkpoint.recover(was_interrupted)
        try:
            closed = await self._read(lease)
        except (StoreError, LeaseLostError) as error:
            self._abandoned[lease.key] = lease.epoch
            if isinstance(error, StoreError):
                raise
            closed = await lease.read(lambda tx: tx.session(lease.key))
        except asyncio.CancelledError:
            with suppress(StoreError, LeaseLostError):
                await lease.hand_over()
            raise
        # Also after a cancel or a delete, whose own purge may have run before our last tail landed.
        if closed is not None and is_closed(closed):
            await self._retention.purge(closed)

    async def adopt(self) -> None:
        """Take up sessions that have work and no live lease, then those of overloaded servers."""
        backends = self._backends
        roster = {
            name: info
            for name, info in backends.roster.items()
            if (backend := backends.peek(name)) is None or backend.engine.alive
        }
        if self.draining.is_set() or not roster:
            return
        is_wanted = self._is_wanted
        most = sys.maxsize if is_wanted else _ADOPTED_AT_ONCE + self.active
        orphans = await self._leases.orphans(roster, most)
        if is_wanted:
            orphans = {k: t for k, t in orphans.items() if k in self._had or is_wanted(k)}
        adopted = self._wake_some(orphans)
        spare = min(backends.spare_sessions(), _ADOPTED_AT_ONCE) - adopted
        self._wake_some(await self._leases.offered(roster, spare))
        for key in self._abandoned.keys() - orphans.keys() - self._runners.keys():
            del self._abandoned[key]

    def _wake_some(self, tenant_by_key: dict[str, str]) -> int:
        woken = 0
        for key, tenant in tenant_by_key.items():
            if woken < _ADOPTED_AT_ONCE and not (key in self._runners or self.is_full_for(tenant)):
                self.wake(key, tenant)
                woken += 1
        return woken

    async def renew(self) -> None:
        """Keep the leases of the running sessions alive."""
        if keys := list(self._runners):
            await self._leases.renew(keys)

    async def drain(self, seconds: float) -> None:
        """Let windows in flight end and their tails be saved, for up to `seconds`."""
        self.draining.set()
        if self._runners:
            _, late = await asyncio.wait(self._runners.values(), timeout=seconds)
            for runner in late:
                runner.cancel()
            await asyncio.gather(*late, return_exceptions=True)
