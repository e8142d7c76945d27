"""Gives an export its pages, with levels that agree across the document."""

import asyncio
from collections.abc import AsyncIterator

from pagestream.v1.document_pb2 import Page
from pagestream_server.document.export import markdown
from pagestream_server.document.export.source import Document
from pagestream_server.document.stitch.levels import Levels


async def settled_pages(document: Document) -> AsyncIterator[Page]:
    """Yield the document's pages, with each heading and list item at its level in the whole."""
    levels = Levels(document.starts)
    async for page in document.pages():
        if levels.settle(page):
            page.markdown = await asyncio.to_thread(markdown.render, page.blocks)
        yield page
