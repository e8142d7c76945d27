"""Finds a document's title and date on its first page."""

import textwrap

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import Page
from pagestream_server.document.fields.dates import Dates
from pagestream_server.document.fields.sheet import Sheet

_LONGEST_TITLE = 80


def date_of(page: Page) -> str:
    """Return the page's own date, or "" if it has none, or one that could be two days."""
    day = Dates(Sheet([page])).unambiguous_issue()
    return day.isoformat() if day else ""


def title_of(page: Page) -> str:
    """Return the page's first heading, or else its first line of words."""
    blocks = [block for block in page.blocks if sum(map(str.isalpha, block.text)) > 1]
    blocks.sort(key=lambda b: (b.label != "title", b.label in MARGINS | FIGURES or bool(b.rows)))
    line = blocks[0].text.strip().partition("\n")[0] if blocks else ""
    return next(iter(textwrap.wrap(" ".join(line.split()), _LONGEST_TITLE)), "")
