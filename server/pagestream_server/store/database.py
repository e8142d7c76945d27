"""Runs transactions on SQLite or PostgreSQL, off the event loop."""

import asyncio
import re
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError, SQLAlchemyError
from sqlalchemy.orm import Session

from pagestream_server.errors import StartupError, store_error
from pagestream_server.store.queries import Transaction
from pagestream_server.store.reserve import Reserve
from pagestream_server.store.schema import migrate

T = TypeVar("T")


def sqlite(url: sa.URL) -> sa.Engine:
    """Open an SQLite database, so that each commit is durable and each deletion overwrites."""
    engine = sa.create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=1", "secure_delete=1"):
            connection.execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        # SQLite has no row locks, so a write takes the database's before it reads.
        writing = connection.get_execution_options().get("writing")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine


class Database:
    """Runs functions as transactions, in threads. A database failure raises StoreError."""

    def __init__(self, url: str | sa.URL, lease: float, is_shared: bool = False) -> None:
        """Connect and migrate, blocking. `is_shared` says that other servers may use it too."""
        self.is_shared = is_shared
        # How many writes have ended, well or not. It is exact unless the database is shared.
        self.writes = 0
        try:
            backend = re.split("[+:]", str(url), maxsplit=1)[0]
            if backend not in ("sqlite", "postgresql", "postgres"):
                raise StartupError("--database takes a postgresql:// URL")
            self._is_sqlite, self._reserve, threads = backend == "sqlite", None, 1
            if self._is_sqlite:
                self._reserve = Reserve(Path(f"{sa.make_url(url).database}-reserve"))
                self._engine = sqlite(sa.make_url(url))
            else:
                from pagestream_server.store import postgres

                self._engine, threads = postgres.connect(str(url), lease), postgres.CONNECTIONS
            # So that a server can start on a full disk, to delete from it.
            self.release_reserve()
            self._writer = self._engine.execution_options(writing=True)
            with self._writer.execution_options(migrating=True).begin() as connection:
                migrate(connection)
            self._engine.dispose()
        except ModuleNotFoundError as error:
            raise StartupError(
                "PostgreSQL needs Pagestream's `cluster` extra; install it"
            ) from error
        except ValueError:
            # Its message could quote the password.
            raise StartupError("--database is not a valid URL; check its hosts and ports") from None
        except SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StartupError(f"cannot open the database ({cause}); check --database") from error
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="database")

    def _transact(self, work: Callable[[Transaction], T], writing: bool) -> T:
        bind = self._writer if writing else self._engine
        with Session(bind, expire_on_commit=False) as orm, orm.begin():
            return work(Transaction(orm, writing))

    def _write(self, work: Callable[[Transaction], T]) -> T:
        try:
            return self._transact(work, True)
        except IntegrityError:
            # Two servers opened the same session at once. This time `work` finds it.
            return self._transact(work, True)
        finally:
            self.writes += 1

    async def _run(self, call: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, call)
        except (SQLAlchemyError, sqlite3.Error) as error:
            raise store_error("database", getattr(error, "orig", None) or error) from error

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in a transaction that locks nothing, and return its result."""
        return await self._run(lambda: self._transact(work, False))

    async def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in a transaction that saves its changes, and return its result.

        All of `work` is durable when this returns. None of it is if `work` raises.
        """
        return await self._run(lambda: self._write(work))

    async def scrub(self) -> None:
        """Clear deleted rows out of SQLite's write-ahead log."""

        def truncate() -> None:
            with closing(self._engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

        if self._is_sqlite:
            await self._run(truncate)

    async def keep_reserve(self) -> None:
        """Set disk space aside, so that SQLite can delete on a full disk. Not for PostgreSQL."""
        if self._reserve:
            await self._run(self._reserve.keep)

    def release_reserve(self) -> None:
        """Free the disk space that `keep_reserve` set aside."""
        if self._reserve:
            self._reserve.release()

    def close(self) -> None:
        """Wait for the transactions under way, and close the connections."""
        self._threads.shutdown()
        self._engine.dispose()
