"""Tells what kind of font a span of a text layer is set in."""

import re
from typing import Any

import pymupdf

# Many fonts do not set their flag. TeX's bold ones are CMBX and SFBX, and URW's are Medi.
_BOLD = re.compile(r"bold|black|heavy|demi|-medi(?!um)|^(?:cm|sf|ec)(?:ss)?bx", re.IGNORECASE)
# These are OpenType's and MathType's fonts for mathematics, and the families of TeX.
_MATHEMATICAL = re.compile(
    r"math|mt-?extra|^(?:cm|r?[pt]x|ntx|newtx|mt2?)b?(?:mi|sy|ex)|^ms[ab]m|^eu[fsre]|^rsfs",
    re.IGNORECASE,
)
_EXTENSION = re.compile(r"ex(?:tension|[as]?\d*$)", re.IGNORECASE)


def is_bold(span: dict[str, Any]) -> bool:
    """Return whether one of PyMuPDF's spans is bold."""
    return bool(span["flags"] & pymupdf.TEXT_FONT_BOLD or _BOLD.search(span["font"]))


def is_italic(span: dict[str, Any]) -> bool:
    """Return whether one of PyMuPDF's spans is italic."""
    return bool(span["flags"] & pymupdf.TEXT_FONT_ITALIC or "ital" in span["font"].lower())


def is_mathematical(span: dict[str, Any]) -> bool:
    """Return whether one of PyMuPDF's spans is in a font that is made for mathematics."""
    return bool(_MATHEMATICAL.search(span["font"]))


def is_for_large_signs(font: str) -> bool:
    """Return whether a font is one of TeX's for large brackets and operators, by its name."""
    name = font.rpartition("+")[2]
    return bool(_EXTENSION.search(name) and _MATHEMATICAL.search(name))
