"""Handles the inbound half of a feed, and answers each request with its replies."""

from pathlib import Path

from pagestream.v1 import service_pb2 as pb
from pagestream_page.inputs import UnreadableError
from pagestream_server import errors
from pagestream_server.api import messages
from pagestream_server.api.inspection import Inspector
from pagestream_server.api.service import SessionService
from pagestream_server.api.uploads import Uploads
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.options import checked_rotation
from pagestream_server.settings import MIB
from pagestream_server.store.records import InputRecord

CREDIT = 8 * MIB
MAX_CHUNK = 2 * MIB
_NEXT_STEP = {
    "UNSUPPORTED_FORMAT": "convert it, for example to PNG or PDF",
    "PASSWORD_REQUIRED": "send it with its password",
    "INPUT_TOO_LARGE": "split it, or scan it at a lower resolution",
    "DIGEST_MISMATCH": "send it again once nothing is writing to it",
    "WRONG_PAGES": "choose other pages of it",
}


def record_of(session_key: str, header: pb.InputHeader) -> InputRecord:
    """Check a header, and return the input that it announces."""
    if len(header.sha256) != 32 or header.size < 0:
        raise errors.InvalidRequestError("a header needs the file's size and 32-byte SHA-256")
    replaces = header.replace_page if header.HasField("replace_page") else None
    if header.insert_after < 0 or (replaces is not None and replaces < 1):
        raise errors.InvalidRequestError("there is no such page; pages are numbered from 1")
    if header.undo_key and not header.HasField("correction"):
        raise errors.InvalidRequestError(
            "only a rescan or an insertion can be undone; leave the undo key out"
        )
    return InputRecord(
        session=session_key,
        sequence=header.sequence,
        name=messages.text("name", header.name),
        sha256=header.sha256.hex(),
        size=header.size,
        key=messages.text("key", header.key) or header.undo_key or None,
        undo_key=messages.text("undo key", header.undo_key, messages.MAX_KEY),
        labels=messages.labels(header.labels),
        selection=[[run[0], run[-1]] for run in messages.pages(header.pages, open_ended=True)],
        rotation=checked_rotation(header.rotation) if header.HasField("rotation") else None,
        replaces=replaces,
        insert_after=header.insert_after if header.HasField("insert_after") else None,
    )


def refusal(new: InputRecord, error: UnreadableError) -> str:
    """Say why an input was not taken, and what to do."""
    step = _NEXT_STEP.get(error.reason, "scan or save it again")
    return f"cannot read {new.name or f'input {new.sequence}'}: {error.cause}; {step}"


def ack_of(new: InputRecord, stored: InputRecord, is_repeat: bool) -> pb.Ack:
    """Acknowledge an input, which has the pages of `stored`."""
    pages = {"first_page": stored.first_page, "page_count": stored.page_count}
    return pb.Ack(sequence=new.sequence, duplicate=is_repeat, **pages)


