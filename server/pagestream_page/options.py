"""Defines how a page is to be prepared and read."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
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
