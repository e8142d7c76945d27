"""Builds XML in which whatever a page prints stays text."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

# XML has no way to write these, even as references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def allowed(text: str) -> str:
    """Replace the characters that XML forbids."""
    return _FORBIDDEN.sub("\N{REPLACEMENT CHARACTER}", text)


def child(parent: Element, tag: str, attributes: dict[str, object]) -> Element:
    """Add an element. An attribute whose value is None is left out."""
    given = {name: str(value) for name, value in attributes.items() if value is not None}
    return SubElement(parent, tag, given)


def serialized(element: Element, level: int, *, as_html: bool = False) -> bytes:
    """Return an element as indented lines. To an HTML parser, `<div/>` would not be closed."""
    indent(element, " ", level)
    text = tostring(element, "unicode", short_empty_elements=not as_html)
    return f"{' ' * level}{allowed(text)}\n".encode()
