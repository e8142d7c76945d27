"""The server's own folder."""

import fcntl
import shutil
import uuid
from pathlib import Path

from pagestream_server.errors import StartupError

_SHARED_MEMORY = Path("/dev/shm")


class DataDir:
    """Held by one server at a time, so its `owner` may take back its leases without waiting."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (root / "owner").open("a+")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The inode tells a copied folder from its original.
            self._lock.seek(0)
            name = self._lock.read() or self._name_owner()
            self.owner = f"{name}-{root.stat().st_ino}"
            self.scratch = root / "scratch"
            in_memory = _SHARED_MEMORY if _SHARED_MEMORY.is_dir() else self.scratch
            self.tails = in_memory / f"pagestream-{self.owner}"
            self._clear()
            self.scratch.mkdir(mode=0o700)
            self.tails.mkdir(mode=0o700)
        except BlockingIOError:
            self._lock.close()
            raise StartupError(
                f"another server is using {root}; stop it, or choose another --data-dir"
            ) from None
        except OSError as error:
            raise StartupError(
                f"cannot use {error.filename or root} ({error.strerror}); check --data-dir"
            ) from error

    def _name_owner(self) -> str:
        name = uuid.uuid4().hex
        self._lock.write(name)
        self._lock.flush()
        return name

    def _clear(self) -> None:
        for folder in (self.tails, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        self._clear()
        self._lock.close()
