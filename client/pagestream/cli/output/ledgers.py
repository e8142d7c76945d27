"""Writes a ledger for a command: once, or again and again as documents come."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import cast

import click

from pagestream.aio import AsyncSession
from pagestream.cli.output import provenance
from pagestream.cli.output.files import Output, free_path, make_writable, open_output
from pagestream.cli.output.screen import say
from pagestream.errors import DocumentChangedError
from pagestream.ledger import writers
from pagestream.ledger.entries import Entry, entry_of
from pagestream.ledger.writers import WRITERS, LedgerFormat
from pagestream.options import FieldOptions
from pagestream.sources import Source
from pagestream.support.locks import Lock

# This line of the journal says that all those before it are in the ledger.
_WRITTEN = "written"


def format_of(path: Path | None, asked: LedgerFormat | None = None) -> LedgerFormat:
    """Return the format that was asked for, or else that of the path's suffix, or else JSON."""
    suffix = path.suffix.lower().removeprefix(".") if path else ""
    if not asked and suffix and suffix not in WRITERS:
        raise click.UsageError(f"a ledger cannot be a .{suffix} file; use .xlsx, .csv or .json")
    return asked or cast(LedgerFormat, suffix or "json")


@contextmanager
def open_ledger(
    path: Path | None, format: LedgerFormat, inputs: Sequence[Source] = (), overwrite: bool = False
) -> Iterator[Output]:
    """Yield an output for a ledger, as `open_output` does for an export."""
    with open_output(path, format, inputs, overwrite=overwrite) as out:
        out.origin = provenance.Origin(part="ledger")
        yield out


class KeptLedger:
    """Keeps a ledger up to date, over many runs.

    Its entries are in a hidden journal beside it, so that they outlast their sessions. Each line
    holds those of one session, and a later line replaces an earlier one.
    """

    def __init__(self, path: Path, options: FieldOptions) -> None:
        self._path, self._format, self._options = path, format_of(path), options
        make_writable(path.parent, f"the folder {path.parent}", "--ledger")
        self._journal = path.with_name(f".{path.name}.jsonl")
        self._lock = path.with_name(f".{path.name}.lock")
        # A kill may have come between the journal and the ledger.
        self._is_stale = self._journal.exists() and self._lines()[-1:] != [_WRITTEN]

    async def take(self, session: AsyncSession) -> None:
        """Record the documents of a session that has been read, in place of its earlier ones."""
        info, entries = await session.status(), None
        while entries is None:
            with suppress(DocumentChangedError):
                options: FieldOptions = {**self._options, "partial": True}
                entries = [entry_of(found) async for found in session.fields(**options)]
        line = json.dumps({"session": f"{info.id} {info.created}", "entries": entries})
        with closing(Lock(self._lock)) as lock:
            await lock.wait()
            self._journal.touch(0o600)
            with self._journal.open("a") as file:
                file.write(f"\n{line}")
                file.flush()
                os.fsync(file.fileno())
        self._is_stale = True

    def _lines(self) -> list[str]:
        return self._journal.read_text().splitlines()

    def _sessions(self) -> dict[str, list[Entry]]:
        lines, sessions = self._lines(), {}
        if _WRITTEN in lines and not self._path.exists():
            # The ledger was moved away or deleted, so a new one begins.
            lines = lines[lines.index(_WRITTEN) :]
        for line in lines:
            # A kill may have cut a line short.
            with suppress(ValueError):
                record = json.loads(line)
                sessions[record["session"]] = record["entries"]
        return sessions

    async def write(self) -> None:
        """Write the ledger, if it lacks something. One that a person has changed is left alone."""
        if not self._is_stale:
            return
        with closing(Lock(self._lock)) as lock:
            await lock.wait()
            sessions = self._sessions()
            entries = [entry for some in sessions.values() for entry in some]
            # A file that could not be read is tried again, in another session.
            latest = {entry["file"]: entry for entry in entries}
            entries = [e for e in entries if not e["error"] or latest[e["file"]] is e]
            path = free_path(self._path, lambda p: provenance.may_replace(p, (), "ledger"))
            if path != self._path and not path.exists():
                say(f"{self._path} is not as Pagestream left it, so the ledger goes on in {path}")
            with open_ledger(path, self._format) as out:
                out.file.write(writers.write(entries, self._format))
            records = ({"session": key, "entries": some} for key, some in sessions.items())
            draft = self._journal.with_suffix(".draft")
            draft.touch(0o600)
            draft.write_text("\n".join([*map(json.dumps, records), _WRITTEN]))
            draft.replace(self._journal)
            self._is_stale = False
