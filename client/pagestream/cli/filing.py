"""Writes each of a session's documents to a file of its own, once, however often it is run."""

import os
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pagestream import errors, ranges
from pagestream.aio import AsyncSession
from pagestream.cli.output import provenance
from pagestream.cli.output.exports import copy_export
from pagestream.cli.output.files import (
    OutputTakenError,
    check_needs_no_images,
    make_writable,
    numbered_paths,
    open_output,
)
from pagestream.cli.output.screen import Screen, say
from pagestream.fields import DocumentFields
from pagestream.formats import FORMATS, Format
from pagestream.names import Template
from pagestream.options import FieldOptions, FormatOptions
from pagestream.results import Document, SessionInfo
from pagestream.support import page_lists
from pagestream.support.filed import FiledRecord, digest


@dataclass
class Filing:
    """Files documents in `folder`, split by `rule` or else as their session is."""

    folder: Path
    format: Format
    template: Template
    rule: str | None = None
    # Write again even what was written and has since been moved away.
    is_afresh: bool = False
    # Many sessions are filed here, so messages say which is meant, and a copy of a file is another
    # document. Otherwise an earlier output of the very same pages is replaced.
    has_many_sessions: bool = False
    # The files that are being written, since several sessions may be filed at once.
    in_progress: set[Path] = field(default_factory=set)
    format_options: FormatOptions = field(default_factory=FormatOptions)
    fields: FieldOptions = field(default_factory=FieldOptions)

    def do_without_images(self, session_id: str) -> None:
        """Raise PagestreamError if the format needs the page images."""
        check_needs_no_images(self.format, session_id)

    async def write(self, session: AsyncSession, screen: Screen, follow: bool) -> bool:
        """Write the documents, and print their paths. Returns whether each is whole and unflagged.

        The session's files of an earlier split go, unless someone has changed them.
        """
        while True:
            with suppress(errors.DocumentChangedError):
                one_pass = _Pass(self, session, await session.status(), screen)
                return await one_pass.run(follow)

    async def write_early(self, session: AsyncSession, screen: Screen) -> None:
        """Write each document as soon as it ends, and leave the rest to a later `write`."""
        await _Pass(self, session, await session.status(), screen).file_documents(follow=True)


