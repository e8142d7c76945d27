"""Keeps a spreadsheet from running the text of a CSV file."""

import re

# A spreadsheet runs what begins with one of these, in either width.
_FORMULA = "=+\\-@\uff1d\uff0b\uff0d\uff20"
# Where commas are decimal marks, a spreadsheet also ends a CSV field at a semicolon or a tab.
_FORMULA_START = re.compile(rf'^(?=[\t\r]|\s*[{_FORMULA}])|(?<=[;\t\r\n])(?="*[{_FORMULA}])')


def inert(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could take a CSV field's text for a formula."""
    return _FORMULA_START.sub("'", text)
