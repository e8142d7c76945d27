"""Writes the folder of figures beside a Markdown file. It appears only if there are any."""

import hashlib
import itertools
import json
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import BinaryIO

from pagestream.folder.files import FIGURES_MANIFEST
from pagestream.transport.downloads import Figure

# Tells a folder that we wrote, and that nobody has changed, from one that holds someone's work.


def _digests(folder: Path) -> dict[str, str]:
    files = (path for path in folder.iterdir() if path.name != FIGURES_MANIFEST)
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


class Figures:
    """Collects a Markdown file's figures, and writes them to `folder` once that file is whole."""

    def __init__(self, markdown: Path) -> None:
        self._markdown = markdown
        # Until the Markdown is whole, they wait in a file that has no name.
        self._draft: BinaryIO | None = None
        self._places: dict[str, tuple[int, int]] = {}
        # The name goes to the server, for the links.
        stem = os.fsencode(markdown.stem)[:200].decode(errors="ignore")
        names = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        folders = (markdown.with_name(f"{stem}-figures{name}") for name in names)
        self.folder = next(f for f in folders if not os.path.lexists(f) or self._is_ours(f))

    def _is_ours(self, folder: Path) -> bool:
        """Whether it holds only the figures of the file that is about to be replaced."""
        try:
            manifest = json.loads((folder / FIGURES_MANIFEST).read_text())
            is_intact = manifest == {"for": self._markdown.name, "files": _digests(folder)}
        except (OSError, ValueError):
            return False
        return bool(is_intact) and self._markdown.exists() and not folder.is_symlink()

    def add(self, figure: Figure) -> None:
        """Hold a figure in a temporary file until `keep` or `discard`."""
        self._draft = self._draft or tempfile.TemporaryFile(dir=self.folder.parent)  # noqa: SIM115
        self._places[figure.name] = self._draft.tell(), self._draft.write(figure.data)

    def keep(self) -> None:
        """Write the figures to `folder`, in place of those of the file's earlier version."""
        if self._is_ours(self.folder):
            shutil.rmtree(self.folder)
        if self._draft is None:
            return
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder.parent) as private:
            (partial := Path(private, "figures")).mkdir()
            for name, (start, size) in self._places.items():
                self._draft.seek(start)
                (partial / name).write_bytes(self._draft.read(size))
            manifest = {"for": self._markdown.name, "files": _digests(partial)}
            (partial / FIGURES_MANIFEST).write_text(json.dumps(manifest))
            # It opens to those who may read the Markdown.
            readers = stat.S_IMODE(self._markdown.stat().st_mode) & 0o044
            partial.chmod(0o700 | readers | readers >> 2)
            partial.rename(self.folder)

    def discard(self) -> None:
        """Drop the figures that are held. A folder that was already written stays."""
        if self._draft:
            self._draft.close()
        self._draft, self._places = None, {}