class _Pass:
    """Goes through a session's documents once."""

    def __init__(
        self, filing: Filing, session: AsyncSession, info: SessionInfo, screen: Screen
    ) -> None:
        self._filing, self._session, self._info, self._screen = filing, session, info, screen
        self._folder = filing.folder
        destination = [info.created, self._folder.resolve(), filing.format, filing.template.text]
        self._record = FiledRecord(session.id, ascii(destination))
        self._writer = digest(f"{session.id} {info.created}")
        # The record's names for the files of this pass.
        self._kept: set[str] = set()
        # Without case, which some file systems ignore.
        self._written: set[str] = set()
        # For each name that was wanted, the numbered ones that have not been tried.
        self._untried: dict[str, Iterator[Path]] = {}
        self._positions: list[range] = []
        self._doubts: list[str] = []
        self._is_whole = True

    async def run(self, follow: bool) -> bool:
        await self.file_documents(follow)
        if follow:
            self._info = await self._session.status()
        self._remove_earlier_files()
        self._report()
        return self._is_whole

    async def _without_fields(self, follow: bool) -> AsyncGenerator[DocumentFields, None]:
        async with aclosing(self._session.documents(self._filing.rule, follow=follow)) as documents:
            async for each in documents:
                yield DocumentFields(document=each)

    def _documents(self, follow: bool) -> AsyncGenerator[DocumentFields, None]:
        filing = self._filing
        if not filing.template.needs_fields:
            return self._without_fields(follow)
        options: FieldOptions = {**filing.fields, "follow": follow, "partial": True}
        if not filing.template.uses_schema:
            options["schema"] = None
        return self._session.fields(filing.rule, **options)

    async def file_documents(self, follow: bool) -> None:
        async with aclosing(self._documents(follow)) as documents:
            async for found in documents:
                document = found.document
                self._positions.append(document.pages)
                self._doubts += document.doubts
                self._is_whole &= not document.pages_flagged
                await self._file(found)

    def _say(self, message: str) -> None:
        if self._filing.has_many_sessions and self._info.inputs:
            message = f"{self._info.inputs[0].name}, in session {self._session.id}: {message}"
        say(message)

    def _report(self) -> None:
        order = self._info.order
        read = ranges.common(order, [ranges.span(1, self._info.pages_done)])
        filed = [run for at in self._positions for run in ranges.part(order, at[0] - 1, at[-1])]
        if left_out := ranges.merged(ranges.without(read, filed)):
            count = ranges.count(left_out)
            counted = "1 page is a separator" if count == 1 else f"{count} pages are separators"
            self._say(f"{counted} ({page_lists.show_some(left_out)}), and in no file")
        for doubt in dict.fromkeys(self._doubts):
            self._say(doubt)

    def _name(self, path: Path) -> str:
        return digest(str(path.relative_to(self._folder)))

    def _is_ours(self, path: Path) -> bool:
        """Return whether this session wrote the file here, and nobody has changed it since."""
        if self._name(path) not in self._record.contents:
            return False
        sources = {each.sha256 for each in self._info.inputs}
        # Earlier releases did not note an output's writer.
        own = [
            origin
            for origin in provenance.origins(path)
            if (origin.writer == self._writer if origin.writer else origin.sources <= sources)
        ]
        # The file of a document that was deleted from the session may be its only copy.
        return bool(own) and not any(ranges.holds(self._info.deleted, each.page) for each in own)

    def _may_write(self, path: Path, document: Document) -> bool:
        if path.is_symlink():
            return False
        if not path.exists() or self._is_ours(path):
            return True
        is_copy = any(origin.part == document.origin for origin in provenance.origins(path))
        return is_copy and not self._filing.has_many_sessions

    def _free_path(self, wanted: str, document: Document) -> Path:
        untried = self._untried.setdefault(wanted, numbered_paths(self._folder / wanted))
        return next(
            path
            for path in untried
            if path not in self._filing.in_progress
            and str(path).casefold() not in self._written
            and self._name(path) not in self._kept
            and self._may_write(path, document)
        )

    async def _file(self, found: DocumentFields) -> None:
        filing, document = self._filing, found.document
        wanted = f"{filing.template.path(self._info, found)}{FORMATS[filing.format].suffix}"
        content = digest(f"{document.version} {wanted}")
        done = self._record.name_with(content)
        if done and done not in self._kept and not filing.is_afresh:
            self._kept.add(done)
            return
        while True:
            path = self._free_path(wanted, document)
            filing.in_progress.add(path)
            try:
                await self._write(document, path)
                break
            except OutputTakenError:
                # Another command has put a file there meanwhile.
                continue
            finally:
                filing.in_progress.remove(path)
        self._record.note(self._name(path), content)
        self._kept.add(self._name(path))
        self._written.add(str(path).casefold())
        self._screen.write(sys.stdout.buffer, os.fsencode(path) + b"\n")
        for doubt in filing.template.doubts(found):
            say(f"check the name of {path.name}, since {doubt}")

    def _first_page(self, document: Document) -> int:
        """Return the number of a document's first page, even if it came during this pass."""
        position, known = document.pages.start, ranges.count(self._info.order)
        if position > known:
            return self._info.page_count + position - known
        return ranges.part(self._info.order, position - 1, position)[0].start

    async def _write(self, document: Document, path: Path) -> None:
        if not path.parent.resolve().is_relative_to(self._folder.resolve()):
            raise errors.PagestreamError(f"{path.parent} leads out of the folder; move that link")
        make_writable(path.parent, f"the folder {path.parent}", "-o")
        # Before the file too, so that a kill in between leaves one that is known to be ours.
        self._record.note(self._name(path), "")
        with open_output(
            path,
            self._filing.format,
            figures=not self._info.drop_inputs,
            may_replace=lambda _: self._may_write(path, document),
            format_options=self._filing.format_options,
        ) as out:
            out.origin = provenance.Origin(
                frozenset(document.sources),
                document.origin,
                self._writer,
                self._first_page(document),
            )
            has_scans = await copy_export(self._session, out, self._screen, False, [document.pages])
        self._is_whole &= has_scans

    def _remove_earlier_files(self) -> None:
        earlier = self._record.contents.keys() - self._kept
        suffix = FORMATS[self._filing.format].suffix
        for path in sorted(self._folder.rglob(f"*{suffix}")) if earlier else []:
            if self._name(path) in earlier and not path.is_symlink() and self._is_ours(path):
                say(f"removing {path}, which is no longer one of the documents")
                path.unlink()
        self._record.keep_only(self._kept)
