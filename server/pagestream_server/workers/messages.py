"""Defines what the server and a worker say to each other."""

import pickle
from typing import Any, NamedTuple

from pagestream_page.inputs import UnreadableError
from pagestream_page.models import ModelError


class Callback(NamedTuple):
    """Stands among a job's arguments for a function of the server's, which takes one value."""

    # Whether the job waits for the function's result.
    answers: bool


class Job(NamedTuple):
    """Asks for a call of a function by `module:name`, so that the server need not import it."""

    function: str
    arguments: list[Any]
    seconds: float
    # A shorter limit, which holds until the job first calls back.
    first_seconds: float | None = None


class Call(NamedTuple):
    """Passes a value to the callback that is the job's argument at this `place`."""

    place: int
    value: Any


class Result(NamedTuple):
    """Ends a job that went well."""

    value: Any


class Failure(NamedTuple):
    """Ends a job that raised. Only an expected error is sent, since others can quote a page."""

    error: Exception | None
    kind: str
    traceback: str

    @classmethod
    def of(cls, error: Exception, traceback: str) -> "Failure":
        """Describe an error."""
        is_expected = isinstance(error, (UnreadableError, ModelError, OSError, MemoryError))
        return cls(error if is_expected else None, type(error).__name__, traceback)


def framed(message: object) -> bytes:
    """Encode a message, behind four bytes that give its length."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(4) + data
