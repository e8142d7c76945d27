"""A TCP relay on loopback that can drop connections, and refuse them."""

import asyncio
import contextlib
import threading


class Proxy:
    """Runs on a thread of its own, so that it also serves code that blocks the test's loop."""

    def __init__(self, *targets):
        self.targets = list(targets)
        self.down = False
        # Drop every connection once so many more bytes have gone to the target.
        self.cut_after = None
        self.forwarded = 0
        self._writers = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        opening = asyncio.start_server(self._relay, "127.0.0.1", 0)
        self._server = asyncio.run_coroutine_threadsafe(opening, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        async def close():
            self._server.close()
            self._cut()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.gather(*others, return_exceptions=True)

        self.down = True
        asyncio.run_coroutine_threadsafe(close(), self._loop).result(10)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self):
        self._loop.call_soon_threadsafe(self._cut)

    def _cut(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def _connect(self):
        """The first target that answers."""
        for target in [] if self.down else list(self.targets):
            with contextlib.suppress(OSError):
                return await asyncio.open_connection("127.0.0.1", int(target.rpartition(":")[2]))
        return None

    async def _relay(self, reader, writer):
        upstream = await self._connect()
        if upstream is None or self.down:
            writer.transport.abort()
            return
        ends = {writer, upstream[1]}
        self._writers |= ends

        async def copy(source, sink, counted):
            with contextlib.suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data)
                    await sink.drain()
                    if counted:
                        self._count(len(data))
            for end in ends:
                end.close()

        await asyncio.gather(copy(reader, upstream[1], True), copy(upstream[0], writer, False))
        self._writers -= ends

    def _count(self, size):
        self.forwarded += size
        if self.cut_after is not None:
            self.cut_after -= size
            if self.cut_after <= 0:
                self.cut_after = None
                self._cut()
