"""The fields that people have corrected."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("fields", sa.JSON, nullable=False, server_default="{}"))
