"""Writes a document to stdout, or to a file that appears only when it is whole."""

import itertools
import os
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import click

from pagestream.cli.output import provenance
from pagestream.cli.output.figures import Figures
from pagestream.cli.output.screen import say
from pagestream.errors import PagestreamError
from pagestream.formats import FORMATS, SUFFIXES, Format, format_of
from pagestream.options import FormatOptions
from pagestream.sources import Source

_NO_FIGURES = "--drop-inputs deletes the page images, so the Markdown has no figures"


class OutputTakenError(PagestreamError):
    """The output's path holds a file that must not be replaced."""


def choose_format(
    asked: Format | None, path: Path | None, drop_inputs: bool | None = None, pdfa: bool = False
) -> Format:
    """Return the format that was asked for, or else that of the path's suffix, or else Markdown.

    Raises a usage error for an unknown suffix, or a format that `drop_inputs` rules out.
    """
    suffix = path.suffix.lower() if path else ""
    format = asked or format_of(suffix)
    if suffix and not format:
        raise click.UsageError(
            f"cannot write {suffix} files; use one of {', '.join(SUFFIXES)}, or give --format"
        )
    format = format or ("pdf" if pdfa else "md")
    if pdfa and format not in ("pdf", "pdfa"):
        raise click.UsageError(
            f"--pdfa is a kind of PDF, and the format is {format}; leave one out"
        )
    format = "pdfa" if pdfa else format
    if drop_inputs and FORMATS[format].shows_scans:
        raise click.UsageError(
            f"{format} needs the page images, which --drop-inputs deletes; "
            "leave that out, or choose another format"
        )
    return format


def check_needs_no_images(format: Format, session_id: str) -> None:
    """Raise PagestreamError if the format needs the page images, which this session drops."""
    if FORMATS[format].shows_scans:
        raise PagestreamError(
            f"{format} needs the page images, and session {session_id} was opened with "
            "--drop-inputs; choose another format"
        )


@dataclass
class Output:
    """Holds an open destination for a document, with its format and its figures."""

    file: BinaryIO
    format: Format
    # Whether what was written can be taken back.
    is_draft: bool = False
    figures: Figures | None = None
    origin: provenance.Origin = field(default_factory=provenance.Origin)
    format_options: FormatOptions = field(default_factory=FormatOptions)

    def restart(self) -> None:
        """Empty the draft and drop its figures, so that the document can be written again."""
        self.file.seek(0)
        self.file.truncate()
        if self.figures:
            self.figures.discard()

    def do_without_images(self, session_id: str) -> None:
        """Leave out the figures, or raise PagestreamError if the format needs the page images."""
        check_needs_no_images(self.format, session_id)
        if self.figures:
            say(_NO_FIGURES)
            self.figures = None


def _stream(file: BinaryIO, format: Format, format_options: FormatOptions) -> Output:
    if FORMATS[format].is_binary and file.isatty():
        raise click.UsageError(
            f"{format} would garble the terminal; give -o FILE, or redirect stdout"
        )
    return Output(file, format, format_options=format_options)


@contextmanager
def _creating(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PagestreamError(
            f"cannot write {path}: {error.strerror}; choose another -o"
        ) from error


def check_not_an_input(path: Path, inputs: Sequence[Source]) -> None:
    """Raise a usage error if the output `path` is one of the files to read."""
    files = (file for file in inputs if isinstance(file, Path) and file.exists())
    if path.exists() and any(map(path.samefile, files)):
        raise click.UsageError(f"{path} is one of the files to read; choose another output")


def _taken(path: Path, replaceable: str) -> OutputTakenError:
    return OutputTakenError(
        f"{path} exists and is not {replaceable}, or has been changed since; "
        "choose another -o, or add --overwrite"
    )


def check_replaceable(path: Path) -> None:
    """Raise OutputTakenError if `path` holds anything but an unchanged earlier output."""
    if not provenance.may_replace(path):
        raise _taken(path, "an earlier output")


def numbered_paths(path: Path) -> Iterator[Path]:
    """Yield `a.md`, `a-2.md` and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def free_path(path: Path, is_free: Callable[[Path], bool]) -> Path:
    """Return the first of the `numbered_paths` that `is_free` accepts."""
    return next(filter(is_free, numbered_paths(path)))


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Keep other commands from publishing in a folder, where the system can lock one."""
    with ExitStack() as stack:
        with suppress(ModuleNotFoundError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _copy_access(old: os.stat_result, new: Path) -> None:
    """A file that is replaced must not open to more people."""
    mode = stat.S_IMODE(old.st_mode)
    if new.stat().st_gid != old.st_gid:
        try:
            os.chown(new, -1, old.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    new.chmod(mode)


def _publish(output: Output, target: Path, check: Callable[[], None]) -> None:
    old = target.stat() if target.exists() else None
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(0o600 if old else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            output.file.seek(0)
            shutil.copyfileobj(output.file, file)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_access(old, partial)
        provenance.record(partial, output.origin)
        with _alone_in(target.parent):
            check()
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def open_output(
    path: Path | None,
    format: Format,
    inputs: Sequence[Source] = (),
    *,
    overwrite: bool = False,
    figures: bool = True,
    may_replace: Callable[[provenance.Origin], bool] | None = None,
    format_options: FormatOptions | None = None,
) -> Iterator[Output]:
    """Yield an output for `path`, or for stdout. A file appears only if the block succeeds.

    A name that the user gave replaces any earlier output. For a name that we chose, `may_replace`
    is asked with the new output's origin. Raises OutputTakenError if the file is to stay.
    """
    format_options = format_options or FormatOptions()
    if path is None or str(path) == "-":
        yield _stream(sys.stdout.buffer, format, format_options)
        return
    check_not_an_input(path, inputs)
    with ExitStack() as stack:
        if path.exists() and not path.is_file():
            with _creating(path):
                stream = stack.enter_context(path.open("wb"))
            yield _stream(stream, format, format_options)
            return

        def check() -> None:
            if overwrite:
                return
            if may_replace is None:
                check_replaceable(path)
            elif not may_replace(output.origin):
                raise _taken(path, "an earlier output of this document")

        if not overwrite:
            check_replaceable(path)
        target = path.resolve()
        with _creating(path):
            # It has no name, so no other command can write to it, and a kill leaves nothing behind.
            draft = stack.enter_context(tempfile.TemporaryFile(dir=target.parent))
        beside = Figures(target) if format == "md" else None
        if beside:
            stack.callback(beside.discard)
        output = Output(
            draft, format, True, beside if figures else None, format_options=format_options
        )
        yield output
        _publish(output, target, check)
        if beside:
            beside.keep()


def make_writable(path: Path, called: str, flag: str) -> None:
    """Create the folder that `flag` names, and raise PagestreamError if it cannot be written.

    `called` is how the error speaks of the folder.
    """
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise PagestreamError(
            f"cannot write in {called}: {error.strerror}; choose another {flag}"
        ) from error


def make_folder(path: Path, format: Format, drop_inputs: bool | None) -> None:
    """Create the folder for one output per document, and warn if figures will be missing."""
    make_writable(path, f"the folder {path}", "-o")
    if drop_inputs and format == "md":
        say(_NO_FIGURES)
