import time

import pytest

from pagestream.v1.document_pb2 import Page
from pagestream_server.scheduler.lease import LeaseLostError
from tests.support import pages


@pytest.mark.parametrize("lost_by", ["time", "takeover", "cancel"])
async def test_every_write_checks_the_lease(app, lost_by):
    server = app.server
    app.server.dispatcher.draining.set()
    session = await app.client.open("s")
    await session.push(pages.tiff([1, 2]))
    key = await server.database.read(lambda tx: tx.session_by_id("default", "s").key)
    lease = await server.leases.take(key, server.backends.roster)
    await lease.deliver(Page(number=1), True, False, "")

    def lapse(tx):
        tx.session(key).lease_expires_at = time.time()

    if lost_by == "time":
        await server.database.write(lapse)
        # Renewing comes too late.
        now = time.time()
        await server.database.write(
            lambda tx: tx.renew_leases(server.leases.owner, [key], now, 2e9)
        )
    elif lost_by == "takeover":
        assert await server.leases.take(key, server.backends.roster)
    else:
        await session.cancel()
    with pytest.raises(LeaseLostError):
        await lease.deliver(Page(number=2), True, False, "")
    assert (await session.status()).pages_done == 1
