"""Defines how a page is to be prepared and read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pagestream_page.inputs import Limits
from pagestream_page.models import Models

# How much of a page is read.
Extent = Literal["sample", "words", "blocks"]


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    """Says how a page is to be prepared for reading."""

    limits: Limits = field(default_factory=Limits)
    # Degrees clockwise. None turns the page upright, if it is not.
    rotation: int | None = None
    # Without this, no scan is turned upright or straightened.
    turn_scans: bool = True
    # The model that decides which way up a page is, where its letters leave a doubt.
    classifier: Path | None = None
    # Take a page that was born digital from its text layer.
    text_layer: bool = False
    # Someone has asked for this page again, and so sees something on it that was not read.
    is_retry: bool = False
    # The file is an image that `render_page` wrote, so it is upright and is known not to be blank.
    is_prepared: bool = False
    # Give a digest of the pixels.
    digest: bool = False


@dataclass(frozen=True, kw_only=True)
class ReadOptions(RenderOptions):
    """Says how a page is to be read by the recognisers."""

    models: Models
    # By Tesseract's codes. With none, the page's languages are found among those installed.
    languages: tuple[str, ...] = ()
    # Give each block its confidence and its doubtful words.
    confidence: bool = False
    # A sample is the words of a few lines, which is enough to tell the page from others.
    extent: Extent = "blocks"
