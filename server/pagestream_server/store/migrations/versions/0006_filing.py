"""A session's title, split and turned pages, and the full-text index, with the pages so far."""

import sqlalchemy as sa
from alembic import op

from pagestream.v1.session_pb2 import Event
from pagestream_page.terms import terms, text_of

revision = "0006"
down_revision = "0005"

_SQLITE = (
    "CREATE VIRTUAL TABLE texts_index USING fts5"
    "(terms, content=texts, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)",
    "CREATE TRIGGER texts_added AFTER INSERT ON texts BEGIN "
    "INSERT INTO texts_index (rowid, terms) VALUES (new.id, new.terms); END",
    "CREATE TRIGGER texts_deleted AFTER DELETE ON texts BEGIN INSERT INTO texts_index "
    "(texts_index, rowid, terms) VALUES ('delete', old.id, old.terms); END",
)
_POSTGRESQL = (
    "CREATE INDEX texts_index ON texts USING gin (array_to_tsvector(string_to_array(terms, ' ')))",
)
_SESSIONS = sa.text("SELECT key, layout FROM sessions WHERE state != 'deleted' ORDER BY created_at")
_RESULTS = sa.text(
    "SELECT page, payload FROM events WHERE session = :key AND page > :after ORDER BY page LIMIT 50"
)


def upgrade() -> None:
    op.add_column("sessions", sa.Column("title", sa.Text, nullable=False, server_default=""))
    for name in "split", "rotations":
        op.add_column("sessions", sa.Column(name, sa.JSON, nullable=False, server_default="{}"))
    texts = op.create_table(
        "texts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("session", sa.Text, sa.ForeignKey("sessions.key"), nullable=False),
        sa.Column("page", sa.BigInteger, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("excluded", sa.Boolean, nullable=False),
        sa.UniqueConstraint("session", "page", name="texts_by_page"),
    )
    connection = op.get_bind()
    for statement in _SQLITE if connection.dialect.name == "sqlite" else _POSTGRESQL:
        op.execute(statement)
    for key, layout in connection.execute(_SESSIONS.columns(layout=sa.JSON)).all():
        after = 0
        while results := connection.execute(_RESULTS, {"key": key, "after": after}).all():
            rows = [
                {
                    "session": key,
                    "page": page,
                    "terms": terms(text_of(Event.FromString(bytes(payload)).page)),
                    "excluded": any(a <= page <= b for a, b in layout.get("excluded", ())),
                }
                for page, payload in results
            ]
            op.bulk_insert(texts, rows)
            after = results[-1].page
