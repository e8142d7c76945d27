"""A new SQLite database is made without Alembic, and must be what the migrations would make."""

import sqlalchemy as sa

from pagestream_server.store import schema


def made_by(create):
    with sa.create_engine("sqlite://").begin() as connection:
        create(connection)
        inspector = sa.inspect(connection)

        def unordered(items, *keys):
            return sorted([str(item.get(key)) for key in keys] for item in items)

        return (
            connection.exec_driver_sql("SELECT * FROM alembic_version").all(),
            {
                table: (
                    unordered(
                        inspector.get_columns(table),
                        "name",
                        "type",
                        "nullable",
                        "default",
                        "primary_key",
                    ),
                    unordered(inspector.get_indexes(table), "name", "column_names", "unique"),
                    unordered(inspector.get_unique_constraints(table), "column_names"),
                    unordered(
                        inspector.get_foreign_keys(table),
                        "constrained_columns",
                        "referred_table",
                        "options",
                    ),
                )
                for table in inspector.get_table_names()
            },
            connection.exec_driver_sql(
                "SELECT name FROM sqlite_master WHERE type = 'trigger' "
                "OR sql LIKE '%AUTOINCREMENT%' OR sql LIKE '%WITHOUT ROWID%'"
            ).all(),
        )


def test_a_new_database_is_the_same_as_a_migrated_one():
    assert made_by(schema.migrate) == made_by(schema.run_migrations)
