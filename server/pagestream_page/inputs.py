"""Defines a file that is to be read, its limits, and the error of one that cannot be."""

from dataclasses import dataclass, field
from pathlib import Path

NO_MEMORY = "it does not fit in the server's memory"


@dataclass(frozen=True)
class Limits:
    """Limits the pixels in a page's image, and the seconds that a render job may take."""

    page_pixels: int = 150_000_000
    render_seconds: float = 120


@dataclass(frozen=True)
class InputFile:
    """Names a file on the local disk, with the password that opens it if it needs one."""

    path: Path
    password: str = field(default="", repr=False)


class UnreadableError(Exception):
    """Says that a file or a page cannot be read. `reason` is that of the protocol's Rejected."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause = reason, cause
