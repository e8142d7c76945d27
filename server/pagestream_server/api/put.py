"""Takes one input beside any feed, and beside other such inputs."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from pagestream.v1 import service_pb2 as pb
from pagestream_page.inputs import UnreadableError
from pagestream_server import errors
from pagestream_server.api import messages
from pagestream_server.api.inspection import Inspector
from pagestream_server.api.intake import ack_of, record_of, refusal
from pagestream_server.api.service import SessionService
from pagestream_server.api.uploads import Upload, Uploads
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.tenant import Tenant
from pagestream_server.store.records import InputRecord

# How long an input waits for those before it, and between two looks.
_PATIENCE_SECONDS, _LOOK_SECONDS = 30, 0.05


@dataclass(frozen=True)
class Putter:
    """Serves PutInput. An input is given its number, or its turn, only once it has all come."""

    sessions: SessionService
    uploads: Uploads
    inspector: Inspector
    # So that this server's own inputs do not race for a session's next number.
    _turns: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def put(self, tenant: Tenant, requests: AsyncIterator[pb.PutInputRequest]) -> pb.Ack:
        """Store the input that the requests hold."""
        first = await anext(requests, pb.PutInputRequest())
        session = await self.sessions.get(tenant, messages.session_id(first.session_id))
        handle = Handle(session.key, first.session_id, tenant=tenant)
        new, wanted = record_of(session.key, first.header), first.header.sequence
        if wanted < 0:
            raise errors.InvalidRequestError("inputs are numbered from 1; give 0 for the next")
        half_sent = self.uploads.half_sent(tenant.name, but_session="")
        upload = self.uploads.begin(tenant.name, new)
        try:
            self.inspector.check_size(new.size)
            # Until its turn, it is checked as if it were the next.
            await self._room(
                handle, new, wanted if wanted <= session.next_sequence else 0, half_sent
            )
            await self._receive(upload, first.data, requests)
            password = messages.text("password", first.header.password)
            await self.inspector.inspect(tenant.name, new, upload.path, password)
            return await self._store(handle, new, wanted, upload.path)
        except UnreadableError as error:
            raise errors.InputRejectedError(refusal(new, error), cause=error.reason) from None
        finally:
            self.uploads.end(upload)

    async def _receive(
        self, upload: Upload, data: bytes, requests: AsyncIterator[pb.PutInputRequest]
    ) -> None:
        await upload.write(data)
        async for request in requests:
            if upload.offset + len(request.data) > upload.header.size:
                raise errors.InvalidRequestError("the file runs past the size in its header")
            await upload.write(request.data)
        await upload.check_digest()

    async def _room(
        self, handle: Handle, new: InputRecord, wanted: int, half_sent: int = 0
    ) -> int | None:
        """Number the input, if it is to be the next, and check it. None if it is a repeat."""
        while True:
            new.sequence = wanted or await self._next(handle)
            try:
                return await self.sessions.room_for(handle, new, half_sent)
            except errors.InputConflictError:
                if wanted or new.sequence == await self._next(handle):
                    raise

    async def _next(self, handle: Handle) -> int:
        return (await self.sessions.get(handle.tenant, handle.id)).next_sequence

    async def _store(self, handle: Handle, new: InputRecord, wanted: int, file: Path) -> pb.Ack:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while wanted > await self._next(handle) and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
        async with self._turns.setdefault(handle.key, asyncio.Lock()):
            while True:
                if (room := await self._room(handle, new, wanted)) is not None:
                    self.inspector.check_room(new, room)
                try:
                    stored = await self.sessions.add_input(
                        handle, new, None if room is None else file
                    )
                    return ack_of(new, *stored)
                except errors.InputConflictError:
                    # A feed, or another server, has just taken the number.
                    if wanted:
                        raise
