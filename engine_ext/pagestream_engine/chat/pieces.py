"""Defines what is known of a model server's model, and of one event of its answer."""

from typing import Any, NamedTuple

from msgspec import Struct

# A request's body, in the form of OpenAI's API.
Body = dict[str, Any]

# Few tokens have more characters. A longer piece counts as several, so a cap also bounds memory.
_LONGEST_TOKEN = 32


class Model(Struct, frozen=True):
    """Holds what a server says of a model. vLLM gives its `root`, and llama.cpp its `meta`."""

    id: str
    owned_by: str | None = None
    root: Any = None
    meta: Any = None
    created: Any = None


class Piece(NamedTuple):
    """Holds what one event of a stream adds. The last has a `finish`, such as `stop` or `length`.

    The finish is `unknown` if the server says that it is done, and not why.
    """

    text: str = ""
    logprob: float | None = None
    finish: str | None = None
    thought: str = ""


class Failure(NamedTuple):
    """Holds an error that a server sends within a stream, and the status that it stands for."""

    status: int
    error: Any


def tokens_in(text: str) -> int:
    """Return the fewest tokens that the text of one piece counts as."""
    return -(-len(text) // _LONGEST_TOKEN)


class Text:
    """Collects the text of an answer, until it has more than `cap` tokens."""

    def __init__(self, cap: int) -> None:
        self.text = ""
        self._room = cap

    @property
    def is_full(self) -> bool:
        """Whether the answer has gone past the cap."""
        return self._room < 0

    def add(self, piece: Piece) -> bool:
        """Take the next piece, and return whether more is wanted."""
        self.text += piece.text
        self._room -= tokens_in(piece.text)
        return not self.is_full
