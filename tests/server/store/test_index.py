"""The search index: its shards on SQLite, and its migration on both databases."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from pagestream.v1 import service_pb2 as pb
from pagestream_page.terms import terms
from pagestream_server.store import database, sqlite_index
from pagestream_server.store.records import Record
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect, eventually
from tests.test_released import RELEASED, SPELLED_BY_MARKS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *zip(*SPELLED_BY_MARKS.values(), strict=True),
        ("\u0926\u093f\u0928", "\u0926\u093e\u0928"),
        ("\u0b95\u0bb2\u0bcd", "\u0b95\u0bbe\u0bb2\u0bcd"),
        ("\u30d1\u30f3", "\u30d0\u30f3"),
    ],
)
def test_words_that_differ_by_a_mark_are_different_terms(one, other):
    assert terms(one) != terms(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Cafe\u0301", "cafe"),
        ("\uff76\uff9e\uff7d", "\u30ac\u30b9"),
        ("\u304b\u3099", "\u304c"),
        ("\u05e9\u05b8\u05c1\u05dc\u05d5\u05b9\u05dd", "\u05e9\u05dc\u05d5\u05dd"),
        ("\u0643\u064e\u062a\u064e\u0628", "\u0643\u062a\u0628"),
        ("\u845b\U000e0100", "\u845b"),
    ],
)
def test_accents_points_and_widths_do_not_count(one, other):
    assert terms(one) == terms(other)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(sqlite_index, "SHARD_PAGES", 4)


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("pagestream.db*"))


def shards(folder):
    with closing(sqlite3.connect(folder / "pagestream.db")) as stored:
        numbers = [number for (number,) in stored.execute("SELECT shard FROM texts_index_shards")]
        return {
            n: stored.execute(f"SELECT * FROM texts_index_{n}_data").fetchall() for n in numbers
        }


@pytest.mark.usefixtures("small_shards")
async def test_a_deletion_rewrites_only_its_own_shards_and_leaves_no_word(tmp_path):
    async with running(tmp_path) as app:
        for name, count in ("old", 5), ("gone", 7), ("new", 7):
            await collect(app.client.read(pages.tiff(range(count)), name))
        await app.client.session("gone").correct(1, "", "zanzibar")
        await app.server.retention.sweep()
        before = shards(tmp_path)
        assert b"anzibar" in on_disk(tmp_path)
        await app.client.session("gone").delete()
        after = shards(tmp_path)
        assert b"anzibar" not in on_disk(tmp_path)
        assert before.keys() - after.keys() == {2, 5}
        assert [number for number in after if after[number] == before[number]] == [0, 4]
        assert len(await collect(app.client.search("chain"))) == 12


@pytest.mark.usefixtures("small_shards")
async def test_hits_come_in_order_across_shards(app):
    await collect(app.client.read(pages.tiff(range(11)), "long"))
    found, token = [], ""
    for _ in range(4):
        answer = await app.stub.Search(
            pb.SearchRequest(query="chain", page_size=3, page_token=token)
        )
        found += [hit.page for hit in answer.hits]
        token = answer.next_page_token
    assert (found, token) == (list(range(11, 0, -1)), "")


async def test_a_corrected_word_leaves_the_index_without_a_deletion(tmp_path):
    async with running(tmp_path) as app:
        await collect(app.client.read(pages.tiff([1, 2]), "s"))
        await app.client.session("s").correct(1, "", "ZANZIBAR")
        await app.client.session("s").correct(1, "ZANZIBAR", "Pemba")
        await eventually(lambda: b"anzibar" not in on_disk(tmp_path))


@pytest.mark.slow
async def test_postgresql_at_revision_0006_gets_the_new_terms(cluster, tmp_path):
    (_, url, *_), _ = cluster.new_store()
    sample = RELEASED / "store-0006/state/library/pagestream.db"
    old = sa.create_engine(f"sqlite:///file:{sample}?immutable=1&uri=true", poolclass=sa.NullPool)
    new = sa.create_engine(url.replace(":", "+psycopg:", 1), poolclass=sa.NullPool)
    with old.connect() as source, new.begin() as target:
        config = Config(attributes={"connection": target})
        migrations = Path(database.__file__).with_name("migrations")
        config.set_main_option("script_location", str(migrations))
        command.upgrade(config, "0006")
        stored = sa.MetaData()
        stored.reflect(target)
        for table in stored.sorted_tables:
            if table.name in Record.metadata.tables:
                for row in source.execute(sa.select(table)).mappings():
                    target.execute(sa.insert(table), dict(row))
    async with running(tmp_path, database=url, blobs=str(tmp_path / "blobs")) as app:
        for page, words in SPELLED_BY_MARKS.items():
            for word in words:
                assert [hit.page async for hit in app.client.search(word)] == [page]
