"""Defines what comes of preparing and reading a page."""

from dataclasses import dataclass, field
from pathlib import Path

from pagestream.v1.document_pb2 import BESIDE_BARCODES_UNSPECIFIED, BesideBarcodes, Box, Page
from pagestream_page.geometry import Recognition, Rect
from pagestream_page.placement import Placement


@dataclass(frozen=True, kw_only=True)
class GlyphStatistics:
    """Holds what the shapes of a page's print show, which a reading of it must agree with."""

    # About how many letters stand in words.
    letters: int = 0
    # The degrees clockwise that would bring it upright. In doubt, 0.
    rotation: int = 0
    is_sure: bool = False
    # The degrees clockwise that would level its lines.
    skew: float = 0
    # Points around all its marks, from 0 to 1. Only a page with a skew has them.
    outline: tuple[tuple[float, float], ...] = ()
    # Its lines run down the page.
    sideways: bool = False
    # Far more letters hang below their neighbours than rise above them.
    hangs: bool = False
    mirrored: bool = False
    # All that there is to see is the other side of the sheet.
    is_show_through: bool = False

    @property
    def is_misplaced(self) -> bool:
        """Whether the print is mirrored or turned, so that no engine can read it as it lies."""
        return self.mirrored or bool(self.rotation)


@dataclass(frozen=True)
class Picture:
    """Holds a page as a person should see it, upright: a JPEG or PNG file's bytes."""

    data: bytes
    width: int
    height: int
    # Pixels to an inch of the paper.
    dpi: float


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
    glyphs: GlyphStatistics = field(default_factory=GlyphStatistics)
    # The page's blocks and lines, if they were taken from the text layer.
    content: Page | None = None
    # The language of the print in such a page's images, if it is not installed.
    missing_language: str = ""
    # Those of its images whose print could not be read, from 0 to 1.
    unread: tuple[Rect, ...] = ()
    # Where the parts of a strip begin and end, from 0 to 1. Each has an image of its own.
    edges: tuple[float, ...] = ()
    digest: str = ""
    barcodes: tuple[str, ...] = ()
    beside_barcodes: BesideBarcodes.ValueType = BESIDE_BARCODES_UNSPECIFIED


@dataclass(frozen=True)
class Reading:
    """Holds all that was read of a page. One that needed no recogniser is only `rendered`."""

    rendered: Rendered
    recognition: Recognition | None = None
    # The blocks and lines that were made of the recognition.
    content: Page | None = None


def part_path(page: Path, index: int) -> Path:
    """Return where a part of a strip is written, if its whole image would be at `page`."""
    return page.with_name(f"{page.name}.{index}")


def rect_of(box: Box) -> Rect:
    """Return where a block or a word of a result lies, as a rectangle from 0 to 1."""
    return Rect(box.left, box.top, box.right, box.bottom)
