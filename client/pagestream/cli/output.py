"""Where a document goes: stdout, or a file that appears only when it is whole."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from pagestream.aio import FORMATS, Format
from pagestream.errors import PagestreamError

_SUFFIXES: dict[str, Format] = {f".{name}": name for name in FORMATS} | {".markdown": "md"}


def choose_format(asked: Format | None, path: Path | None) -> Format:
    if asked or path is None:
        return asked or "md"
    suffix = path.suffix.lower()
    if suffix in (".pdf", ".html", ".htm", ".docx"):
        raise click.UsageError(f"cannot write {suffix} files; use one of .{', .'.join(FORMATS)}")
    return _SUFFIXES.get(suffix, "md")


@contextmanager
def open_output(path: Path | None, inputs: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    if path.exists() and any(map(path.samefile, inputs)):
        raise click.UsageError(f"{path} is one of the files to read; choose another output")
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    partial = target if in_place else target.with_name(f".{target.name}.partial")
    try:
        file = partial.open("wb")
    except OSError as error:
        raise PagestreamError(
            f"cannot write {path}: {error.strerror}; choose another -o"
        ) from error
    try:
        with file:
            yield file
        if not in_place:
            partial.replace(target)
    finally:
        if not in_place:
            partial.unlink(missing_ok=True)
