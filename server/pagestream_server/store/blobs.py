"""Stores inputs and tails, in a folder or in S3. A blob is never changed once written."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from pagestream_server.errors import StartupError, store_error
from pagestream_server.store.data_dir import make_private
from pagestream_server.store.records import InputRecord

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig

T = TypeVar("T")

_THREADS, _PARTS_AT_ONCE = 16, 4
_SILENCE = timedelta(seconds=30)


def input_name(source: InputRecord) -> str:
    """Return the name of the blob that holds an input's file."""
    return f"{source.session}/inputs/{source.sequence}-{source.sha256}"


def input_sequence(name: str) -> int:
    """Return the sequence number in a name that `input_name` made."""
    return int(name.rpartition("/")[2].partition("-")[0])


def tail_name(session_key: str, lease_epoch: int, last_page: int) -> str:
    """Return the blob name of the tail that one lease saves after `last_page`."""
    return f"{session_key}/tails/{lease_epoch}-{last_page}"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _s3(url: str) -> S3Store:
    if os.environ.get("AWS_PROFILE") and not os.environ.get("AWS_ACCESS_KEY_ID"):
        raise StartupError(
            "AWS_PROFILE is set, but profiles cannot be read; unset it, or set the keys that "
            "`aws configure export-credentials --format env` prints"
        )
    options: ClientConfig = {"timeout": "10m", "connect_timeout": "5s", "read_timeout": _SILENCE}
    options["allow_http"] = True
    if bundle := os.environ.get("AWS_CA_BUNDLE"):
        options["root_certificate"] = Path(bundle).read_bytes()
    # Callers have retries of their own, and a client should hear of an outage.
    retries: RetryConfig = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
    return S3Store.from_url(url, client_options=options, retry_config=retries)


class Blobs:
    """Reads, writes and deletes blobs, off the event loop. A failure raises StoreError."""

    def __init__(self, location: str) -> None:
        """`location` is a folder, a file:// URL or an s3:// URL. S3 reads the AWS_* variables."""
        self._folder: Path | None = None
        self._store: ObjectStore
        # Of its own, so that a store that stalls holds up nothing else.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="blobs")
        try:
            if location.startswith("s3://"):
                self._store = _s3(location)
            elif "://" in location.removeprefix("file://"):
                raise StartupError("--blobs takes a folder or an s3:// URL")
            else:
                self._folder = Path(location.removeprefix("file://")).resolve()
                self._store = LocalStore(self._folder, mkdir=True)
                if self._folder.stat().st_mode & 0o077:
                    for session in self._folder.glob("[0-9a-f]" * 32):
                        make_private(session)
            self._ping()
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise StartupError(
                f"cannot open the blob store ({cause}); check --blobs and the AWS_* variables"
            ) from error

    def _ping(self) -> None:
        obstore.list_with_delimiter(self._store, "none")

    async def ping(self) -> None:
        """Raise StoreError unless the store answers, and has the bucket."""
        await self._run(self._ping)

    async def _run(self, call: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, call)
        except (BaseError, OSError) as error:
            # obstore has one type for every failure of a local disk, with the code in its text.
            code = re.search(r"\(os error (\d+)\)", str(error))
            cause = OSError(int(code[1]), os.strerror(int(code[1]))) if code else error
            raise store_error("blob store", cause) from error

    async def put(self, name: str, source: Path) -> None:
        """Copy a file to a blob, which is durable when this returns.

        If this is cancelled, the blob is still written before it ends.
        """

        def put() -> None:
            if self._folder is not None:
                (self._folder / name.partition("/")[0]).mkdir(0o700, exist_ok=True)
            obstore.put(self._store, name, source, max_concurrency=_PARTS_AT_ONCE)
            if self._folder is not None:
                make_private(self._folder / name)
                # obstore leaves a local file, and the folders that lead to it, in the page cache.
                for path in (Path(name), *Path(name).parents):
                    _sync(self._folder / path)

        putting = asyncio.ensure_future(self._run(put))
        try:
            await asyncio.shield(putting)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and a purge that follows must see the blob.
            await asyncio.gather(putting, return_exceptions=True)
            raise

    async def get(self, name: str, target: Path) -> bool:
        """Copy a blob to a file. False if there is no such blob."""

        def get() -> bool:
            try:
                blob = obstore.get(self._store, name)
            except FileNotFoundError:
                # S3 answers the same for a bucket that has gone, which is an outage.
                self._ping()
                return False
            with target.open("wb") as file:
                file.writelines(blob.stream())
            return True

        return await self._run(get)

    async def lend(self, name: str, target: Path) -> None:
        """Make a blob readable at `target`, if there is one. One in a folder is not copied."""
        if self._folder is None:
            await self.get(name, target)
        else:
            target.unlink(missing_ok=True)
            await self._run(partial(target.symlink_to, self._folder / name))

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            obstore.delete(self._store, name)

    async def delete(self, name: str) -> None:
        """Delete a blob. It is no error if there is none."""
        await self._run(lambda: self._delete(name))

    async def purge(self, prefix: str, only: Callable[[str], bool] | None = None) -> None:
        """Delete the blobs under a prefix: all of them, or those whose names `only` accepts."""

        def purge() -> None:
            if self._folder is None:
                for batch in obstore.list(self._store, prefix):
                    if names := list(filter(only, (blob["path"] for blob in batch))):
                        obstore.delete(self._store, names)
            # These also take the half-written files of a crash, which obstore's listing hides.
            elif only is None:
                with suppress(FileNotFoundError):
                    shutil.rmtree(self._folder / prefix)
            else:
                for path in (self._folder / prefix).glob("*"):
                    if only(f"{prefix}/{path.name}"):
                        path.unlink(missing_ok=True)

        await self._run(purge)
