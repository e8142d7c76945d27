"""Holds a runner's pages, each from when it is asked for until it has been delivered."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from msgspec.structs import replace as replace_fields

from pagestream.v1 import document_pb2 as pb
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.options import RenderOptions
from pagestream_page.results import Rendered
from pagestream_server.document.page import describe
from pagestream_server.document.status import fail
from pagestream_server.scheduler import cache, sources
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.lease import Lease
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.sessions.options import Options
from pagestream_server.store.records import InputRecord


@dataclass
class Held:
    """Holds what is known of a page so far. A result that has a status needs no more reading."""

    result: pb.Page
    source: InputRecord
    # The session's, with what a person has asked for this page.
    options: Options
    is_retry: bool
    rendered: Rendered = field(default_factory=lambda: Rendered(width=0, height=0))
    # What it is looked up under in the cache, or "" if it is not to be.
    fingerprint: str = ""


class PageBuffer(ABC):
    """Prepares a session's pages for one engine. A subclass says what that takes."""

    def __init__(self, files: InputFiles, use_cache: bool, backend: Backend, lease: Lease) -> None:
        self.files, self._backend, self._lease = files, backend, lease
        self._is_cached = use_cache and not lease.options.carries(backend.info)
        self._held: dict[int, Held] = {}
        self._one_batch = asyncio.Lock()

    @abstractmethod
    async def _render(self, page: Held, file: InputFile, options: RenderOptions) -> None:
        """Have a worker prepare a page, and pass what it finds to `_note`."""

    def fingerprint(self, result: pb.Page) -> str:
        """Return what this result of a prepared page is cached under, or "" if it is not to be."""
        may_keep = cache.may_keep(result, self._backend.info)
        return self._held[result.number].fingerprint if may_keep else ""

    def result(self, number: int) -> pb.Page:
        """Return a copy of a prepared page's result, as far as it is known."""
        result = pb.Page()
        result.CopyFrom(self._held[number].result)
        return result

    def waited(self, number: int) -> float | None:
        """Return the seconds since the page was acknowledged."""
        since = self._held[number].source.created_at
        return None if since is None else max(time.time() - since, 0)

    async def prepare(self, numbers: Iterable[int]) -> None:
        """Prepare those of the pages that are not yet, side by side."""
        wanted = list(numbers)
        if all(number in self._held for number in wanted):
            return
        async with self._one_batch:
            new = [number for number in wanted if number not in self._held]
            inputs = [await sources.first_scan(self._lease, self.files, number) for number in new]
            jobs = map(self._prepare, new, inputs)
            for outcome in await asyncio.gather(*jobs, return_exceptions=True):
                if outcome is not None:
                    raise outcome

    async def prepare_alone(self, number: int) -> None:
        """Prepare one page beside others. No page from this one on may be forgotten meanwhile."""
        async with self._one_batch:
            source = await sources.first_scan(self._lease, self.files, number)
        await self._prepare(number, source)

    async def prepare_again(self, old: pb.Page, rotation: int | None, language: str) -> None:
        """Prepare a page from its newest scan, with the `rotation` and `language` that were asked.

        If that is the one that gave `old`, the engine reads it, even if it seemed blank.
        """
        source = await sources.newest_scan(self._lease, self.files, old.number)
        if rotation is not None:
            source = replace(source, rotation=rotation)
        await self._prepare(old.number, source, source.sequence == old.input.sequence, language)

    async def _prepare(
        self, number: int, source: InputRecord, is_retry: bool = False, language: str = ""
    ) -> None:
        options = self._lease.options
        options = replace_fields(
            options,
            rotation=options.rotation if source.rotation is None else source.rotation,
            text_layer=options.text_layer and not is_retry,
            language=language or options.language,
        )
        origin = pb.PageInput(
            sequence=source.sequence,
            name=source.name,
            index=source.index_of(number),
            labels=source.labels,
        )
        result = pb.Page(
            number=number,
            revision=1,
            engine=self._backend.info.name,
            context=pb.PAGE_CONTEXT_FRESH,
            source=pb.PAGE_SOURCE_MODEL,
            input=origin,
        )
        page = Held(result, source, options, is_retry)
        how = RenderOptions(
            rotation=options.rotation,
            text_layer=options.text_layer,
            is_retry=is_retry,
            digest=self._is_cached,
        )
        try:
            if source.skip_detail is None:
                await self._render(page, self.files.open(source), how)
            else:
                fail(result, "skipped", source.skip_detail or "the client skipped this input")
        except UnreadableError as error:
            reason = "too_large" if error.reason == "INPUT_TOO_LARGE" else "unreadable"
            fail(result, reason, error.cause)
        self._held[number] = page

    async def _note(self, page: Held, rendered: Rendered) -> None:
        """Take in what a page is like, and its text too if a page with its pixels has been read."""
        page.rendered = rendered
        page.fingerprint = cache.fingerprint(rendered.digest, self._backend.info, page.options)
        describe(page.result, rendered)
        if page.fingerprint and not (page.result.status or page.is_retry):
            tenant = self._lease.session.tenant
            if found := await self._lease.read(lambda tx: tx.cached(tenant, page.fingerprint)):
                cache.fill(page.result, found)

    def _forget(self, number: int) -> None:
        del self._held[number]

    def forget_before(self, number: int, but: int | None = None, keep_files: bool = False) -> None:
        """Forget the pages before `number`, and delete the files that held only those."""
        for old in [page for page in self._held if page < number and page != but]:
            self._forget(old)
        if not keep_files and not self._one_batch.locked():
            self.files.drop(lambda source: source.end_page < number)

    def close(self) -> None:
        """Delete every file."""
        self.files.close()
