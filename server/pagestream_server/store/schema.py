"""Brings a database to the newest revision of the schema."""

from pathlib import Path

import sqlalchemy as sa

from pagestream_server.errors import StartupError
from pagestream_server.store.records import Record

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x70616765
# The tables that no record describes.
_OTHER_SQLITE_TABLES = (
    "CREATE TABLE texts_index_shards (shard INTEGER PRIMARY KEY, is_stale BOOLEAN NOT NULL)",
    "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)",
)


def run_migrations(connection: sa.Connection) -> None:
    """Have Alembic run the migrations that the database lacks."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def migrate(connection: sa.Connection) -> None:
    """Upgrade the schema to the newest revision. Raises StartupError if it is newer still.

    Alembic takes longer than a page does, so a new or current SQLite database goes without it.
    """
    is_sqlite = connection.dialect.name == "sqlite"
    if not is_sqlite:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    known = [file.name.partition("_")[0] for file in (_MIGRATIONS / "versions").glob("[0-9]*.py")]
    tables, current = sa.inspect(connection).get_table_names(), None
    if "alembic_version" in tables:
        current = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if current not in (None, *known):
        raise StartupError(
            f"the database is at revision {current}, which a newer Pagestream wrote, and this one "
            f"knows only those up to {max(known)}; upgrade it, or restore an older backup"
        )
    if is_sqlite and not tables:
        Record.metadata.create_all(connection, checkfirst=False)
        for statement in _OTHER_SQLITE_TABLES:
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (max(known),))
    elif current != max(known):
        run_migrations(connection)
