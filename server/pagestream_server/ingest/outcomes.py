from dataclasses import dataclass

MAX_PAGE_PIXELS = 150_000_000


@dataclass(frozen=True)
class Rendered:
    width: int
    height: int
    # A blank page leaves no file.
    blank: bool


class UnreadableError(Exception):
    """A file or a page cannot be read. `reason` is that of the protocol's Rejected."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause = reason, cause
