"""Defines the SDK's errors. Each message is one line that names the cause and the next step."""

import re
from collections.abc import Mapping
from contextlib import suppress

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status


class PagestreamError(Exception):
    """Serves as the base class of the SDK's errors.

    `reason` is the protocol's stable word for the error, and `metadata` holds its details.
    """

    def __init__(
        self, message: str, reason: str = "", metadata: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.metadata = dict(metadata or {})

    @property
    def cause(self) -> str:
        """The message without its next step."""
        return str(self).rsplit("; ", 1)[0]


class InputError(PagestreamError):
    """A file cannot be read. The session goes on: push it again, push another, or skip it."""


class SessionNotFoundError(PagestreamError):
    """The session never existed, was deleted, or has expired."""


class SessionClosedError(PagestreamError):
    """The session was finished or cancelled."""


class ConflictError(PagestreamError):
    """The request contradicts what the session holds."""


class FencedError(PagestreamError):
    """Another client has taken over feeding the session."""


class DocumentChangedError(PagestreamError):
    """A correction or a retry changed what an export had already given. Export again."""


class IncompleteError(PagestreamError):
    """The result would be a part of the document: pages are unread, or a scan is missing."""


class WaitTimeoutError(IncompleteError, TimeoutError):
    """Pages were still being read when the caller's `timeout` ran out."""


class UnauthenticatedError(PagestreamError):
    """The server needs a token, or does not know this one."""


class QuotaExceededError(PagestreamError):
    """The tenant holds all the sessions or bytes that it may. Waiting does not help."""


class UnavailableError(PagestreamError):
    """The server or its store could not be reached, for as long as the client would wait."""


class OverloadedError(PagestreamError):
    """The server had no room for a new session, for as long as the client would wait."""

    retry_after = 0.0


_BY_REASON: dict[str, type[PagestreamError]] = {
    "SESSION_NOT_FOUND": SessionNotFoundError,
    "SESSION_CLOSED": SessionClosedError,
    "FENCED": FencedError,
    "DOCUMENT_CHANGED": DocumentChangedError,
    "SCAN_MISSING": IncompleteError,
    "UNAUTHENTICATED": UnauthenticatedError,
    "QUOTA_EXCEEDED": QuotaExceededError,
    "OVERLOADED": OverloadedError,
    **dict.fromkeys(("TEXT_CHANGED", "PAGE_CORRECTED", "WOULD_LOSE", "CANNOT_UNDO"), ConflictError),
    **dict.fromkeys(
        ("SESSION_EXISTS", "INPUT_CONFLICT", "SEQUENCE_GAP", "FINISH_MISMATCH", "MODEL_MISMATCH"),
        ConflictError,
    ),
}
# With none of our details, these come from a broken connection or from a proxy.
_TRANSPORT = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
}


# gRPC tells these apart in words only. Each has the cause and the next step.
_CONNECTION_FAULTS = {
    r"certificate (?:has expired|is not yet valid)": (
        "its TLS certificate has expired, or is not valid yet",
        "have it renewed, or check this machine's clock",
    ),
    r"CERTIFICATE_VERIFY_FAILED": (
        "its TLS certificate is not trusted",
        "give the CA certificate that signed it, as --tls-ca or Tls(ca=...)",
    ),
    r"hostname verification|not in peer certificate|does not match SSL server name": (
        "its TLS certificate is for another host name",
        "connect by a name that the certificate has",
    ),
    r"WRONG_VERSION_NUMBER": ("it does not take TLS", "connect without, or check the port"),
    r"DNS resolution failed|errors? resolving": ("there is no host of that name", "check it"),
}


def unreachable(address: str, cause: str) -> UnavailableError:
    """Build the error for a server that cannot be reached at `address`."""
    return UnavailableError(
        f"cannot reach a Pagestream server at {address} ({cause}); start `pagestream-server`, "
        "or check the address and whether it takes TLS or a client certificate",
        "UNREACHABLE",
    )


def cancelled(session_id: str, pages_done: int, page_count: int) -> SessionClosedError:
    """Build the error for a session that was cancelled, saying how many pages were read."""
    return SessionClosedError(
        f"session {session_id} was cancelled after {pages_done} of {page_count} pages; "
        "export those, or read the document in a new session",
        "SESSION_CLOSED",
    )


def translate(error: grpc.aio.AioRpcError, address: str) -> PagestreamError:
    """Convert a gRPC error to the SDK's error for its reason, or for its connection fault."""
    info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    # A proxy that rewrites a status leaves details that contradict it.
    with suppress(ValueError):
        for detail in status.details if (status := rpc_status.from_call(error)) else ():
            if not detail.Unpack(info):
                detail.Unpack(retry)
    message = " ".join((error.details() or "").split())
    if info.domain != "pagestream":
        for pattern, (cause, step) in _CONNECTION_FAULTS.items():
            if re.search(pattern, message, re.IGNORECASE):
                return UnavailableError(
                    f"cannot connect to {address}: {cause}; {step}", "UNREACHABLE"
                )
        if error.code() in _TRANSPORT:
            return unreachable(address, message.rpartition(": ")[2][:120].lower())
        return PagestreamError(
            f"{address} answered {error.code().name} ({message}); "
            "check that it is a Pagestream server, and no older than this client",
            error.code().name,
        )
    if info.reason == "INPUT_REJECTED":
        return InputError(message, info.metadata["cause"])
    is_unavailable = error.code() == grpc.StatusCode.UNAVAILABLE
    kind = _BY_REASON.get(info.reason, UnavailableError if is_unavailable else PagestreamError)
    translated = kind(message, info.reason, info.metadata)
    if isinstance(translated, OverloadedError):
        translated.retry_after = retry.retry_delay.ToMilliseconds() / 1000
    return translated
