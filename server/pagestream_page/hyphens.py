"""Decides whether the hyphen at a line's end belongs to its word."""

import re
from collections.abc import Container

_WORD = re.compile(r"[\w-]++")
_OUTER_PUNCTUATION = re.compile(r"^\W+|\W+$")
# These begin compounds, unless what follows is an ending, or makes a word of its own with them.
_COMPOUND = re.compile("self|well|half|all|cross|ill|quasi|long|short|high|low|two|three")
_ENDING = re.compile(
    r"(?:e[dnr]|est|ing|ish|age|itud\w+|evity|ly|ness|less|fold|some|way|land|light|cut|fall|road"
    r"|coming|word)(?:e?s|e[dr]|ing|ly|ness)?"
)


def vocabulary(text: str) -> set[str]:
    """Return the words of a text in lower case, with their hyphens."""
    return set(_WORD.findall(text.lower()))


def is_own(left: str, right: str, known: Container[str]) -> bool:
    """Return whether a word that is broken between these halves is spelt with the hyphen.

    The spelling of the `known` words decides, and failing that, the halves themselves.
    """
    left, right = left.lower(), right.lower()
    if left + right in known:
        return False
    if f"{left}-{right}" in known or "-" in left + right:
        return True
    return bool(_COMPOUND.fullmatch(left) and not _ENDING.fullmatch(right))


def is_added(head: str, tail: str, known: Container[str]) -> bool:
    """Return whether a line's last word ends in a hyphen that only breaks it from the next's."""
    if head.endswith("\N{SOFT HYPHEN}"):
        return True
    if not (head.endswith("-") and head[-2:-1].isalpha() and tail[0].islower()):
        return False
    return not is_own(_OUTER_PUNCTUATION.sub("", head), _OUTER_PUNCTUATION.sub("", tail), known)