class Intake:
    """Takes the inputs of one Feed stream. After a rejection, it waits for that input again."""

    def __init__(
        self, sessions: SessionService, uploads: Uploads, inspector: Inspector, feed: Handle
    ) -> None:
        self._sessions, self._uploads, self._inspector, self.feed = (
            sessions,
            uploads,
            inspector,
            feed,
        )
        self.upload = uploads.take(feed.key)
        # The sequence number of the last header, and whether its chunks are wanted.
        self._current: int | None = None
        self._receiving = False
        self._spent = 0
        # Of the last header: its password, and how many more pages the session could hold.
        self._password, self._room = "", 0
        self.rejected: pb.Rejected | None = None

    async def handle(self, request: pb.FeedRequest) -> list[pb.FeedResponse]:
        """Act on one request, and return its replies."""
        kind = request.WhichOneof("kind")
        if kind == "chunk":
            return [*await self._chunk(request.chunk), *self._credit(len(request.chunk.data))]
        if kind in (None, "attach"):
            raise errors.InvalidRequestError(
                "a feed takes one Attach, then headers, chunks, skips, flushes and a finish"
            )
        if kind in ("header", "skip"):
            sequence = request.header.sequence or request.skip.sequence
            if sequence < 1:
                raise errors.InvalidRequestError("an input has no sequence number; start at 1")
            self._current, self._receiving = sequence, False
            if self.rejected and sequence == self.rejected.sequence:
                self.rejected = None
        if self.rejected:
            return []
        if kind == "header":
            return await self._header(request.header)
        if kind == "skip":
            return await self._skip(request.skip)
        if kind == "flush":
            sequence = request.flush.after_sequence
            last_page = await self._sessions.flush(self.feed, sequence)
            return [
                pb.FeedResponse(flushed=pb.Flushed(after_sequence=sequence, last_page=last_page))
            ]
        finish = request.finish
        pages = finish.expected_pages if finish.HasField("expected_pages") else None
        session = await self._sessions.finish(self.feed, finish.last_sequence, pages)
        return [pb.FeedResponse(finished=pb.Finished(session=messages.session(session)))]

    def _credit(self, spent: int) -> list[pb.FeedResponse]:
        self._spent += spent
        if self._spent < CREDIT // 2:
            return []
        returned, self._spent = self._spent, 0
        return [pb.FeedResponse(credit=pb.Credit(bytes=returned))]

    async def _header(self, header: pb.InputHeader) -> list[pb.FeedResponse]:
        new, tenant = record_of(self.feed.key, header), self.feed.tenant.name
        half_sent = self._uploads.half_sent(tenant, self.feed.key)
        # It counts while the store is asked, or headers that came together would all pass.
        claim = self._uploads.begin(tenant, new)
        try:
            room = await self._sessions.room_for(self.feed, new, half_sent)
        finally:
            self._uploads.end(claim)
        if room is None:
            return await self._acknowledge(new)
        self._password, self._room = messages.text("password", header.password), room
        try:
            self._inspector.check_size(new.size)
        except UnreadableError as error:
            return self._reject(new, error)
        held = self.upload.header if self.upload else None
        if self.upload and held and (held.sha256, held.size) == (new.sha256, new.size):
            self.upload.header = new
        else:
            self.drop_upload()
            self.upload = self._uploads.begin(tenant, new)
        self._receiving = True
        return []

    async def _skip(self, skip: pb.Skip) -> list[pb.FeedResponse]:
        self.drop_upload()
        new = InputRecord(
            session=self.feed.key,
            sequence=skip.sequence,
            name=messages.text("name", skip.name),
            skip_detail=messages.text("detail", skip.detail, 1024),
            page_count=1,
        )
        if await self._sessions.room_for(self.feed, new) == 0:
            raise errors.InvalidRequestError(
                f"{self._inspector.page_limit}; go on in a new session"
            )
        return await self._acknowledge(new)

    async def _chunk(self, chunk: pb.Chunk) -> list[pb.FeedResponse]:
        if chunk.sequence != self._current:
            raise errors.InvalidRequestError(
                f"a chunk of input {chunk.sequence} came without its header; send that first"
            )
        upload = self.upload
        if not self._receiving or upload is None:
            return []
        new = upload.header
        if chunk.offset not in (0, upload.offset):
            raise errors.OffsetGapError(
                f"a chunk of input {new.sequence} starts at byte {chunk.offset}; "
                f"send from byte {upload.offset}",
                expected=upload.offset,
            )
        if len(chunk.data) > MAX_CHUNK or chunk.offset + len(chunk.data) > new.size:
            raise errors.InvalidRequestError(
                f"a chunk of input {new.sequence} is over 2 MiB, or runs past the header's size"
            )
        upload.offset = chunk.offset
        await upload.write(chunk.data)
        if upload.offset < new.size:
            return []
        self._receiving = False
        try:
            await upload.check_digest()
            tenant = self.feed.tenant.name
            await self._inspector.inspect(tenant, new, upload.path, self._password)
            self._inspector.check_room(new, self._room)
            return await self._acknowledge(new, upload.path)
        except UnreadableError as error:
            return self._reject(new, error)
        finally:
            self.drop_upload()

    async def _acknowledge(
        self, new: InputRecord, file: Path | None = None
    ) -> list[pb.FeedResponse]:
        added = await self._sessions.add_input(self.feed, new, file)
        return [pb.FeedResponse(ack=ack_of(new, *added))]

    def _reject(self, new: InputRecord, error: UnreadableError) -> list[pb.FeedResponse]:
        message = refusal(new, error)
        self.rejected = pb.Rejected(sequence=new.sequence, reason=error.reason, message=message)
        return [pb.FeedResponse(rejected=self.rejected)]

    def drop_upload(self) -> None:
        """Delete the half-sent file, if there is one."""
        if self.upload is not None:
            self._uploads.end(self.upload)
            self.upload = None
