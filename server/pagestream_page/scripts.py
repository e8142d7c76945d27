"""Defines the classes of characters that layout, search and the exports share."""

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
