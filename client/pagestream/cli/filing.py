"""Writes each of a session's documents to a file of its own, once, however often it is run."""

import hashlib
import json
import os
import shutil
import sys
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from pagestream import errors
from pagestream.aio import AsyncSession
from pagestream.cli import own_server
from pagestream.cli.output import provenance
from pagestream.cli.output.exports import write_export
from pagestream.cli.output.files import check_needs_no_images, free_path, make_writable, open_output
from pagestream.cli.output.names import Template
from pagestream.cli.output.screen import Screen, say
from pagestream.formats import FORMATS, Format
from pagestream.results import Document, SessionInfo


def _records(session_id: str) -> Path:
    return own_server.state_folder() / "filed" / own_server.name_of(session_id)


class _Record:
    """The files that a session's documents were written to, each with what it was to hold."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.files: dict[str, str] = {}
        with suppress(FileNotFoundError):
            self.files = json.loads(path.read_text())

    def save(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (draft := self._path.with_suffix(".draft")).write_text(json.dumps(self.files))
        draft.replace(self._path)


@dataclass
class Filing:
    """Files documents in `folder`, split by `rule` or else as their session is."""

    folder: Path
    format: Format
    template: Template
    rule: str | None = None
    # Write again even what was written and has since been moved away.
    is_afresh: bool = False
    allow_loss: bool = False

    @staticmethod
    def forget(session_id: str) -> None:
        """Drop the record of where a session's documents went."""
        shutil.rmtree(_records(session_id), ignore_errors=True)

    def do_without_images(self, session_id: str) -> None:
        """Raise PagestreamError if the format needs the page images."""
        check_needs_no_images(self.format, session_id)

    async def write(self, session: AsyncSession, screen: Screen, follow: bool) -> bool:
        """Write the documents, and print their paths. Returns whether each is whole and unflagged.

        Files of an earlier split go, unless someone has changed them.
        """
        info = await session.status()
        which = ascii([info.created, self.folder.resolve(), self.format, self.template.text])
        record = _Record(_records(session.id) / hashlib.sha256(which.encode()).hexdigest()[:24])
        while True:
            written: dict[str, bool] = {}
            with suppress(errors.DocumentChangedError):
                async with aclosing(session.documents(self.rule, follow=follow)) as documents:
                    async for document in documents:
                        await self._file(session, document, record, written, screen)
                break
        sources = [each.sha256 for each in (await session.status()).inputs]
        for name in sorted(record.files.keys() - written.keys()):
            if (path := self.folder / name).is_file() and provenance.may_replace(path, sources):
                say(f"removing {path}, which is no longer one of the documents")
                path.unlink()
            del record.files[name]
        record.save()
        return all(written.values())

    def _place(self, wanted: Path, info: SessionInfo, taken: set[str], record: _Record) -> Path:
        sources = [each.sha256 for each in info.inputs]

        def is_free(path: Path) -> bool:
            name = str(path.relative_to(self.folder))
            if name.casefold() in taken or path.is_symlink():
                return False
            # An output of some of the same files may be another session's document.
            is_ours = name in record.files or {*sources} - {""} in provenance.sources_of(path)
            return not path.exists() or (is_ours and provenance.may_replace(path, sources))

        return free_path(wanted, is_free)

    async def _file(
        self,
        session: AsyncSession,
        document: Document,
        record: _Record,
        written: dict[str, bool],
        screen: Screen,
    ) -> None:
        info = await session.status()
        wanted = f"{self.template.path(info, document)}{FORMATS[self.format].suffix}"
        content = f"{document.version} {wanted}"
        done = (
            name for name, held in record.files.items() if held == content and name not in written
        )
        if (name := next(done, None)) and not self.is_afresh:
            written[name] = not document.pages_flagged
            return
        path = self._place(
            self.folder / wanted, info, {name.casefold() for name in written}, record
        )
        if not path.parent.resolve().is_relative_to(self.folder.resolve()):
            raise errors.PagestreamError(f"{path.parent} leads out of the folder; move that link")
        make_writable(path.parent, f"the folder {path.parent}", "-o")
        # Before and after, so that a kill in between leaves a file that is known to be ours.
        record.files[name := str(path.relative_to(self.folder))] = ""
        record.save()
        with open_output(
            path,
            self.format,
            figures=not info.drop_inputs,
            named_by_user=False,
            allow_loss=self.allow_loss,
        ) as out:
            has_scans = await write_export(session, out, screen, False, [document.pages])
        record.files[name], written[name] = content, has_scans and not document.pages_flagged
        record.save()
        screen.write(sys.stdout.buffer, os.fsencode(path) + b"\n")
