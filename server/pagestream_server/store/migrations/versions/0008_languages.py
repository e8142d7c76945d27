"""The languages in which a person has asked for single pages to be read."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("languages", sa.JSON, nullable=False, server_default="{}"))
