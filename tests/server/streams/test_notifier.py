"""The way of a token through the server."""

import asyncio
from contextlib import aclosing, closing

from pagestream.v1.session_pb2 import Delta
from pagestream_server.sessions.handle import Handle
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.follow import follow
from pagestream_server.streams.notifier import Notifier, Text


def test_waiting_deltas_are_joined_only_where_one_goes_on_from_another():
    notifier = Notifier()
    texts = [(1, 1, 0, "a\U0001f600"), (1, 1, 2, "b"), (1, 1, 9, "gap"), (1, 2, 12, "again")]
    with (
        notifier.subscribe("key", wants_deltas=True) as one,
        notifier.subscribe("key", True) as other,
    ):
        for text in [*texts, (2, 2, 17, "next")]:
            notifier.publish("key", Text(*text))
        for reader in (one, other):
            taken = [reader.take_delta() for _ in range(4)]
            assert [(delta.offset, delta.text) for delta in taken] == [
                *((0, "a\U0001f600b"), (9, "gap"), (12, "again"), (17, "next"))
            ]


async def test_a_wait_ends_at_its_own_time_and_not_at_an_earlier_ones():
    notifier, clock = Notifier(), asyncio.get_running_loop().time
    with notifier.subscribe("key") as subscription:
        subscription.take_change()
        asyncio.get_running_loop().call_later(0.05, notifier.notify, "key")
        assert await subscription.wait(0.1)
        subscription.take_change()
        started = clock()
        assert not await subscription.wait(0.1)
        assert clock() - started >= 0.09


async def test_a_poll_reports_only_what_a_result_did_not():
    class Store:
        version = 5, 0, 0, 0
        is_shared, writes = True, 0

        async def read(self, _):
            return {"key": self.version}

    notifier, store = Notifier(), Store()
    with (
        notifier.subscribe("key") as reader,
        notifier.subscribe("key", wants_results=False) as runner,
    ):

        async def woken(version, result=None):
            store.version = version
            if result:
                notifier.notify_of_result("key", result)
            at_once = reader.take_change(), runner.take_change()
            await notifier.poll(store)
            return at_once, (reader.take_change(), runner.take_change())

        await woken((5, 0, 0, 0))
        assert await woken((6, 0, 0, 0), result=6) == ((True, False), (False, False))
        # Another server wrote an event, or took an input, just before the result.
        assert await woken((8, 0, 0, 0), result=8) == ((True, False), (True, True))
        assert await woken((9, 1, 0, 0), result=9) == ((True, False), (True, True))


async def test_a_database_that_is_not_shared_is_polled_only_after_a_write(tmp_path, monkeypatch):
    polls, notifier = [], Notifier()
    monkeypatch.setattr(Transaction, "versions", lambda _, keys: polls.append(keys) or {})
    with closing(Database(f"sqlite:///{tmp_path}/db", 10)) as database, notifier.subscribe("key"):
        for count in (1, 2):
            await database.write(lambda _: None)
            for _ in range(3):
                await notifier.poll(database)
            assert polls == [["key"]] * count


async def test_deltas_go_on_while_the_store_is_slow(app, monkeypatch):
    server = app.server
    await app.client.open("slow")
    (key,) = await server.database.read(
        lambda tx: [session.key for session in tx._orm.query(SessionRecord)]
    )
    async with aclosing(
        follow(server.database, server.notifier, Handle(key, "slow"), 0, deltas=True)
    ) as items:
        assert isinstance(await anext(items), SessionRecord)
        with monkeypatch.context() as patch:
            patch.setattr(server.database, "read", lambda _: asyncio.sleep(3600))
            server.notifier.notify(key)
            server.notifier.publish(key, Text(1, 1, 0, "text"))
            assert await asyncio.wait_for(anext(items), 10) == Delta(page=1, attempt=1, text="text")
