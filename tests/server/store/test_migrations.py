"""Pods that start together."""

import asyncio

import psycopg
import pytest
import sqlalchemy as sa

from pagestream_server.store.database import Database
from pagestream_server.store.schema import migrate
from tests.fakes.engine import FakeEngine
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

WAITING = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


async def test_servers_wait_for_a_migration_under_way_and_do_not_repeat_it(cluster):
    (_, url, *_), _ = cluster.new_store()
    first = sa.create_engine(url.replace(":", "+psycopg:", 1), poolclass=sa.NullPool)
    with first.begin() as migrating, psycopg.connect(url, autocommit=True) as observer:
        migrate(migrating)
        others = asyncio.gather(*(asyncio.to_thread(Database, url, 15) for _ in range(2)))
        await eventually(lambda: observer.execute(WAITING).fetchone() == (2,))
    for database in await others:
        assert await database.read(lambda tx: tx.census({"": FakeEngine().info})) == (0, 0, 0, 0)
        database.close()
