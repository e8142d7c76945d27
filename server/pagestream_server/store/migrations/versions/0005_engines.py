"""Which engine a session wants and why it waits, a cluster's engines, and results to use again."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in "engine", "guest", "waiting":
        op.add_column("sessions", sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.add_column(
        "sessions", sa.Column("reread_engines", sa.JSON, nullable=False, server_default="{}")
    )
    op.add_column("events", sa.Column("fingerprint", sa.Text))
    op.create_index("events_by_fingerprint", "events", ["fingerprint"])
    op.create_table(
        "engines",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
