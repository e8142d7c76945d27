"""Shares jobs out among the worker processes. One that crashes or hangs costs only its page."""

import asyncio
from collections.abc import Sequence
from typing import Any

from pagestream_page.inputs import NO_MEMORY, UnreadableError
from pagestream_server.errors import store_error
from pagestream_server.fair_queue import Cost, FairQueue, Grant, Requester
from pagestream_server.workers.messages import Job
from pagestream_server.workers.process import CrashError, Worker

# An ordinary page is done long before this. A job that is not gives its place to the next.
_SLOW_SECONDS = 10
# Most pages are done in this time, so an ordinary load starts no side process.
_SHORT_JOB_PATIENCE_SECONDS = 3


class Pool:
    """Runs as many jobs at once as it has `workers`, and as many again that have become slow.

    `lanes` of the workers are kept for tenants that have no job running.
    """

    def __init__(self, workers: Sequence[Worker], lanes: int = 0) -> None:
        self.size = len(workers) - lanes
        # The one used last goes first: it is running, and has the file open.
        self._idle, self._own = list(workers[: self.size]), set(workers)
        # These are started now and lent to no other job, so that a newcomer waits for no start.
        self._idle_in_lanes = list(workers[self.size :])
        for worker in self._idle_in_lanes:
            worker.start()
        self._queue = FairQueue(Cost(places=len(workers)), lanes)
        self._slow: set[Grant] = set()
        self._side, self._side_queue = Worker(), FairQueue(Cost(places=1), lanes=0)
        # Those that run and those that wait.
        self.jobs = 0

    def _set_aside(self, grant: Grant) -> None:
        if len(self._slow) < self.size:
            self._slow.add(grant)
            self._queue.release(grant)

    async def run(self, who: Requester, job: Job, is_short: bool = False) -> Any:
        """Do a job in a worker, in the tenant's turn. Raises UnreadableError if it fails.

        A short job does not wait for slow ones, but goes to a side process instead.
        """
        self.jobs += 1
        try:
            if grant := await self._take_turn(who, is_short):
                return await self._run_in_turn(grant, job)
            async with self._side_queue.holding(who, Cost()):
                return await _run_on(self._side, job)
        finally:
            self.jobs -= 1
            if not self.jobs:
                self._side.close()

    async def _take_turn(self, who: Requester, is_short: bool) -> Grant | None:
        """Wait for a place. Returns None if a short job has waited long enough."""
        grant = self._queue.request(who, Cost())
        patience = (0 if self._slow else _SHORT_JOB_PATIENCE_SECONDS) if is_short else None
        try:
            async with asyncio.timeout(patience):
                await grant.admitted.wait()
        except TimeoutError:
            self._queue.release(grant)
            return None
        except asyncio.CancelledError:
            self._queue.release(grant)
            raise
        return grant

    async def _run_in_turn(self, grant: Grant, job: Job) -> Any:
        slow = asyncio.get_running_loop().call_later(_SLOW_SECONDS, self._set_aside, grant)
        idle = self._idle_in_lanes if grant.in_lane else self._idle
        worker = idle.pop() if idle else Worker()
        try:
            return await _run_on(worker, job)
        finally:
            slow.cancel()
            idle.append(worker)
            if grant in self._slow:
                self._slow.remove(grant)
            else:
                self._queue.release(grant)
            if not self._slow:
                self._close_spares()

    def _close_spares(self) -> None:
        """End the idle processes that were started beside slow jobs."""
        for idle in (self._idle, self._idle_in_lanes):
            for spare in [worker for worker in idle if worker not in self._own]:
                idle.remove(spare)
                spare.close()


async def _run_on(worker: Worker, job: Job) -> Any:
    try:
        try:
            return await worker.run(job)
        except CrashError:
            # The worker may have been killed for no fault of this file.
            return await worker.run(job)
    except CrashError:
        raise UnreadableError("CORRUPT_INPUT", "it crashes the decoder") from None
    except TimeoutError:
        raise UnreadableError(
            "INPUT_TOO_LARGE", f"it takes over {job.seconds:g} s to read"
        ) from None
    except MemoryError:
        raise UnreadableError("INPUT_TOO_LARGE", NO_MEMORY) from None
    except OSError as error:
        raise store_error("scratch folder", error) from error
