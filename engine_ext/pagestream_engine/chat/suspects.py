"""Decides whether the faults that a request meets are an outage, or that request's own doing.

A request that keeps failing is put on trial: it is sent alone, just after the server has answered
a trivial one. No trial takes place during an outage, so an outage never has a request given up.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from pagestream_engine.chat.errors import Fault


class _Patience(NamedTuple):
    """Holds how often a fault may occur before a request's trials, and then in them."""

    tries: int
    trials: int


_PATIENCE = {
    # The same request ends in the same way, and its text is kept.
    Fault.UNFINISHED: _Patience(tries=1, trials=1),
    # Being alone is the cure, unless another program is filling the cache.
    Fault.CACHE_FULL: _Patience(tries=1, trials=2),
    # Each of these takes minutes.
    Fault.STALLED: _Patience(tries=2, trials=2),
    # With their pauses, the tries take half a minute, in which most passing faults are over.
    Fault.BROKEN: _Patience(tries=6, trials=2),
    # A rate limit lets a trivial request through, and is lifted well within these ten minutes.
    Fault.BUSY: _Patience(tries=6, trials=60),
}
# Nobody says when a request is abandoned, so only this many are remembered.
_REMEMBERED = 4096


class Suspects:
    """Counts the faults of each request, which is known by a key that is the same on every try."""

    def __init__(self) -> None:
        self._faults: dict[Hashable, Counter[tuple[Fault, bool]]] = {}

    def is_on_trial(self, request: Hashable) -> bool:
        """Return whether the request's next try is a trial."""
        faults = self._faults.get(request, Counter())
        return any(faults[fault, False] >= patience.tries for fault, patience in _PATIENCE.items())

    def record(self, request: Hashable, fault: Fault, was_on_trial: bool) -> bool:
        """Count a fault, and return whether the request is to be given up."""
        faults = self._faults[request] = self._faults.pop(request, Counter())
        if len(self._faults) > _REMEMBERED:
            del self._faults[next(iter(self._faults))]
        faults[fault, was_on_trial] += 1
        return faults[fault, True] >= _PATIENCE[fault].trials
