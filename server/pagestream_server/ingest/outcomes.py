"""Defines what is asked of the render processes, and what they answer."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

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
    dpi: int = 0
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
    barcodes: tuple[str, ...] = ()


class Sheet(NamedTuple):
    """Pairs a page's result with the file that it came from, if that is still there."""

    page: Page
    file: InputFile | None


@dataclass(frozen=True)
class Binding:
    """Says what searchable PDF to write. Its pages are in a file, since they may be many."""

    target: Path
    for_archive: bool
    password: str = field(default="", repr=False)
    # By sequence number.
    files: Mapping[int, InputFile] = field(default_factory=dict)

    def add(self, page: Page) -> None:
        """Add the next page."""
        with self.target.with_suffix(".pages").open("ab") as file:
            pickle.dump(page.SerializeToString(), file)

    def sheets(self) -> Iterator[Sheet]:
        """Yield the pages that were added."""
        with self.target.with_suffix(".pages").open("a+b") as file:
            file.seek(0)
            while file.peek(1):
                page = Page.FromString(pickle.load(file))
                yield Sheet(page, self.files.get(page.input.sequence))


def part_path(page: Path, index: int) -> Path:
    """Return where a part of a strip is written, if its whole image would be at `page`."""
    return page.with_name(f"{page.name}.{index}")


class UnreadableError(Exception):
    """Says that a file or a page cannot be read. `reason` is that of the protocol's Rejected."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause = reason, cause
