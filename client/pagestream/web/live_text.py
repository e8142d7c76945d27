"""Makes a model's provisional text readable, for the terminal and the browser."""

import re

# The head of a block, in either Unlimited-OCR model's markup. The text may end inside one.
_HEAD = r"<BLOCK>[^\n]{0,80}?(?:<FORK>|$)|<\|(ref|det)\|>[^\n]{0,200}?(?:<\|/\1\|>|$)"
_LINE = re.compile(rf"{_HEAD}|</tr>|<nl>|(?:<loc_\d+>)+|^```\w*$|^#+ ", re.MULTILINE)
_TAG = re.compile(
    r"""</?[\w|+#-]{1,40}(?: \w+="?\w*"?)*/?>|<[^\s>]{0,40}(?: \w+span[^>]{0,40})?$"""
)
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&amp;": "&"}


def readable(text: str) -> str:
    """Return a page's text so far without its markup, with a line for each block or row."""
    plain = _TAG.sub(" ", _LINE.sub("\n", text))
    plain = re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], plain)
    return "\n".join(filter(None, (" ".join(line.split()) for line in plain.splitlines())))
