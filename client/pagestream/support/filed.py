"""Records which files a session's documents were written to.

A file's name may quote its document, and a session can be deleted where no command sees it. So the
record holds only digests of names. It is a JSON object on each line, and later lines win.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

import platformdirs


def digest(text: str) -> str:
    """Return what stands for a text in the record."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _folder(session_id: str) -> Path:
    return platformdirs.user_state_path("pagestream") / "filed" / digest(session_id)


def forget(session_id: str) -> None:
    """Drop the records of where a session's documents went."""
    shutil.rmtree(_folder(session_id), ignore_errors=True)


class FiledRecord:
    """Maps each file's name to the content that it was written with. Both are digests."""

    def __init__(self, session_id: str, destination: str) -> None:
        """Load a session's record for one `destination`: a folder, format and template."""
        self._path = _folder(session_id) / digest(destination)
        self.contents: dict[str, str] = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_text().splitlines():
                # A kill may have cut a line short.
                with suppress(ValueError):
                    self._load(json.loads(line))
        self._names = {content: name for name, content in self.contents.items()}

    def _load(self, entries: dict[str, str]) -> None:
        for name, content in entries.items():
            # The first format had the names themselves, which all have a suffix.
            if "." in name:
                self.contents[digest(name)] = content and digest(content)
            else:
                self.contents[name] = content

    def name_with(self, content: str) -> str | None:
        """Return the name of the file that was written with this content, if there is one."""
        name = self._names.get(content)
        return name if name and self.contents.get(name) == content else None

    def note(self, name: str, content: str) -> None:
        """Record a file. An empty `content` says that it is about to be written."""
        self.contents[name] = content
        self._names[content] = name
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write("\n" + json.dumps({name: content}))

    def keep_only(self, names: set[str]) -> None:
        """Drop every other file from the record, and write it as one line."""
        self.contents = {name: self.contents[name] for name in names}
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps(self.contents))
        draft.replace(self._path)
