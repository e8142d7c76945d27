"""Decides which files an agent may read: those that really lie under the given folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pagestream.errors import InputError
from pagestream.folder.files import is_page_name, natural_key
from pagestream.sources import OpenSource, open_source


class Folders:
    """Resolves an agent's paths, and refuses any that a link or `..` takes outside."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.roots = [root.resolve() for root in roots]

    def _holds(self, real: Path) -> bool:
        return any(real.is_relative_to(root) for root in self.roots)

    def resolve(self, name: str) -> Path:
        """Return the real path of a name, which is absolute or relative to one of the folders."""
        if not self.roots:
            raise InputError("no file may be read; start `pagestream mcp` with a FOLDER")
        try:
            real = [Path(os.path.realpath(root / os.path.expanduser(name))) for root in self.roots]  # noqa: PTH111
        except ValueError:
            raise InputError(f"{name!r} is no path; check it") from None
        # What is outside is not looked at, so the answer does not tell whether it exists.
        if not (inside := list(filter(self._holds, real))):
            allowed = ", ".join(map(str, self.roots))
            raise InputError(f"{name} is outside the folders that may be read, which are {allowed}")
        # realpath stops resolving at a loop of links, so what it gives is trusted only if it stays.
        found = (path for path in inside if os.path.realpath(path) == str(path))
        if existing := next(filter(os.path.exists, found), None):
            return existing
        raise InputError(f"{name} does not exist; list_files shows what there is")

    def file(self, name: str) -> Path:
        """Resolve the name of a regular file. Opening a pipe would never end."""
        if not (path := self.resolve(name)).is_file():
            raise InputError(f"{name} is not a file; list_files shows what there is")
        return path

    def open(self, name: str) -> OpenSource:
        """Open a file, and make sure that no link took its place meanwhile."""
        source = open_source(self.file(name), None)
        try:
            if not os.path.samestat(os.fstat(source.file.fileno()), self.file(name).lstat()):
                raise InputError(f"{name} changed while it was being opened; ask again")
        except BaseException:
            source.file.close()
            raise
        return source

    def documents(self, name: str = "") -> Iterator[Path]:
        """Yield the images and PDFs below one folder, or below them all."""
        tops = self.roots if self.roots and not name else [self.resolve(name)]
        for top in tops:
            if not top.is_dir():
                raise InputError(f"{name} is not a folder; read it, or name its folder")
            for parent, subfolders, names in os.walk(top):
                subfolders[:] = sorted((s for s in subfolders if s[0] not in ".@"), key=natural_key)
                for file_name in sorted(filter(is_page_name, names), key=natural_key):
                    path = Path(parent, file_name)
                    if self._holds(Path(os.path.realpath(path))) and path.is_file():
                        yield path
