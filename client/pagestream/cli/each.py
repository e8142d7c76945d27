"""Reads many documents side by side, with one output for each."""

import hashlib
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pagestream import errors
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.cli.inputs import Batch, File, digest_of, name_of
from pagestream.cli.jobs import Hints, Job, Work, together
from pagestream.cli.output import provenance
from pagestream.cli.output.files import (
    check_not_an_input,
    choose_format,
    free_path,
    make_folder,
    open_output,
)
from pagestream.cli.output.screen import Screen, say
from pagestream.cli.running import FAILED, FLAGGED, advice
from pagestream.formats import FORMATS, Format
from pagestream.options import FormatOptions
from pagestream.sources import output_stem

# These end one document. Anything else would end the others too.
DOCUMENT_ERRORS = (
    errors.InputError,
    errors.ConflictError,
    errors.SessionClosedError,
    errors.SessionNotFoundError,
)


def _session_id(base: str, file: File) -> str:
    place = b"-" if isinstance(file, bytes) else os.fsencode(file.absolute())
    return f"{base}/{hashlib.sha256(place).hexdigest()[:12]}"


def output_stems(names: Sequence[str]) -> list[str]:
    """Choose a distinct output stem for each name: a.pdf gives `a`, or `a.pdf` beside a.png.

    Names are compared without case, because some file systems ignore it.
    """
    shared = Counter(Path(name).stem.casefold() for name in set(names))
    taken: set[str] = set()
    stems = []
    for name in names:
        stem = name if shared[Path(name).stem.casefold()] > 1 else Path(name).stem
        stem = output_stem(stem)
        numbered = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        stems.append(next(each for each in numbered if each.casefold() not in taken))
        taken.add(stems[-1].casefold())
    return stems


@dataclass
class OutputFolder:
    """Writes outputs to a folder, and keeps the exit code in `code`.

    The path of each output goes to stdout once it is whole.
    """

    folder: Path
    format: Format
    drop_inputs: bool | None
    overwrite: bool = False
    # Which pages of each file are read, as in an output's origin.
    part: str = ""
    format_options: FormatOptions = field(default_factory=FormatOptions)
    code: int = 0
    screen: Screen = field(default_factory=partial(Screen, "documents"))
    hints: Hints = field(default_factory=Hints)

    def __post_init__(self) -> None:
        make_folder(self.folder, self.format, self.drop_inputs)

    async def store(
        self, session: AsyncSession, path: Path, feed: Callable[[], Work] | None
    ) -> None:
        """Write a session's document to `path` while `feed` sends it, and then print the path."""
        before = await session.status()
        job = Job(session, before, label=path.name, hints=self.hints)
        with open_output(
            path,
            self.format
            if path.suffix == FORMATS[self.format].suffix
            else choose_format(None, path),
            overwrite=self.overwrite,
            figures=not before.drop_inputs,
            may_replace=lambda origin: provenance.may_replace(path, origin.sources, origin.part),
            format_options=self.format_options,
        ) as out:
            out.origin = provenance.Origin(part=self.part)
            if await job.run(out, feed) == FLAGGED:
                self.code = self.code or FLAGGED
        self.screen.write(sys.stdout.buffer, os.fsencode(path) + b"\n")

    def fail(self, name: str, error: errors.PagestreamError) -> None:
        """Report on stderr that a document failed, and set the exit code to FAILED."""
        say(advice(error) if isinstance(error, errors.InputError) else f"{name}: {advice(error)}")
        self.code = FAILED


class DocumentPerFile:
    """Reads each file of a batch as a document of its own, for `read --each`."""

    def __init__(self, batch: Batch, outputs: OutputFolder) -> None:
        self._batch, self._outputs = batch, outputs
        files = list(dict.fromkeys(batch.files))
        stems = output_stems(list(map(name_of, files)))
        self._documents = [
            (file, outputs.folder / f"{stem}{FORMATS[outputs.format].suffix}")
            for file, stem in zip(files, stems, strict=True)
        ]
        inputs = {file.resolve(): file for file in files if isinstance(file, Path)}
        for _, path in self._documents:
            check_not_an_input(path, [inputs[path.resolve()]] if path.resolve() in inputs else [])
        self._taken = {path.name.casefold() for _, path in self._documents}

    def session_ids(self, base: str) -> list[str]:
        """List the ids of the sessions that `read` makes under `base`."""
        return [_session_id(base, file) for file, _ in self._documents]

    def _place(self, file: File, wanted: Path) -> Path:
        """Another file of the same name may have left its output there."""
        if self._outputs.overwrite or not wanted.exists():
            return wanted
        sources = [digest_of(file)]

        def is_free(path: Path) -> bool:
            is_ours = path == wanted or path.name.casefold() not in self._taken
            return is_ours and provenance.may_replace(path, sources, self._outputs.part)

        path = free_path(wanted, is_free)
        self._taken.add(path.name.casefold())
        return path

    async def _one(
        self, client: AsyncClient, base: str, file: File, path: Path, options: dict[str, Any]
    ) -> None:
        batch = replace(self._batch, files=[file], receipts=[])
        try:
            async with await client.open(_session_id(base, file), **options) as session:
                try:
                    await self._outputs.store(
                        session, path, partial(batch.push_and_finish, session)
                    )
                except errors.InputError:
                    if not (await session.status()).page_count:
                        await session.delete()
                    raise
        except DOCUMENT_ERRORS as error:
            self._outputs.fail(name_of(file), error)

    async def read(self, client: AsyncClient, base: str, jobs: int, options: dict[str, Any]) -> int:
        """Read `jobs` files at a time, in sessions named under `base`. Returns the exit code."""
        waiting, done, screen = iter(self._documents), itertools.count(1), self._outputs.screen

        async def work() -> None:
            for file, path in waiting:
                await self._one(client, base, file, self._place(file, path), options)
                screen.count(next(done), len(self._documents))

        screen.count(0, len(self._documents))
        with screen.showing():
            await together(*(work() for _ in range(jobs)))
        return self._outputs.code
