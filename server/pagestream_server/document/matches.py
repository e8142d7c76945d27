"""Finds where the words of a search stand in a page's text, and where they are printed."""

from collections.abc import Iterator, Sequence

from pagestream.v1.document_pb2 import Page
from pagestream.v1.service_pb2 import Match, TextPlace
from pagestream_page import terms
from pagestream_server.document.text_changes import Span
from pagestream_server.document.word_boxes import cell_spans, span_of


def matches(page: Page, wanted: Sequence[str]) -> Iterator[Match]:
    """Yield the words of a page that begin with one of these phrases, in reading order."""
    for index, block in enumerate(page.blocks):
        printed = [word for line in page.lines if line.block == index for word in line.words]
        for cell, place in enumerate(cell_spans(block) or [Span(0, len(block.text))]):
            text = block.text[place.start : place.end]
            for start, end in terms.spans(text, wanted):
                in_block = Span(place.start + start, place.start + end)
                yield Match(
                    page=page.number,
                    place=TextPlace(block=index, cell=cell),
                    offset=start,
                    text=text[start:end],
                    boxes=[word.box for word in printed if span_of(word).meets(in_block)],
                )
