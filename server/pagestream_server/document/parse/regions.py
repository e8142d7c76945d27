"""Parses a page that a region model read. The engine heads each region as Unlimited-OCR-2 would.

A table is OTSL or HTML, and a formula is LaTeX, with or without delimiters.
"""

import re

from pagestream.v1.document_pb2 import Block
from pagestream_server.document.blocks import Parsed, with_text
from pagestream_server.document.parse import doctags
from pagestream_server.document.parse.unlimited_ocr import V2Parser, dollars
from pagestream_server.document.traced import Traced

_OTSL = re.compile("<[fe]cel>|<ched>")


class RegionParser(V2Parser):
    """Parses the regions of one page."""

    def _blocks(self, block: Block, content: Traced) -> list[Parsed]:
        if block.label == "table" and _OTSL.search(content.text):
            return doctags.table(block, content)
        if block.label == "code":
            return with_text(block, content)
        content = dollars(content).clean()
        if block.label == "equation" and content.text and not content.text.startswith("$"):
            content = Traced.join([Traced.added("$$"), content, Traced.added("$$")], " ")
        return super()._blocks(block, content)
