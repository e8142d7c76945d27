"""Expands the paths that `load` is given into files."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pagestream.errors import InputError
from pagestream.folder.files import FIGURES_MANIFEST, natural_key, page_files

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
OnError = Callable[[Path, InputError], object]


def _below(folder: Path, on_error: OnError) -> Iterator[Path]:
    try:
        files = page_files(folder)
    except InputError as error:
        on_error(folder, error)
        return
    yield from files
    for path in sorted(folder.iterdir(), key=lambda path: natural_key(path.name)):
        # Hidden folders, a NAS's thumbnails and the figures of an export hold no documents.
        is_searched = path.is_dir() and not (path.is_symlink() or path.name.startswith((".", "@")))
        if is_searched and not os.path.lexists(path / FIGURES_MANIFEST):
            yield from _below(path, on_error)


def as_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list, with `~` expanded, as a shell would have done."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [Path(path).expanduser() for path in given]


def find_files(paths: Iterable[Path], on_error: OnError) -> list[Path]:
    """List the files in order, each once. A folder stands for the images and PDFs below it."""
    files: list[Path] = []
    for path in paths:
        found = list(_below(path, on_error)) if path.is_dir() else [path]
        if not found:
            message = f"there is no image or PDF in {path}; name the folder that holds them"
            on_error(path, InputError(message, "UNREADABLE_FILE"))
        files += found
    return list(dict.fromkeys(files))
