"""Keeps scanned images on disk, with their order, until the server has them."""

import asyncio
import hashlib
import json
import logging
import os
import shutil
import time
import uuid
from dataclasses import asdict
from pathlib import Path

import platformdirs

from pagestream.scanner.device import EXIT_CODE
from pagestream.scanner.scan_output import IMAGE_SUFFIX, RAW_SUFFIX, convert
from pagestream.scanner.settings import ScannerError
from pagestream.scanner.stack import Side, Sides, Stack
from pagestream.support.locks import Lock

log = logging.getLogger("pagestream")

_RECORD = "scan.json"
_ORPHAN_SECONDS = 300


def _root() -> Path:
    return platformdirs.user_state_path("pagestream") / "scans"


def spool_folder(session_id: str) -> Path:
    """Return the folder for a session's unsent images, whether or not it exists."""
    return _root() / hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:24]


def unfinished() -> list[str]:
    """List the session ids of scans that were begun and not completed."""
    return sorted(json.loads(path.read_text())["session"] for path in _root().glob(f"*/{_RECORD}"))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Spool:
    """Stores one scan's images and progress on disk, so that the scan survives a crash."""

    def __init__(self, session_id: str, sides: Sides) -> None:
        self._session_id, self._sides = session_id, sides
        self.folder = spool_folder(session_id)
        self.stack = Stack(sides)
        # Starts each key, since a session can outlive a spool.
        self.nonce = uuid.uuid4().hex[:12]
        # The last sequence number that was acknowledged, and that of a skip that is under way.
        self.acknowledged = self.skip = 0
        # A batch was started, and its outcome is not yet in `stack`.
        self.is_in_batch = False

    async def open(self) -> None:
        """Lock the folder and load any earlier progress. Raises ScannerError if it is in use."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._ours = Lock(self.folder / "scan.lock")
        # scanimage inherits this one.
        self.device_lock = Lock(self.folder / "device.lock")
        try:
            await self._take_locks()
            self._recover()
        except BaseException:
            self.close()
            raise

    async def _take_locks(self) -> None:
        if not self._ours.take():
            raise ScannerError(
                f"another process is scanning into session {self._session_id}; stop it first"
            )
        if not self.device_lock.take():
            log.info("waiting for the scanner to end the batch that it was on")
        while not self.device_lock.take():
            if time.time() - self.folder.stat().st_mtime > _ORPHAN_SECONDS:
                raise ScannerError(
                    f"the scanimage that writes to {self.folder} has hung; end that process"
                )
            await asyncio.sleep(0.1)

    def _recover(self) -> None:
        if (path := self.folder / _RECORD).exists():
            record = json.loads(path.read_text())
            self.nonce, self.acknowledged, self.skip, self.is_in_batch = record["progress"]
            self.stack = Stack(**record["stack"])
            self.stack.ready = [Side(*side) for side in self.stack.ready]
        self.collect()
        stack = self.stack
        if stack.sides != self._sides and (stack.held or stack.fronts):
            raise ScannerError(
                f"session {self._session_id} is in the middle of a {stack.sides} stack; "
                "go on with that first"
            )
        stack.sides = self._sides
        self.save()

    def begin_batch(self) -> None:
        """Record that a batch is starting, and clear the last one's exit code."""
        (self.folder / EXIT_CODE).unlink(missing_ok=True)
        self.is_in_batch = True
        self.save()

    def end_batch(self, failed: bool) -> None:
        """Add the batch's last images, record how it ended, and delete unneeded images."""
        self.collect()
        if failed:
            self.stack.fail()
        else:
            self.stack.run_out()
        self.is_in_batch = False
        self.save()
        self.tidy()

    def path(self, image: int) -> Path:
        """Return the path of the image with this number."""
        return self.folder / f"{image}{IMAGE_SUFFIX}"

    def collect(self) -> None:
        """Add new images to the stack. scanimage names an image only once it is whole."""
        convert(self.folder)
        while (path := self.path(self.stack.last_image + 1)).exists():
            _sync(path)
            self.stack.land(self.stack.last_image + 1)

    def save(self) -> None:
        """Write the progress to disk, atomically and durably."""
        record = {
            "session": self._session_id,
            "progress": [self.nonce, self.acknowledged, self.skip, self.is_in_batch],
            "stack": asdict(self.stack),
        }
        (draft := self.folder / "draft").write_text(json.dumps(record))
        _sync(draft)
        draft.replace(self.folder / _RECORD)
        _sync(self.folder)

    def tidy(self) -> None:
        """Delete the images that are no longer needed. Call it only while scanimage is stopped."""
        needed = set(map(self.path, self.stack.images))
        for path in {
            *self.folder.glob(f"*{IMAGE_SUFFIX}*"),
            *self.folder.glob(f"*{RAW_SUFFIX}*"),
        } - needed:
            path.unlink()

    def close(self) -> None:
        """Release the locks. The folder stays."""
        self._ours.close()
        self.device_lock.close()

    def remove(self) -> None:
        """Delete the folder, with its images and its progress."""
        shutil.rmtree(self.folder, ignore_errors=True)
