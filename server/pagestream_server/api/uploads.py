"""Inputs on their way in, spooled to the scratch folder."""

import asyncio
import hashlib
import os
import time
import uuid
from pathlib import Path

from pagestream_server.errors import store_error
from pagestream_server.store.records import InputRecord

_KEPT_SECONDS = 300


class Upload:
    def __init__(self, folder: Path, header: InputRecord) -> None:
        self.header = header
        self.path = folder / f"upload-{uuid.uuid4().hex}"
        self.offset = 0
        self.touched = time.monotonic()

    async def write(self, data: bytes) -> None:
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

    async def sha256(self) -> str:
        def digest() -> str:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return await asyncio.to_thread(digest)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class BrokenUploads:
    """Uploads whose stream broke, kept a short while so that the next stream can resume them."""

    def __init__(self) -> None:
        self._by_session: dict[str, Upload] = {}

    def keep(self, upload: Upload) -> None:
        self.discard(upload.header.session)
        self._by_session[upload.header.session] = upload

    def take(self, key: str) -> Upload | None:
        return self._by_session.pop(key, None)

    def discard(self, key: str) -> None:
        if upload := self.take(key):
            upload.discard()

    async def sweep(self) -> None:
        for key, upload in list(self._by_session.items()):
            if time.monotonic() - upload.touched > _KEPT_SECONDS:
                self.discard(key)
