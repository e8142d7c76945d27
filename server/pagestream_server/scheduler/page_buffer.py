"""A runner's pages, rendered when asked for and kept only until the model has read them."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pagestream.v1 import document_pb2 as pb
from pagestream_engine.footprint import Size
from pagestream_engine.protocol import EngineInfo, PageText
from pagestream_page.inputs import UnreadableError
from pagestream_page.options import RenderOptions
from pagestream_page.results import GlyphStatistics, Rendered, part_path
from pagestream_server.document.page import (
    fill,
    fill_from_parts,
    fill_from_recognition,
    fill_from_text_layer,
)
from pagestream_server.document.status import fail
from pagestream_server.scheduler import cache
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.checks import Checks, Subject
from pagestream_server.scheduler.lease import Lease, LeaseLostError
from pagestream_server.scheduler.second_reader import SecondReader
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.store.records import InputRecord
from pagestream_server.workers.pool import Ingest


def _describe(result: pb.Page, page: Rendered) -> None:
    result.width, result.height = page.width, page.height
    result.dpi = page.dpi
    result.rotation, result.skew = page.placement.rotation, page.placement.skew
    result.to_original.extend(page.placement.to_original(page.width, page.height))
    result.born_digital = page.born_digital
    result.barcodes.extend(page.barcodes)
    result.beside_barcodes = page.beside_barcodes
    if page.content is not None:
        fill_from_text_layer(result, page.content)
    elif page.blank:
        result.status = pb.PAGE_STATUS_BLANK
    elif page.black:
        fail(result, "black", "the page is black; check the scanner's lamp and cover")


class PageBuffer:
    """Renders a session's pages for one engine, and turns what it reads into their results."""

    def __init__(
        self,
        ingest: Ingest,
        files: InputFiles,
        second: SecondReader,
        use_cache: bool,
        backend: Backend,
        lease: Lease,
    ) -> None:
        self._ingest, self.files, self._backend, self._lease = ingest, files, backend, lease
        self.checks = Checks(second, ingest, backend, lease)
        self._is_cached = use_cache and not lease.options.carries(backend.info)
        self._pixels: dict[int, str] = {}
        self._key, self._options = lease.key, lease.options
        # Results as far as they are known before the model. One with a status needs no model.
        self._results: dict[int, pb.Page] = {}
        self._sources: dict[int, InputRecord] = {}
        self._glyphs: dict[int, GlyphStatistics] = {}
        # Of the strips, which are read in parts.
        self._edges: dict[int, tuple[float, ...]] = {}
        self._one_batch = asyncio.Lock()

    @property
    def _engine(self) -> EngineInfo:
        return self._backend.info

    def fingerprint(self, number: int) -> str:
        """Return what a prepared page's result is cached under, or "" if it is not to be."""
        return cache.fingerprint(self._pixels.get(number, ""), self._engine, self._options)

    @property
    def readable(self) -> dict[int, bool]:
        """Whether each page belongs in a window. An inserted one, or a strip, is read alone."""
        return {
            number: not (result.status or self._edges.get(number))
            and self._sources[number].insert_after is None
            for number, result in self._results.items()
        }

    def sizes(self, first: int, last: int) -> list[Size]:
        """List the sizes of the prepared pages in this range that the engine is to read."""
        unread = (page for page in self._results.values() if not page.status)
        return [(page.width, page.height) for page in unread if first <= page.number <= last]

    def image(self, number: int) -> str:
        """Return the path of a prepared page's image."""
        return str(self.files.folder / f"page-{number}")

    def parts(self, number: int) -> list[str]:
        """Return the paths of the images to read for a page. Only a strip has several."""
        page, edges = Path(self.image(number)), self._edges.get(number, ())
        return [str(part_path(page, index)) for index in range(len(edges) - 1)] or [str(page)]

    def result(self, number: int) -> pb.Page:
        """Return a copy of a prepared page's result, as far as it is known before the engine."""
        result = pb.Page()
        result.CopyFrom(self._results[number])
        return result

    def glyphs(self, number: int) -> GlyphStatistics:
        """Return what the shapes of a prepared page's letters show."""
        return self._glyphs[number]

    def waited(self, number: int) -> float | None:
        """Return the seconds since the page was acknowledged."""
        since = self._sources[number].created_at
        return None if since is None else max(time.time() - since, 0)

    def fail_page(self, number: int) -> None:
        """Fail a page that keeps crashing the engine."""
        fail(self._results[number], "engine", "the engine failed twice while reading this page")

    async def prepare(self, numbers: Iterable[int]) -> None:
        """Render pages from their first scans, so that a replay sees what the first run saw."""
        wanted = list(numbers)
        if all(number in self._results for number in wanted):
            return
        async with self._one_batch:
            sources = {n: await self._source(n) for n in wanted if n not in self._results}
            renders = (self._render(n, source) for n, source in sources.items())
            for outcome in await asyncio.gather(*renders, return_exceptions=True):
                if outcome is not None:
                    raise outcome

    async def prepare_alone(self, number: int) -> None:
        """Render one page beside others. No page from this one on may be forgotten meanwhile."""
        async with self._one_batch:
            source = await self._source(number)
        await self._render(number, source)

    async def read_as(self, number: int, read: PageText, *more: PageText) -> pb.Page:
        """Make a page's result from the engine's text for each of its parts, off the event loop."""
        result, grammar = self.result(number), self._engine.grammar
        confidence = self._options.confidence
        if grammar and (edges := self._edges.get(number)):
            reads = [read, *more]
            await asyncio.to_thread(fill_from_parts, result, reads, edges, grammar, confidence)
        elif grammar:
            await asyncio.to_thread(fill, result, read, grammar, confidence)
        elif read.recognition:
            image = Path(self.image(number))
            try:
                content = await self._ingest.lay_out(
                    self._lease.requester, read.recognition, image, confidence
                )
                await asyncio.to_thread(fill_from_recognition, result, read, content)
            except UnreadableError as error:
                result.raw = read.text
                fail(result, "engine", f"its words could not be laid out: {error.cause}")
        return result

    async def prepare_again(self, old: pb.Page, rotation: int | None) -> None:
        """Render a page from its newest scan, turned by `rotation` if a person has said so.

        If that is the one that gave `old`, the engine reads it, even if it seemed blank.
        """
        rescans = await self._lease.read(lambda tx: tx.rescans(self._key, old.number))
        source = rescans[-1] if rescans else await self._source(old.number)
        await self.files.fetch(source)
        self.files.drop(lambda other: other.sequence != source.sequence)
        is_retry = source.sequence == old.input.sequence
        source = source if rotation is None else replace(source, rotation=rotation)
        await self._render(old.number, source, is_retry)

    async def _source(self, number: int) -> InputRecord:
        for source in self.files.held.values():
            if source.replaces is None and source.first_page <= number <= source.end_page:
                return source
        found = await self._lease.read(lambda tx: tx.input_of_page(self._key, number))
        if found is None:
            raise LeaseLostError
        await self.files.fetch(found)
        return found

    async def _render(self, number: int, source: InputRecord, is_retry: bool = False) -> None:
        index = source.index_of(number)
        result = pb.Page(
            number=number,
            revision=1,
            engine=self._engine.name,
            context=pb.PAGE_CONTEXT_FRESH,
            source=pb.PAGE_SOURCE_MODEL,
            input=pb.PageInput(
                sequence=source.sequence, name=source.name, index=index, labels=source.labels
            ),
        )
        rotation = self._options.rotation if source.rotation is None else source.rotation
        text_layer = self._options.text_layer and not is_retry
        how = RenderOptions(
            rotation=rotation,
            text_layer=text_layer,
            even_if_blank=is_retry,
            for_recognizer=self._engine.gives_words,
            digest=self._is_cached,
        )
        if source.skip_detail is not None:
            fail(result, "skipped", source.skip_detail or "the client skipped this input")
        else:
            try:
                file, image = self.files.open(source), Path(self.image(number))
                page = await self._ingest.render(self._lease.requester, file, index, image, how)
                _describe(result, page)
                self._glyphs[number], self._edges[number] = page.glyphs, page.edges
                self._pixels[number] = page.digest
                if not result.status:
                    subject = Subject(self.parts(number), page, file, index)
                    self.checks.add(number, subject)
                    if not is_retry:
                        await self._recall(result)
            except UnreadableError as error:
                reason = "too_large" if error.reason == "INPUT_TOO_LARGE" else "unreadable"
                fail(result, reason, error.cause)
        self._results[number], self._sources[number] = result, source

    async def _recall(self, result: pb.Page) -> None:
        tenant, key = self._lease.session.tenant, self.fingerprint(result.number)
        if key and (found := await self._lease.read(lambda tx: tx.cached(tenant, key))):
            cache.fill(result, found)

    def forget_before(self, number: int, but: int | None = None, keep_files: bool = False) -> None:
        """Delete the images of the pages before `number`, and the files that held only those."""
        for old in [page for page in self._results if page < number and page != but]:
            del self._results[old], self._sources[old]
            self._glyphs.pop(old, None)
            self._pixels.pop(old, None)
            self.checks.forget(old)
            for path in {self.image(old), *self.parts(old)}:
                Path(path).unlink(missing_ok=True)
            self._edges.pop(old, None)
        if not keep_files and not self._one_batch.locked():
            self.files.drop(lambda source: source.end_page < number)

    def close(self) -> None:
        """Delete every image and file."""
        self.checks.close()
        self.files.close()
