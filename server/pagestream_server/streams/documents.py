"""Divides a session's results into documents, as they are read."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pagestream.v1.document_pb2 import Document, Page, PageInput, Split
from pagestream_server.document.split.splitter import Source, Splitter
from pagestream_server.store.records import InputRecord
from pagestream_server.streams.snapshot import Snapshot


class _Sources:
    """Finds where each page came from, for pages that are given in document order."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._latest: InputRecord | None = None
        # The latest page that was not inserted is not the last of its file.
        self._is_within_file = False

    async def of(self, page: Page) -> Source:
        if not self._latest or self._latest.sequence != page.input.sequence:
            self._latest = await self._snapshot.input(page.input.sequence)
        own = first = self._latest
        if own and own.replaces is not None:
            first = await self._snapshot.first_input_of(page.number)
        if not (own and first):
            # The session is being deleted, which the snapshot is about to report.
            return Source("", page.input)
        is_inserted = first.insert_after is not None
        if not is_inserted:
            self._is_within_file = page.number + 1 in first.pages
        fed_as = PageInput(
            sequence=first.sequence,
            name=first.name,
            index=first.index_of(page.number),
            labels=first.labels,
        )
        return Source(own.sha256, fed_as, is_inserted, is_inserted and self._is_within_file)


async def documents(snapshot: Snapshot, split: Split) -> AsyncGenerator[Document, None]:
    """Yield the documents that `split` divides the pages into, each once it has ended."""
    splitter, sources = Splitter(split), _Sources(snapshot)
    async with aclosing(snapshot.pages_with_excluded()) as pages:
        async for page in pages:
            for document in await asyncio.to_thread(splitter.add, page, await sources.of(page)):
                yield document
    for document in await asyncio.to_thread(splitter.close):
        yield document
