"""Defines the server's Prometheus metrics. No label holds a tenant's or a document's data."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pagestream.reasons import UNCHECKED
from pagestream.v1 import document_pb2 as pb
from pagestream_server.errors import ApiError, StartupError

# From a live scanner's page to the last of a long PDF, which waits for all those before it.
_LATENCY_BUCKETS = (0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 900, 3600)
# A reading that is older than this is no longer reported.
FRESH_SECONDS = 30.0


def _labels(enum: Any) -> dict[int, str]:
    """PAGE_STATUS_OK is `ok`."""
    return {number: name.split("_", 2)[2].lower() for name, number in enum.items() if number}


def _reasons(kind: type[ApiError]) -> set[str]:
    return {reason for sub in kind.__subclasses__() for reason in (sub.reason, *_reasons(sub))}


_STATUSES, _CONTEXTS = _labels(pb.PageStatus), _labels(pb.PageContext)
_WHY_UNCHECKED = {reason: reason.removeprefix("unchecked_") for reason in UNCHECKED}


class GaugeGroup(Collector):
    """Reports gauges that are measured together.

    They vanish when they cannot be, so none is stale.
    """

    def __init__(self, registry: CollectorRegistry, **gauges: str) -> None:
        self._gauges = gauges
        self.clear()
        registry.register(self)

    def set(self, **values: float) -> None:
        """Replace all the gauges' values, which are then reported for `FRESH_SECONDS`."""
        self._latest = time.monotonic(), values

    def clear(self) -> None:
        """Stop reporting the gauges until the next `set`."""
        self.set()

    def collect(self) -> Iterable[GaugeMetricFamily]:
        """Yield the gauges for a scrape, or nothing if their values are too old."""
        when, values = self._latest
        if time.monotonic() - when < FRESH_SECONDS:
            for name, value in values.items():
                yield GaugeMetricFamily(f"pagestream_{name}", self._gauges[name], value)


class Metrics:
    """Holds one server's counters and gauges, in a registry of their own."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def make(kind: Callable[..., Any], name: str, help: str, *labels: str, **more: Any) -> Any:
            return kind(f"pagestream_{name}", help, labels, registry=registry, **more)

        self._pages: Counter = make(Counter, "pages", "Results.", "status")
        self._checks: Counter = make(
            Counter, "checks", "A model's results: checked in full, or why not.", "outcome"
        )
        self._windows: Counter = make(Counter, "windows", "Windows, by their start.", "context")
        self._latency: Histogram = make(
            Histogram,
            "page_latency_seconds",
            "From an input's acknowledgement to each page's first result.",
            buckets=_LATENCY_BUCKETS,
        )
        self._retries: Counter = make(Counter, "retries", "Pages read again.")
        self._retractions: Counter = make(
            Counter, "retractions", "Windows replayed for lack of KV."
        )
        self._handed: Counter = make(Counter, "handovers", "Sessions taken from a busier server.")
        self._refusals: Counter = make(Counter, "call_errors", "Calls that failed.", "reason")
        self.engine_deaths: Counter = make(Counter, "engine_deaths", "Crashes and hangs.")
        self.ready: Gauge = make(Gauge, "ready", "1 when warm and not draining.")
        self.active_sessions: Gauge = make(Gauge, "active_sessions", "Sessions being read here.")
        self.store_up: Gauge = make(Gauge, "store_up", "1 when this part answers.", "part")
        self.stale_credentials: Gauge = make(
            Gauge, "stale_credentials", "1 when changed files cannot be used.", "kind"
        )
        self.census = GaugeGroup(
            registry,
            runnable_pages="Store-wide: pages with no result, in sessions that have work.",
            queued_pages="Store-wide: all pages with no result.",
            runnable_sessions="Store-wide: sessions that have work.",
            parked_sessions="Store-wide: open sessions that wait for input.",
        )
        self.kv = GaugeGroup(
            registry, kv_slots_used="KV slots in use.", kv_slots="The size of the KV pool."
        )
        # A series that began with its first event would hide that event from rate().
        for counter, values in (
            (self._pages, _STATUSES.values()),
            (self._checks, ["full", *_WHY_UNCHECKED.values()]),
            (self._windows, _CONTEXTS.values()),
            (self._refusals, _reasons(ApiError)),
        ):
            for value in sorted(values):
                counter.labels(value)

    def page_done(self, page: pb.Page, seconds: float | None) -> None:
        """Count a page's result by its status and its check, and record its latency.

        `seconds` is the time since its input was acknowledged, or None for a later revision.
        """
        self._pages.labels(_STATUSES[page.status]).inc()
        if page.reason in _WHY_UNCHECKED:
            self._checks.labels(_WHY_UNCHECKED[page.reason]).inc()
        elif page.check == pb.PAGE_CHECK_FULL and not page.cached:
            self._checks.labels("full").inc()
        if seconds is not None:
            # Another server, with another clock, may have taken the input.
            self._latency.observe(max(seconds, 0))

    def window_done(self, context: pb.PageContext.ValueType) -> None:
        """Count a finished window, by the context that it started from."""
        self._windows.labels(_CONTEXTS[context]).inc()

    def page_retried(self) -> None:
        """Count one more attempt at a page that came out badly."""
        self._retries.inc()

    def window_retracted(self) -> None:
        """Count a window that is read again, because the KV pool ran out."""
        self._retractions.inc()

    def session_handed_over(self) -> None:
        """Count a session that this server took over from a busier one."""
        self._handed.inc()

    def call_failed(self, reason: str) -> None:
        """Count a failed call, by its error's stable reason."""
        self._refusals.labels(reason).inc()

    @contextmanager
    def served(self, address: str) -> Iterator[str]:
        """Answer scrapes, from a thread. Yields the address, with the port that 0 became."""
        host, _, port = address.rpartition(":")
        try:
            server, _ = start_http_server(int(port), host.strip("[]"), self.registry)
        except OSError as error:
            raise StartupError(
                f"cannot listen on {address} ({error.strerror}); change --metrics-listen"
            ) from error
        try:
            yield f"{host}:{server.server_port}"
        finally:
            server.shutdown()
            server.server_close()
