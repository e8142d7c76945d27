"""Checks what requests hold, and builds what responses do."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TypeVar

import grpc
from google.protobuf.timestamp_pb2 import Timestamp
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from pagestream import ranges
from pagestream.v1 import session_pb2 as pb
from pagestream.v1.document_pb2 import PageRange, Split
from pagestream_server.errors import ApiError, InvalidRequestError
from pagestream_server.sessions.events import STATES
from pagestream_server.sessions.options import FOREVER, Options
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.records import SessionRecord

T = TypeVar("T")

_SESSION_ID = re.compile(r"[!-~]{1,128}")
MAX_LABELS = 32
MAX_TEXT = 256
MAX_RANGES = 1000
MAX_KEY = 64
MAX_QUERY = 1024
MAX_LISTED = 100


def session_id(value: str) -> str:
    """Return a session id, if it is a valid one."""
    if not _SESSION_ID.fullmatch(value):
        raise InvalidRequestError(
            f"{value[:40]!r} is not a session id; "
            "use 1 to 128 printable ASCII characters, without spaces"
        )
    return value


def text(what: str, value: str, limit: int = MAX_TEXT) -> str:
    """Return a string that the store can hold, or refuse it as the `what`."""
    # PostgreSQL cannot store a NUL.
    if len(value) > limit or "\0" in value:
        raise InvalidRequestError(
            f"the {what} is not allowed; use up to {limit} characters, no NUL"
        )
    return value


def query(typed: str) -> str:
    """Return the words of a search, if they are not too many."""
    return text("query", typed.replace("\0", " "), MAX_QUERY)


def page_size(asked: int) -> int:
    """Return how many items a listing is to have."""
    if asked < 0:
        raise InvalidRequestError("page_size cannot be negative")
    return min(asked or MAX_LISTED, MAX_LISTED)


def cursor(token: str, parse: Callable[[str], T]) -> T | None:
    """Read a page token with `parse`, or return None if it is empty."""
    try:
        return parse(token) if token else None
    except ValueError:
        raise InvalidRequestError("the page token is not valid; list from the start") from None


def labels(given: Mapping[str, str]) -> dict[str, str]:
    """Check labels, and return them as a dictionary."""
    if len(given) > MAX_LABELS:
        raise InvalidRequestError(f"{len(given)} labels are too many; use up to {MAX_LABELS}")
    return {text("label", key): text("label's value", value) for key, value in given.items()}


def pages(asked: Sequence[PageRange], open_ended: bool = False) -> list[range]:
    """Check and sort ranges of pages. If they may be `open_ended`, a `last` of 0 means the end."""
    end = ranges.LAST_PAGE if open_ended else 0
    given = [ranges.span(run.first, run.last or end) for run in asked]
    if len(given) > MAX_RANGES or not all(run and run.start >= 1 for run in given):
        raise InvalidRequestError(
            f"the pages are not valid; give up to {MAX_RANGES} ranges, first to last, from 1"
        )
    return ranges.merged(given)


def _timestamp(seconds: float) -> Timestamp:
    return Timestamp(seconds=int(seconds), nanos=int(seconds % 1 * 1000) * 1_000_000)


def session(record: SessionRecord, details: pb.SessionDetails | None = None) -> pb.Session:
    """Convert a session to the protocol's message."""
    expires = record.expires_at - record.updated_at < FOREVER - 1
    return pb.Session(
        id=record.id or "",
        state=STATES[record.state],
        options=Options.of(record).message(),
        labels=record.labels,
        model=record.model,
        next_sequence=record.next_sequence,
        page_count=record.page_count,
        pages_done=record.pages_done,
        pages_flagged=record.pages_flagged,
        last_event_id=record.last_event,
        create_time=_timestamp(record.created_at),
        update_time=_timestamp(record.updated_at),
        expire_time=_timestamp(record.expires_at) if expires else None,
        order=PageOrder.of(record).message() if record.layout else None,
        pages_to_reread=len(record.rereads),
        details=details,
        waiting=record.waiting,
        title=record.title,
        split=Split(**record.split) if record.split else None,
    )


def status(error: ApiError) -> grpc.Status:
    """Convert an error to gRPC's rich error model."""
    message = status_pb2.Status(code=error.code.value[0], message=str(error))
    message.details.add().Pack(
        error_details_pb2.ErrorInfo(
            reason=error.reason, domain="pagestream", metadata=error.metadata
        )
    )
    if error.retry_seconds is not None:
        retry = error_details_pb2.RetryInfo(retry_delay=timedelta(seconds=error.retry_seconds))
        message.details.add().Pack(retry)
    status: grpc.Status = rpc_status.to_status(message)
    return status
