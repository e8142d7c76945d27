"""Changes that can be undone, and the parts, titles and thumbnails that the library lists.

Every session so far is `new`, so its parts and names are worked out when its tenant first lists.
"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def _session() -> sa.Column[str]:
    return sa.Column("session", sa.Text, sa.ForeignKey("sessions.key"), primary_key=True)


def _create_changes() -> None:
    op.create_table(
        "changes",
        _session(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("serial", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("first_page", sa.BigInteger, nullable=False),
        sa.Column("last_page", sa.BigInteger, nullable=False),
        sa.Column("is_undone", sa.Boolean, nullable=False),
        sa.Column("scan", sa.BigInteger),
        sa.Column("result", sa.LargeBinary),
        sa.Column("result_scan", sa.BigInteger),
        sa.Column("rotation", sa.BigInteger),
        sa.Column("language", sa.Text),
        sa.Column("reread_engine", sa.Text),
    )
    op.create_index("changes_by_expiry", "changes", ["expires_at"])


def _create_parts() -> None:
    numbers = "first_position", "last_position", "pages_flagged"
    texts = "version", "file_name", "title", "stem", "stem_source", "unique_stem"
    op.create_table(
        "parts",
        _session(),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("runs", sa.JSON, nullable=False),
        sa.Column("shares_file", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in numbers),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
    )


def upgrade() -> None:
    op.add_column("sessions", sa.Column("titles", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("sessions", sa.Column("listing", sa.Text, nullable=False, server_default="new"))
    op.add_column(
        "sessions",
        sa.Column("has_files_to_erase", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index("sessions_by_listing", "sessions", ["listing", "tenant", "created_at"])
    op.create_index("sessions_by_erasure", "sessions", ["has_files_to_erase"])
    op.add_column("inputs", sa.Column("undo_key", sa.Text, nullable=False, server_default=""))
    op.add_column("events", sa.Column("thumbnail", sa.LargeBinary))
    _create_changes()
    _create_parts()
