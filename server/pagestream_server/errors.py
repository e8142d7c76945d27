"""Defines the errors that reach a client, each with its status code and stable reason."""

import errno
import sqlite3
from typing import ClassVar

from grpc import StatusCode

_POSTGRES_DISK_FULL = "53100"


class ApiError(Exception):
    """Fails a call with a status code. The message names the cause and next step, in one line."""

    code: ClassVar[StatusCode]
    reason: ClassVar[str]
    retry_seconds: ClassVar[float | None] = None

    def __init__(self, message: str, **metadata: object) -> None:
        super().__init__(message)
        self.metadata = {key: str(value) for key, value in metadata.items()}


class InvalidRequestError(ApiError):
    """Says that a request is malformed, or asks for something that is not allowed."""

    code, reason = StatusCode.INVALID_ARGUMENT, "INVALID_REQUEST"


class InputRejectedError(ApiError):
    """Says that a feed ended while a rejected input had been neither sent again nor skipped."""

    code, reason = StatusCode.INVALID_ARGUMENT, "INPUT_REJECTED"


class SessionNotFoundError(ApiError):
    """Says that the tenant has no such session, or that it was deleted or has expired."""

    code, reason = StatusCode.NOT_FOUND, "SESSION_NOT_FOUND"


class SessionExistsError(ApiError):
    """Says that a session with this id exists, with other options or labels."""

    code, reason = StatusCode.ALREADY_EXISTS, "SESSION_EXISTS"


class InputConflictError(ApiError):
    """Says that a sequence number or a key was already used for a different input."""

    code, reason = StatusCode.ALREADY_EXISTS, "INPUT_CONFLICT"


class SequenceGapError(ApiError):
    """Says that a request names an input beyond the next one. The metadata has `expected`."""

    code, reason = StatusCode.OUT_OF_RANGE, "SEQUENCE_GAP"


class OffsetGapError(ApiError):
    """Says that a chunk does not start where the upload left off. The metadata has `expected`."""

    code, reason = StatusCode.OUT_OF_RANGE, "OFFSET_GAP"


class SessionClosedError(ApiError):
    """Says that the session was finished or cancelled, and so cannot take this request."""

    code, reason = StatusCode.FAILED_PRECONDITION, "SESSION_CLOSED"


class FinishMismatchError(ApiError):
    """Says that a finish counts other inputs or pages than the session holds."""

    code, reason = StatusCode.FAILED_PRECONDITION, "FINISH_MISMATCH"


class ModelMismatchError(ApiError):
    """Says that the session is read by another model than this server runs."""

    code, reason = StatusCode.FAILED_PRECONDITION, "MODEL_MISMATCH"


class EngineStartingError(ApiError):
    """Says that an engine is loading for its first use, so the client should ask again."""

    code, reason = StatusCode.UNAVAILABLE, "ENGINE_STARTING"


class EngineFailedError(ApiError):
    """Says that an engine which starts on its first use could not start."""

    code, reason = StatusCode.FAILED_PRECONDITION, "ENGINE_FAILED"


class InputsDroppedError(ApiError):
    """Says that the request needs files that the session asked to have deleted."""

    code, reason = StatusCode.FAILED_PRECONDITION, "INPUTS_DROPPED"


class ScanMissingError(ApiError):
    """Says that an export lacks the scans of some pages."""

    code, reason = StatusCode.DATA_LOSS, "SCAN_MISSING"


class NoSecretError(ApiError):
    """Says that the server lacks the key to encrypt or decrypt a PDF's password."""

    code, reason = StatusCode.FAILED_PRECONDITION, "NO_SECRET"


class WouldLoseError(ApiError):
    """Says that an export cannot keep a signature, a lock, an attachment or a note."""

    code, reason = StatusCode.FAILED_PRECONDITION, "WOULD_LOSE"


class DocumentChangedError(ApiError):
    """Says that the session was corrected while it was being exported."""

    code, reason = StatusCode.ABORTED, "DOCUMENT_CHANGED"


class TextChangedError(ApiError):
    """Says that a correction does not fit the page's newest text."""

    code, reason = StatusCode.ABORTED, "TEXT_CHANGED"


class CannotUndoError(ApiError):
    """Says that a change is unknown, or has become final."""

    code, reason = StatusCode.FAILED_PRECONDITION, "CANNOT_UNDO"


class PageCorrectedError(ApiError):
    """Says that reading a page again would lose a person's corrections."""

    code, reason = StatusCode.FAILED_PRECONDITION, "PAGE_CORRECTED"


class TextModelError(ApiError):
    """Says that a schema needs a text model, and that the server has none or cannot use it."""

    code, reason = StatusCode.FAILED_PRECONDITION, "TEXT_MODEL_FAILED"


class UnauthenticatedError(ApiError):
    """Says that a token is missing, unknown or withdrawn, or that the server admits nobody."""

    code, reason = StatusCode.UNAUTHENTICATED, "UNAUTHENTICATED"


class QuotaExceededError(ApiError):
    """Says that the tenant would pass its quota of unfinished sessions or of stored bytes."""

    code, reason = StatusCode.RESOURCE_EXHAUSTED, "QUOTA_EXCEEDED"


class FencedError(ApiError):
    """Says that another client has attached to the session, and is now its feeder."""

    code, reason = StatusCode.ABORTED, "FENCED"


class OverloadedError(ApiError):
    """Says that the server is reading as many sessions as it may, so a new one must wait."""

    code, reason = StatusCode.RESOURCE_EXHAUSTED, "OVERLOADED"
    retry_seconds = 2.0


class DrainingError(ApiError):
    """Says that the server is stopping, so the client should reconnect."""

    code, reason = StatusCode.UNAVAILABLE, "DRAINING"


class InternalError(ApiError):
    """Says that the server failed unexpectedly. The details are only in its log."""

    code, reason = StatusCode.INTERNAL, "INTERNAL"


class StoreError(ApiError):
    """Says that the database, the blob store or the scratch folder cannot be used now."""

    code, reason = StatusCode.UNAVAILABLE, "STORE_UNAVAILABLE"


class StorageFullError(StoreError):
    """Says that the database, the blob store or the scratch folder is out of space."""

    code, reason = StatusCode.RESOURCE_EXHAUSTED, "STORAGE_FULL"


def _is_full(error: BaseException) -> bool:
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL
    )


def store_error(what: str, error: BaseException) -> StoreError:
    """Describe a failure of the database, the blob store or the scratch folder."""
    if _is_full(error):
        return StorageFullError(
            f"the server's {what} is full; free some space there, then send the request again"
        )
    cause = str(error).strip().partition("\n")[0][:200]
    return StoreError(f"the server cannot use its {what} ({cause}); try again when it is back")


class StartupError(Exception):
    """Says that the server cannot start. The message is for the operator."""
