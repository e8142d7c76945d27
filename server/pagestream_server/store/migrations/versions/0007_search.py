"""Search terms that keep the marks which spell a word, and SQLite's index in shards."""

import sqlalchemy as sa
from alembic import op

from pagestream.v1.session_pb2 import Event
from pagestream_page.terms import terms, text_of

revision = "0007"
down_revision = "0006"

_SHARD_PAGES = 2048
_RESULTS = sa.text(
    "SELECT texts.id, terms, payload FROM texts "
    "JOIN events ON events.session = texts.session AND events.page = texts.page "
    "WHERE texts.id > :after ORDER BY texts.id LIMIT 200"
)
_UPDATE = sa.text("UPDATE texts SET terms = :terms WHERE id = :id")


def _renew_terms(connection: sa.Connection) -> None:
    after = 0
    while results := connection.execute(_RESULTS, {"after": after}).all():
        for text_id, old, payload in results:
            new = terms(text_of(Event.FromString(bytes(payload)).page))
            if new != old:
                connection.execute(_UPDATE, {"id": text_id, "terms": new})
        after = results[-1].id


def _shard_index(connection: sa.Connection) -> None:
    op.execute("DROP TRIGGER texts_added")
    op.execute("DROP TRIGGER texts_deleted")
    op.execute("DROP TABLE texts_index")
    op.execute(
        "CREATE TABLE texts_index_shards (shard INTEGER PRIMARY KEY, is_stale BOOLEAN NOT NULL)"
    )
    op.execute(f"INSERT INTO texts_index_shards SELECT DISTINCT id / {_SHARD_PAGES}, 0 FROM texts")
    for shard in connection.scalars(sa.text("SELECT shard FROM texts_index_shards")).all():
        op.execute(
            f"CREATE VIRTUAL TABLE texts_index_{shard} USING fts5"
            "(terms, content='', tokenize=ascii, detail=none, columnsize=0)"
        )
        op.execute(
            f"INSERT INTO texts_index_{shard} (rowid, terms) SELECT id, terms FROM texts "
            f"WHERE id >= {shard * _SHARD_PAGES} AND id < {(shard + 1) * _SHARD_PAGES}"
        )


def upgrade() -> None:
    connection = op.get_bind()
    _renew_terms(connection)
    if connection.dialect.name == "sqlite":
        _shard_index(connection)
