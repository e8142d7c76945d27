"""Defines the classes of characters that layout, search and the exports share."""

import re

# The characters of scripts that put no space between words, for use inside `[]`.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff"
    "\uff00-\uff9f\U00020000-\U0003ffff"
)
# It follows each letter that is struck out, and shows so in plain text too.
STROKE = "\u0336"
# Turns a number into a superscript.
RAISED = str.maketrans(
    "0123456789+-\u2212()",
    "\u2070\xb9\xb2\xb3\u2074\u2075\u2076\u2077\u2078\u2079\u207a\u207b\u207b\u207d\u207e",
)
# Hebrew, Arabic and their neighbours, without the Arabic digits, which run from the left.
BACKWARD = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_UNSPACED_PAIR = re.compile(
    r"[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\ufe10-\ufe4f\uff00-\uff9f]{2}"
)


def runs_backward(text: str) -> bool:
    """Return whether most of a text's letters are of a script that is written from the right."""
    return 2 * len(BACKWARD.findall(text)) > sum(map(str.isalpha, text))


def is_unspaced(before: str, after: str) -> bool:
    """Return whether two texts meet in Chinese, Japanese or Thai, which need no space there."""
    return bool(_UNSPACED_PAIR.match(before[-1] + after[0]))
