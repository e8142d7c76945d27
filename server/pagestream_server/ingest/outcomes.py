"""Defines what is asked of the render processes, and what they answer."""

from dataclasses import dataclass, field
from pathlib import Path

from pagestream.v1.document_pb2 import Page
from pagestream_server.document.lettering import Lettering
from pagestream_server.document.placement import Placement

NO_MEMORY = "it does not fit in the server's memory"


@dataclass(frozen=True)
class Limits:
    """Limits the pixels in a page's image, and the seconds that a render job may take."""

    page_pixels: int
    render_seconds: float


@dataclass(frozen=True)
class InputFile:
    """Names a file on the local disk, with the password that opens it if it needs one."""

    path: Path
    password: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """Says how a page is to be prepared for reading."""

    # Degrees clockwise. None turns the page upright, if it is not.
    rotation: int | None = None
    # Without this, no scan is turned upright or straightened.
    turn_scans: bool = True
    # Take a page that was born digital from its text layer.
    text_layer: bool = False
    # Someone has asked for this page, and so sees something on it.
    even_if_blank: bool = False
    # In grey, and not shrunk to what a model takes in.
    for_recognizer: bool = False
    # Give a digest of the pixels.
    digest: bool = False


@dataclass(frozen=True, kw_only=True)
class Rendered:
    """Describes a rendered page. One that is blank, black or from its text layer has no image."""

    # In pixels, upright.
    width: int
    height: int
    placement: Placement = field(default_factory=Placement)
    blank: bool = False
    black: bool = False
    born_digital: bool = False
    lettering: Lettering = field(default_factory=Lettering)
    # The page's blocks and lines, if they were taken from the text layer.
    content: Page | None = None
    # Where the parts of a strip begin and end, from 0 to 1. Each has an image of its own.
    edges: tuple[float, ...] = ()
    digest: str = ""


def part_path(page: Path, index: int) -> Path:
    """Return where a part of a strip is written, if its whole image would be at `page`."""
    return page.with_name(f"{page.name}.{index}")


class UnreadableError(Exception):
    """Says that a file or a page cannot be read. `reason` is that of the protocol's Rejected."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause = reason, cause
