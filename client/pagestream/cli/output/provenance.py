"""Tells the files that Pagestream wrote, and that nobody has changed since, from all others.

Each output leaves a record under its digest, with a line for each origin that those bytes have had.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from pagestream.cli.output.screen import say
from pagestream.ranges import Runs


@dataclass(frozen=True)
class Origin:
    """Says what an output was made from."""

    # The digests of the files that it was read from.
    sources: frozenset[str] = frozenset()
    # A word for which of their pages it holds. It is empty if it holds them all.
    part: str = ""
    # A word for the session that filed it as one of its documents.
    writer: str = ""
    # The number of that document's first page in the session, or 0 if it is not known.
    page: int = 0

    @classmethod
    def parse(cls, line: str) -> "Origin":
        """Read a line of a record."""
        words = line.split()
        named = dict(word.split("=", 1) for word in words if "=" in word)
        sources = frozenset(word for word in words if "=" not in word)
        return cls(
            sources, named.get("part", ""), named.get("writer", ""), int(named.get("page", 0))
        )

    def __str__(self) -> str:
        named = {"part": self.part, "writer": self.writer, "page": self.page}
        return " ".join([*sorted(self.sources), *(f"{k}={v}" for k, v in named.items() if v)])


def part_of(pages: Runs | None) -> str:
    """Return an origin's `part` for a choice of pages, or for all with None."""
    return ",".join(f"{run[0]}-{run[-1]}" for run in pages or ())


def digest(path: Path) -> str:
    """Return a file's SHA-256 in hex.

    It is empty for a file that cannot be read, and for a pipe, which can be read only once.
    """
    try:
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        pass
    return ""


def _folder() -> Path:
    return platformdirs.user_state_path("pagestream") / "outputs"


def record(path: Path, origin: Origin) -> None:
    """Record that this file is an output with this origin, or warn if that fails."""
    if origin in origins(path):
        return
    try:
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with (_folder() / digest(path)).open("a") as file:
            file.write(f"{origin}\n")
    except OSError as error:
        say(
            f"cannot note this output in {_folder()} ({error.strerror}), "
            "so replacing it will take --overwrite"
        )


def origins(path: Path) -> list[Origin]:
    """Return each origin that a file's bytes were written with. It has none if it is no output."""
    try:
        return list(map(Origin.parse, (_folder() / digest(path)).read_text().splitlines()))
    except OSError:
        return []


def sources_of(path: Path) -> list[frozenset[str]]:
    """Return the digests of the source files of each of a file's origins."""
    return [origin.sources for origin in origins(path)]


def may_replace(path: Path, sources: Collection[str] | None = None, part: str = "") -> bool:
    """Return whether `path` is absent, empty, or an unchanged earlier output.

    With `sources`, it must be an output of that `part` of those same files.
    """
    if not path.exists():
        return True
    if path.is_file() and not path.stat().st_size:
        return True
    return any(
        sources is None or (origin.sources <= set(sources) and origin.part == part)
        for origin in origins(path)
    )
