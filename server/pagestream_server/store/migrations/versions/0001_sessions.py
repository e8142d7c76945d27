"""Sessions, inputs and events."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _session() -> sa.Column[Any]:
    return sa.Column("session", sa.Text, sa.ForeignKey("sessions.key"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("id", sa.Text),
        *_required(sa.Text, "tenant", "model", "state", "feeder"),
        *_required(sa.JSON, "options", "labels", "ledger"),
        *_required(sa.Double, "created_at", "updated_at", "expires_at", "lease_expires_at"),
        *_required(sa.BigInteger, "next_sequence", "page_count", "pages_done", "pages_flagged"),
        *_required(sa.BigInteger, "last_event", "feed_epoch", "work_version", "lease_epoch"),
        *_required(sa.Boolean, "runnable"),
        sa.Column("lease_owner", sa.Text),
        sa.Column("sweep_at", sa.Double),
        sa.UniqueConstraint("tenant", "id", name="sessions_by_id"),
    )
    op.create_index("sessions_by_age", "sessions", ["tenant", "created_at"])
    op.create_index("sessions_by_runnable", "sessions", ["runnable"])
    op.create_index("sessions_by_expiry", "sessions", ["expires_at"])
    op.create_index("sessions_by_sweep", "sessions", ["sweep_at"])

    op.create_table(
        "inputs",
        _session(),
        sa.Column("sequence", sa.BigInteger, primary_key=True),
        *_required(sa.Text, "name", "sha256"),
        *_required(sa.BigInteger, "size", "first_page", "page_count", "end_page"),
        *_required(sa.JSON, "labels"),
        *_required(sa.Boolean, "flushed"),
        sa.Column("key", sa.Text),
        sa.Column("skip_detail", sa.Text),
    )
    op.create_index("inputs_by_page", "inputs", ["session", "end_page"])
    op.create_index("inputs_by_key", "inputs", ["session", "key"])

    op.create_table(
        "events",
        _session(),
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("page", sa.BigInteger),
        *_required(sa.LargeBinary, "payload"),
    )
    op.create_index("events_by_page", "events", ["session", "page"])
