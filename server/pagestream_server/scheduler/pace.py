"""Decides whether a page may go unchecked, because the checks have held its model back. No I/O.

A request to a model is either being read, or has ended and waits for its pages' checks. Requests
may wait for some of their time without limit. More than that spends a reserve, and less restores
it. Pages go unchecked only while the reserve is low, so as many are checked as that share allows.
"""

# Of the requests' time. Waiting twice as long as the model reads is holding it back badly.
_TOLERATED_SHARE = 2 / 3
# A model that does nothing but wait runs the reserve down from full to low in 90 s.
_FULL_SECONDS = 35.0
# It can fall below this, so that pages are skipped until a bad spell has been made up for.
_LOW_SECONDS = 5.0
# Checking a document of this many pages takes under a minute of one core, so all of it is checked.
_SHORT_DOCUMENT = 50


class Pace:
    """Follows one model's requests. Times are in seconds, on a clock that never goes back."""

    def __init__(self, now: float) -> None:
        self._reserve, self._counted_at = _FULL_SECONDS, now
        self._reading = self._waiting = 0

    def count(self, now: float, *, reading: int = 0, waiting: int = 0) -> None:
        """Add to the numbers of requests that are being read, and that wait for their checks."""
        share = self._waiting / max(self._reading + self._waiting, 1)
        gain = (_TOLERATED_SHARE - share) * (now - self._counted_at)
        self._reserve = min(max(self._reserve + gain, 0), _FULL_SECONDS)
        self._counted_at = now
        self._reading += reading
        self._waiting += waiting

    def may_skip(self, now: float, *, document_pages: int, is_urgent: bool, has_room: bool) -> bool:
        """Return whether to leave a page unchecked. `has_room` says if a check could start now."""
        self.count(now)
        is_long_job = document_pages > _SHORT_DOCUMENT and not is_urgent
        return is_long_job and not has_room and self._reserve < _LOW_SECONDS
