"""Escapes a page's text for Markdown, so that no tag, link or `|` of its own takes effect."""

import re

from pagestream_page.scripts import STROKE

# Within a line, maths has a space inside both its dollars or inside neither, so prices are not.
_MATHS = re.compile(
    r"(\$\$(?:\\.|[^$]){1,4000}+\$\$"
    r"|\$(?:(?<![0-9] \$)(?= )(?:\\.|[^$\n]){3,1000}+(?<= )|(?! )(?:\\.|[^$\n]){1,1000}+(?<! ))"
    r"\$(?![0-9]))"
)
_STRUCK = re.compile(rf"([^\s{STROKE}]{STROKE}(?: ?[^\s{STROKE}]{STROKE})*)")
# With these, a viewer of maths would make a link, fetch a file, or redefine later formulas.
_COMMAND = re.compile(
    r"\\(?:href|url|includegraphics|html[A-Z]|require|style|class|cssId|csname|mmlToken"
    r"|[gex]?def(?![a-z])|let(?![a-z])|(?:re)?new(?:command|environment))"
)
# A check box stays as it is, so what could make it a link or define one is escaped in its place.
# The last two would make links of bare addresses.
_INLINE = re.compile(
    r"(?-i:(\[[x ]\])|(?<=\[[x ]\])[(:])|[\\`*_\[\]<|~]|&(?=#?\w{1,32};)|:(?=//)|(?<=www)\.",
    re.IGNORECASE,
)
_LIVE_IN_MATHS = re.compile(
    r"<(?=\S)|\](?=[(\[:])|:(?=//)|www(?=\.)|~(?=~)|&(?=#?\w{1,32};)", re.IGNORECASE
)
# An underscore between letters is no emphasis, so a reason such as `empty_table` keeps its name.
_WITHIN_A_NAME = re.compile(r"(?<=[a-z])\\_(?=[a-z])")
_LINE_START = re.compile(r"^(?:[#>+=-]|:(?=-)|[0-9]{1,9}(?=[.)](?:\s|$)))")


def _plain(text: str) -> str:
    return _INLINE.sub(lambda match: match[1] or f"\\{match[0]}", text)


def _prose(text: str) -> str:
    pieces = map(_plain, (piece.replace(STROKE, "") for piece in _STRUCK.split(text)))
    return "".join(f"~~{piece}~~" if index % 2 else piece for index, piece in enumerate(pieces))


def _maths(text: str) -> str:
    """LaTeX ignores spaces, and a viewer without maths then finds no tag or link in it."""
    text = " ".join(text.split())
    if _COMMAND.search(text):
        return _plain(text).replace("$", "\\$")
    return _LIVE_IN_MATHS.sub(r"\g<0> ", text.replace("`", "'"))


def inline(text: str) -> str:
    """Escape Markdown's inline syntax. Maths between dollars is kept, but made harmless.

    Letters that are struck out go between `~~`.
    """
    pieces = _MATHS.split(text)
    return "".join(_maths(p) if index % 2 else _prose(p) for index, p in enumerate(pieces))


def cell(text: str) -> str:
    """Escape text for a table cell, on one line."""
    return re.sub(r"(?<!\\)\|", r"\\|", inline(" ".join(text.split())))


def comment(text: str) -> str:
    """Escape text for an HTML comment, which it cannot end. A viewer may show it as a paragraph."""
    text = _WITHIN_A_NAME.sub("_", _plain(" ".join(text.split())))
    return text.replace("\\<", "&lt;").replace(">", "&gt;")


def heading(text: str) -> str:
    """Escape text for a heading, on one line. A `#` at its end would be taken for a closing one."""
    text = inline(" ".join(text.split()))
    stem = text.rstrip("#")
    return text if stem == text else f"{stem}\\{text[len(stem) :]}"


def paragraph(text: str) -> str:
    """Escape text for a paragraph, so that no line starts a heading, a list or a quotation."""
    lines = filter(None, (line.strip() for line in inline(text).splitlines()))
    return "\n".join(
        _LINE_START.sub(lambda m: f"{m[0]}\\" if m[0].isdigit() else f"\\{m[0]}", line)
        for line in lines
    )


def rest(text: str) -> str:
    """Escape the second half of a paragraph, whose first may end in the start of `www.`."""
    return re.sub(r"\A[wW]{0,2}(?=\.\w)", r"\g<0>\\", paragraph(text))
