"""Tells a model server's refusals from its faults, and words both for the operator."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

import msgspec

from pagestream_engine.protocol import EngineError, TryLaterError

# Whatever a server asks for, it is tried again after so many seconds.
_LONGEST_WAIT = 600
# A bare "context" will not do, since Go says "context canceled" of any dropped request.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|is too long|maximum.{0,30}length|max_model_len", re.IGNORECASE
)
# llama.cpp tells this to every busy slot when the cache that they share is full.
_CACHE_FULL = "Context size has been exceeded"
_DATA = re.compile(r"[A-Za-z0-9+/=]{80,}")
LONGER_CONTEXT = (
    "give that server a longer context (num_ctx or OLLAMA_CONTEXT_LENGTH for Ollama, "
    "--ctx-size for llama.cpp, --max-model-len for vLLM)"
)


class RefusedError(EngineError):
    """Says that the server will not answer this request, however often it is sent."""


class TooLongError(RefusedError):
    """Says that the request, or the answer to it, does not fit the model's context."""


class BadRequestError(RefusedError):
    """Says that the server finds fault with the request, in the words that it `said`."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class Fault(Enum):
    """Names a way in which a request can fail after it has reached the server."""

    # The stream ended in good order, but with no finish reason.
    UNFINISHED = auto()
    CACHE_FULL = auto()
    STALLED = auto()
    # The server or a proxy answered with an error of its own, or the connection was lost.
    BROKEN = auto()
    BUSY = auto()


class FaultError(TryLaterError):
    """Says that the server failed on a request, which may or may not be the request's doing."""

    def __init__(self, fault: Fault, message: str, seconds: float = 0) -> None:
        super().__init__(message, seconds)
        self.fault = fault


def _seconds_until(retry_after: str) -> float:
    """Read a Retry-After header, which is a number of seconds or a date."""
    seconds = 0.0
    with suppress(ValueError):
        seconds = (
            int(retry_after)
            if retry_after.isdecimal()
            else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    return min(max(seconds, 0), _LONGEST_WAIT)


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Holds how a model server is reached, and what the operator knows it and its flags by.

    No message that it words has the key or the address, since they reach Pagestream's clients.
    """

    url: str
    key: str = field(repr=False)
    # So many seconds with no token are a stall.
    timeout: float
    name: str
    key_variable: str
    url_flag: str
    model_flag: str
    # It sets the most tokens that an answer may have.
    cap_flag: str

    def quote(self, error: Any) -> str:
        """Return the gist of an error that the server sent, which may hold the key or an image."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            error = msgspec.json.decode(error) if isinstance(error, bytes) else error
        for name in "error", "message", "detail":
            error = error.get(name, error) if isinstance(error, dict) else error
        text = error.decode(errors="replace") if isinstance(error, bytes) else str(error)
        text = text.replace(self.key, "...") if self.key else text
        return " ".join(_DATA.sub("...", text).split())[:200]

    def error(self, status: int, body: Any, retry_after: str = "") -> EngineError:
        """Return the error that an answer with this status and body stands for."""
        said = self.quote(body)
        if status in (401, 403):
            return RefusedError(
                f"{self.name} refused the key ({status}); check {self.key_variable}"
            )
        if status == 500 and _CACHE_FULL in said:
            return FaultError(Fault.CACHE_FULL, f"{self.name}'s cache is full; {LONGER_CONTEXT}")
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            return TooLongError(
                f"the request does not fit {self.name}'s context ({said}); "
                f"{LONGER_CONTEXT}, or lower {self.cap_flag}"
            )
        if status in (408, 429) or status >= 500:
            fault = Fault.BUSY if status in (429, 503) else Fault.BROKEN
            message = f"{self.name} answers {status} ({said})"
            return FaultError(fault, message, _seconds_until(retry_after))
        message = f"{self.name} refused the request with {status} ({said})"
        if status in (400, 422):
            return BadRequestError(message, said)
        if status == 404 or status < 400:
            message += f"; check {self.url_flag} and {self.model_flag}"
        return RefusedError(message)
