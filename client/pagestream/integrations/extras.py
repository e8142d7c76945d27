"""Says which extra to install when an integration's library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import within the block into one whose message names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{error.name} is not installed; install Pagestream with its `{extra}` extra"
        raise ModuleNotFoundError(message, name=error.name) from None
