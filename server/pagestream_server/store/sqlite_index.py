"""Keeps SQLite's full-text index in shards, so that a deletion rewrites only a small part of it.

FTS5 keeps a deleted word on disk until its table is rewritten. Its `secure-delete` option needs
SQLite 3.42, which many systems lack. So each run of ids in `texts` has an FTS5 table of its own,
and `texts_index_shards` lists those tables and marks the ones that hold deleted words.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection

# A deletion rewrites a whole shard, and a search for a rare word asks every shard. At this size
# both take milliseconds. Stored indexes depend on it, so a change needs a migration.
SHARD_PAGES = 2048
_COLUMNS = "terms, content='', tokenize=ascii, detail=none, columnsize=0"

# The id of a row in `texts`, and its terms.
Entry = tuple[int, str]


def _table(shard: int) -> str:
    return f"texts_index_{shard}"


def _by_shard(entries: Iterable[Entry]) -> dict[int, list[Entry]]:
    grouped = defaultdict(list)
    for text_id, terms in sorted(entries):
        grouped[text_id // SHARD_PAGES].append((text_id, terms))
    return grouped


class SqliteIndex:
    """Runs the index's statements within a transaction."""

    def __init__(self, connection: Connection) -> None:
        self._run = connection.exec_driver_sql

    def add(self, entries: Iterable[Entry]) -> None:
        """Index rows that were added to `texts`."""
        for shard, rows in _by_shard(entries).items():
            listed = self._run("INSERT OR IGNORE INTO texts_index_shards VALUES (?, 0)", (shard,))
            if listed.rowcount:
                self._run(f"CREATE VIRTUAL TABLE {_table(shard)} USING fts5({_COLUMNS})")
            self._run(f"INSERT INTO {_table(shard)} (rowid, terms) VALUES (?, ?)", rows)

    def remove(self, entries: Iterable[Entry]) -> None:
        """Stop finding rows that were deleted from `texts`. Their words stay until `compact`."""
        for shard, rows in _by_shard(entries).items():
            table = _table(shard)
            self._run(f"INSERT INTO {table} ({table}, rowid, terms) VALUES ('delete', ?, ?)", rows)
            self._run("UPDATE texts_index_shards SET is_stale = 1 WHERE shard = ?", (shard,))

    def stale_shards(self) -> Sequence[int]:
        """List the shards that still hold deleted words."""
        return self._run("SELECT shard FROM texts_index_shards WHERE is_stale").scalars().all()

    def compact(self) -> None:
        """Rewrite the shards that hold deleted words, and drop those that have no page left."""
        for shard in self.stale_shards():
            table = _table(shard)
            ids = shard * SHARD_PAGES, (shard + 1) * SHARD_PAGES - 1
            if self._run("SELECT 1 FROM texts WHERE id BETWEEN ? AND ? LIMIT 1", ids).scalar():
                self._run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
                self._run("UPDATE texts_index_shards SET is_stale = 0 WHERE shard = ?", (shard,))
            else:
                self._run(f"DROP TABLE {table}")
                self._run("DELETE FROM texts_index_shards WHERE shard = ?", (shard,))

    def matches(
        self, words: Sequence[str], beginnings: Sequence[str], before: int | None
    ) -> Iterator[Sequence[int]]:
        """Yield the ids of the rows with all these words, and with words that begin in these ways.

        They come a shard at a time from the newest, without shards that are all above `before`.
        """
        wanted = " ".join([f'"{word}"' for word in words] + [f'"{start}"*' for start in beginnings])
        shards = self._run("SELECT shard FROM texts_index_shards ORDER BY shard DESC").scalars()
        for shard in shards.all():
            if before and shard * SHARD_PAGES >= before:
                continue
            ids = self._run(f"SELECT rowid FROM {_table(shard)}(?)", (wanted,)).scalars().all()
            if ids:
                yield ids
