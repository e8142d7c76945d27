"""Spools the files that clients are sending to the scratch folder."""

import asyncio
import hashlib
import os
import time
import uuid
from pathlib import Path

from pagestream_page.inputs import UnreadableError
from pagestream_server.errors import store_error
from pagestream_server.store.records import InputRecord

_KEPT_SECONDS = 300


class Upload:
    """Holds one file as it arrives. `offset` is where its next byte goes."""

    def __init__(self, folder: Path, tenant: str, header: InputRecord) -> None:
        self.tenant, self.header = tenant, header
        self.path = folder / f"upload-{uuid.uuid4().hex}"
        self.offset = 0
        self.touched = time.monotonic()

    async def write(self, data: bytes) -> None:
        """Write bytes at `offset`, and advance it. Raises StoreError if the disk fails."""

        def write(offset: int) -> None:
            with os.fdopen(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.seek(offset)
                file.write(data)

        try:
            await asyncio.to_thread(write, self.offset)
        except OSError as error:
            raise store_error("scratch folder", error) from error
        self.offset += len(data)
        self.touched = time.monotonic()

    async def check_digest(self) -> None:
        """Raise UnreadableError unless the spooled file is the one that its header announced."""

        def digest() -> str:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        if (self.offset, await asyncio.to_thread(digest)) != (self.header.size, self.header.sha256):
            raise UnreadableError("DIGEST_MISMATCH", "its bytes do not match its SHA-256")


class Uploads:
    """Tracks this server's half-sent files. One whose stream broke is kept briefly, to resume."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._all: set[Upload] = set()
        self._broken: dict[str, Upload] = {}

    def begin(self, tenant: str, header: InputRecord) -> Upload:
        """Start an upload, whose declared size counts towards `half_sent` from now on."""
        self._all.add(upload := Upload(self._folder, tenant, header))
        return upload

    def end(self, upload: Upload) -> None:
        """Forget an upload, and delete its file."""
        self._all.discard(upload)
        upload.path.unlink(missing_ok=True)

    def half_sent(self, tenant: str, but_session: str) -> int:
        """Count the bytes that a tenant's other sessions have here, or have said they will send."""
        return sum(
            upload.offset if upload is self._broken.get(key) else upload.header.size
            for upload in self._all
            if upload.tenant == tenant and (key := upload.header.session) != but_session
        )

    def keep(self, upload: Upload) -> None:
        """Keep an upload whose stream broke, in place of any that its session had kept."""
        self.discard(upload.header.session)
        self._broken[upload.header.session] = upload

    def take(self, key: str) -> Upload | None:
        """Hand over the upload that was kept for a session, to resume. None if there is none."""
        return self._broken.pop(key, None)

    def discard(self, key: str) -> None:
        """Delete the upload that was kept for a session, if there is one."""
        if upload := self.take(key):
            self.end(upload)

    async def sweep(self) -> None:
        """Delete the kept uploads that have not been written to for five minutes."""
        for key, upload in list(self._broken.items()):
            if time.monotonic() - upload.touched > _KEPT_SECONDS:
                self.discard(key)
