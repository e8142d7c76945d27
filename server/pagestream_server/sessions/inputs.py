"""A session's uploaded files, copied or linked to the scratch folder while they are needed."""

import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_server.errors import store_error
from pagestream_server.store.blobs import Blobs, input_name
from pagestream_server.store.records import InputRecord
from pagestream_server.store.secrets import Vault


class InputFiles:
    """Keeps local copies of inputs for one reader, in a folder that `close` removes."""

    def __init__(self, blobs: Blobs, vault: Vault, scratch: Path) -> None:
        self._blobs, self._vault = blobs, vault
        self.folder = scratch / uuid.uuid4().hex
        # By sequence number, least recently fetched first.
        self.held: dict[int, InputRecord] = {}

    def _path(self, source: InputRecord) -> Path:
        return self.folder / f"input-{source.sequence}"

    def make_folder(self) -> Path:
        """Create the folder, and return it."""
        try:
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise store_error("scratch folder", error) from error
        return self.folder

    async def fetch(self, source: InputRecord) -> None:
        """Get an input from the blob store, unless it is here already."""
        if self.held.pop(source.sequence, None) is None and source.skip_detail is None:
            self.make_folder()
            await self._blobs.lend(input_name(source), self._path(source))
        self.held[source.sequence] = source

    def password(self, source: InputRecord) -> str | None:
        """Unseal an input's password: empty if it has none, and None if the key is missing."""
        return self._vault.open(source.password) if source.password else ""

    def open(self, source: InputRecord) -> InputFile:
        """Return a fetched input, ready for the render processes."""
        if not self._path(source).exists():
            raise UnreadableError("MISSING", "its file is missing from the blob store")
        if (password := self.password(source)) is None:
            raise UnreadableError(
                "PASSWORD_REQUIRED", "its password is under a key that is not in --secret-file"
            )
        return InputFile(self._path(source), password)

    def drop(self, unneeded: Callable[[InputRecord], bool]) -> None:
        """Delete the local copies that `unneeded` accepts."""
        for source in list(filter(unneeded, self.held.values())):
            del self.held[source.sequence]
            self._path(source).unlink(missing_ok=True)

    async def erase(self, source: InputRecord) -> None:
        """Delete an input from the blob store."""
        await self._blobs.delete(input_name(source))

    def close(self) -> None:
        """Delete all the local copies."""
        shutil.rmtree(self.folder, ignore_errors=True)
