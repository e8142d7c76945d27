"""Finds and pushes the files that a command sends."""

import hashlib
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click

from pagestream import errors, ranges
from pagestream.aio import AsyncSession
from pagestream.cli.output import provenance
from pagestream.cli.output.screen import say
from pagestream.cli.running import Run
from pagestream.folder.files import FIGURES_MANIFEST, is_page_name, page_files
from pagestream.options import InputOptions
from pagestream.results import Receipt
from pagestream.sources import check_readable, display_name

File = Path | bytes


def name_of(file: File) -> str:
    """Return a file's name for display, or "stdin" for bytes."""
    return "stdin" if isinstance(file, bytes) else display_name(file)


def digest_of(file: File) -> str:
    """Return a file's SHA-256 in hex, or "" if it is a pipe or cannot be read."""
    return hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else provenance.digest(file)


def _scans_below(folder: Path, named: Collection[Path]) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "@"))]
        if FIGURES_MANIFEST not in names and Path(parent).resolve() not in named:
            for path in (Path(parent, name) for name in names if is_page_name(name)):
                if path.resolve() not in named and not provenance.sources_of(path):
                    yield path


def unread_subfolders(folder: Path, named: Collection[Path]) -> list[Path]:
    """List the subfolders that hold scans which are not among the `named` paths.

    Outputs, figures and thumbnails do not count as scans.
    """
    resolved = {path.resolve() for path in named}
    below = (p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "@")))
    return sorted(path for path in below if any(_scans_below(path, resolved)))


def _without_outputs(files: list[File], named: Collection[Path]) -> list[File]:
    """A searchable PDF beside the scans that it was made from would give each page twice."""
    pdfs = [f for f in files if isinstance(f, Path) and f.suffix.lower() == ".pdf" and files[1:]]
    outputs = {path: made for path in pdfs if (made := provenance.sources_of(path))}
    digests = set(map(digest_of, files)) if outputs else set()
    copies = set()
    for path, made in outputs.items():
        if any(sources and sources <= digests for sources in made):
            say(f"passing over {path}, which is an earlier output of the other files")
            copies.add(path)
        elif path not in named and any(sources & digests for sources in made):
            raise errors.InputError(
                f"{path} is an earlier output of some of the files beside it, so their pages would "
                "come twice; move it away, or name the files to read"
            )
    return [file for file in files if file not in copies]


def gather(run: Run, arguments: Sequence[Path], check: bool = True) -> list[File]:
    """Expand a command's arguments into the files to send.

    A folder stands for its images and PDFs, and `-` for standard input.
    """
    if list(map(str, arguments)).count("-") > 1:
        raise click.UsageError("standard input can be read only once; give - once")
    files: list[File] = []
    for argument in arguments:
        if str(argument) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise click.UsageError("- is standard input; pipe an image or a PDF into it")
            files.append(sys.stdin.buffer.read())
        elif argument.is_dir():
            found = page_files(argument)
            for subfolder in unread_subfolders(argument, arguments):
                say(f"the scans in the subfolder {subfolder} are not read; name it too")
                run.is_incomplete = True
            if not found:
                raise errors.InputError(
                    f"there is no image or PDF in {argument}; name the folder that holds them"
                )
            files += found
        else:
            if check:
                check_readable(argument)
            files.append(argument)
    return _without_outputs(files, arguments)


@dataclass
class Batch:
    """Holds files to push, numbered from `first_sequence` so that resending them is harmless."""

    files: Sequence[File]
    options: InputOptions
    skip_unreadable: bool
    first_sequence: int = 1
    receipts: list[Receipt] = field(default_factory=list)
    # How many files could not be read, and left a failed page.
    skipped: int = 0

    async def push(self, session: AsyncSession) -> None:
        """Push the files in order. With `skip_unreadable`, a bad file leaves a failed page."""
        for sequence, file in enumerate(self.files, self.first_sequence):
            options: InputOptions = {**self.options, "name": name_of(file), "sequence": sequence}
            try:
                receipt = await session.push(file, **options)
            except errors.InputError as error:
                if not self.skip_unreadable:
                    raise
                receipt = await session.skip(name_of(file), error.cause, sequence=sequence)
                self.skipped += 1
            self.receipts.append(receipt)

    async def push_and_finish(self, session: AsyncSession) -> None:
        """Push the files, and then finish the session."""
        await self.push(session)
        await session.finish()

    @property
    def pages(self) -> list[range]:
        """The page numbers that the files have been given so far, as runs."""
        return ranges.from_numbers(number for receipt in self.receipts for number in receipt.pages)
