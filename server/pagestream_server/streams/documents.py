"""Divides a session's results into documents, as they are read."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pagestream.v1.document_pb2 import Document, Split
from pagestream_server.document.split.splitter import Splitter
from pagestream_server.streams.snapshot import Snapshot


async def documents(snapshot: Snapshot, split: Split) -> AsyncGenerator[Document, None]:
    """Yield the documents that `split` divides the pages into, each once it has ended."""
    splitter = Splitter(split)
    async with aclosing(snapshot.pages()) as pages:
        async for page in pages:
            for document in await asyncio.to_thread(splitter.add, page):
                yield document
    for document in splitter.close():
        yield document
