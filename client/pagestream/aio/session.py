"""Sends a session its files, and changes its pages."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self, Unpack

from pagestream import convert, errors, ranges
from pagestream.aio.reader import SessionReader
from pagestream.options import (
    InputOptions,
    PutOptions,
    RetryOptions,
    given_options,
)
from pagestream.ranges import Pages
from pagestream.results import (
    Page,
    Receipt,
    SessionInfo,
)
from pagestream.sources import OpenSource, Source, open_source
from pagestream.transport import feeder
from pagestream.transport.connection import Connection
from pagestream.v1 import fields_pb2, library_pb2
from pagestream.v1 import service_pb2 as pb


class AsyncSession(SessionReader):
    """Sends one document's files and fetches its results.

    Every method reconnects after a lost connection, and resumes where it was.
    """

    def __init__(self, connection: Connection, session_id: str) -> None:
        super().__init__(connection, session_id)
        self._feeder = feeder.Feeder(connection, session_id)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the upload stream. The session stays open, and its pages are still read."""
        self._feeder.detach()

    async def _send(
        self,
        source: Source | OpenSource,
        given: dict[str, Any],
        upload: Callable[[pb.InputHeader, OpenSource], Awaitable[pb.Ack]],
    ) -> Receipt:
        if "pages" in given:
            given["pages"] = ranges.to_messages(ranges.from_argument(given["pages"]))
        opened = await asyncio.to_thread(open_source, source, given.pop("name", None))
        with opened.file:
            header = pb.InputHeader(
                size=opened.size, sha256=opened.sha256, name=opened.name, **given
            )
            return convert.to_receipt(await upload(header, opened))

    async def _feed(self, source: Source, options: InputOptions, **correction: int) -> Receipt:
        given = given_options(options, InputOptions, "input") | correction
        return await self._send(source, given, self._feeder.push)

    async def put(self, source: Source | OpenSource, **options: Unpack[PutOptions]) -> Receipt:
        """Send a file as `push` does, but beside other senders, none of which it fences.

        With a `sequence`, it waits a while for the inputs before it.
        """
        names = {"replace": "replace_page", "after": "insert_after"}
        given = {names.get(k, k): v for k, v in given_options(options, PutOptions, "input").items()}
        if "sequence" not in given:
            given.setdefault("key", given.get("undo_key") or uuid.uuid4().hex)
        return await self._send(source, given, partial(feeder.put, self._connection, self.id))

    async def push(self, source: Source, **options: Unpack[InputOptions]) -> Receipt:
        """Send an image or a PDF. Returns once it is stored durably, before it is read."""
        return await self._feed(source, options)

    async def replace(
        self, number: int, source: Source, **options: Unpack[InputOptions]
    ) -> Receipt:
        """Send a rescan of the page with this number, which then gets a new revision."""
        return await self._feed(source, options, replace_page=number)

    async def insert(
        self, source: Source, *, after: int, **options: Unpack[InputOptions]
    ) -> Receipt:
        """Send pages that follow the page numbered `after`, or with 0 that come first."""
        return await self._feed(source, options, insert_after=after)

    async def exclude(self, numbers: Pages, *, undo: bool = False) -> SessionInfo:
        """Leave pages out of the document, or with `undo` bring them back."""
        pages = ranges.to_messages(ranges.from_argument(numbers))
        request = pb.ExcludePagesRequest(pages=pages, undo=undo)
        return convert.to_session((await self._call(self._stub.ExcludePages, request)).session)

    async def move(self, numbers: int | range, *, after: int) -> SessionInfo:
        """Put a page, or a range of them, behind the page numbered `after`, or with 0 in front."""
        [pages] = ranges.to_messages(ranges.from_argument(numbers))
        request = pb.MovePagesRequest(pages=pages, after=after)
        return convert.to_session((await self._call(self._stub.MovePages, request)).session)

    async def retry(
        self, numbers: Pages | None = None, **options: Unpack[RetryOptions]
    ) -> list[int]:
        """Have these pages, or else the flagged ones, read again. Returns their numbers at once."""
        pages = None if numbers is None else ranges.to_messages(ranges.from_argument(numbers))
        request = pb.RetryPagesRequest(pages=pages, **given_options(options, RetryOptions, "retry"))
        response = await self._call(self._stub.RetryPages, request)
        return [number for run in ranges.from_messages(response.pages) for number in run]

    async def correct(
        self,
        number: int,
        old: str = "",
        new: str = "",
        *,
        place: tuple[int, int] | None = None,
        accept: bool = False,
        confirm: tuple[int, int, str] | None = None,
        undo_key: str | None = None,
    ) -> Page:
        """Replace the text `old` on a page by `new`, and return the page's new revision.

        It must stand there once, or be all the text of the block and cell that `place` names.
        Raises ConflictError if it does not. With `accept`, the page is no longer flagged.
        `confirm` takes the block, offset and text of one word that is no longer to be doubtful.
        """
        word = confirm and pb.DoubtfulWord(block=confirm[0], offset=confirm[1], text=confirm[2])
        request = pb.CorrectPageRequest(
            number=number,
            old_text=old,
            new_text=new,
            place=pb.TextPlace(block=place[0], cell=place[1]) if place else None,
            accept=accept,
            confirm=word,
            key=undo_key or uuid.uuid4().hex[:16],
            undo_key=undo_key or "",
        )
        return convert.to_page((await self._call(self._stub.CorrectPage, request)).page)

    async def undo(self, key: str) -> SessionInfo:
        """Take back the correction, retry, rescan or insertion that was given this `undo_key`.

        Raises ConflictError if its page has been changed since, or if it is over an hour old.
        """
        request = pb.UndoChangeRequest(key=key)
        return convert.to_session((await self._call(self._stub.UndoChange, request)).session)

    async def rename(self, title: str, *, part: int = 0) -> SessionInfo:
        """Give the session a title, or its document that has the page numbered `part`."""
        request = pb.RenameSessionRequest(title=title, page=part)
        return convert.to_session((await self._call(self._stub.RenameSession, request)).session)

    async def split(
        self,
        rule: str | None = None,
        *,
        before: Iterable[int] = (),
        join: Iterable[int] = (),
        replace: bool = False,
    ) -> SessionInfo:
        """Divide the session into documents by a rule, such as "blank", "barcode" or "every:2".

        Whatever the rule, the pages numbered `before` begin a document, and those in `join` do not.
        They add to the pages that were named earlier, unless this is to `replace` the whole split.
        """
        request = pb.SplitSessionRequest(rule=rule, before=before, joined=join, replace=replace)
        return convert.to_session((await self._call(self._stub.SplitSession, request)).session)

    async def correct_field(self, number: int, name: str, value: object) -> None:
        """Set a built-in field of the document that has the page with this number.

        The value survives a new reading. "" says that there is none, and None withdraws it.
        """
        typed = None if value is None else str(value)
        request = fields_pb2.CorrectFieldRequest(number=number, name=name, value=typed)
        await self._call(self._stub.CorrectField, request)

    async def skip(
        self, name: str = "", detail: str = "", *, sequence: int | None = None
    ) -> Receipt:
        """Record a failed page in place of a sheet that cannot be sent."""
        skip = pb.Skip(sequence=sequence or 0, name=name, detail=detail[:1024])
        return convert.to_receipt(await self._feeder.skip(skip))

    async def flush(self) -> int:
        """Have every page so far read without waiting for more. Returns the last one's number."""
        return (await self._feeder.flush()).last_page

    async def finish(self, expected_pages: int | None = None) -> SessionInfo:
        """Tell the server that no more pages will come. Does not wait for them to be read.

        Raises ConflictError if `expected_pages` is given and the session has another count.
        """
        return convert.to_session((await self._feeder.finish(expected_pages)).session)

    async def cancel(self) -> SessionInfo:
        """Stop reading. The results so far are kept."""
        response = await self._call(self._stub.CancelSession, pb.CancelSessionRequest())
        return convert.to_session(response.session)

    async def delete_document(self, part: int, version: str = "") -> None:
        """Delete, of a session that is split, the document that has the page numbered `part`.

        Raises DocumentChangedError if a `version` is given and the document has another.
        """
        request = library_pb2.DeleteDocumentRequest(page=part, version=version)
        await self.status()
        # It was there just now, so this is a repeat of a call that deleted its last document.
        with suppress(errors.SessionNotFoundError):
            await self._call(self._stub.DeleteDocument, request)

    async def delete(self) -> None:
        """Delete the session, with its files and results. If it has expired, free its id."""
        try:
            await self.status()
        except errors.SessionNotFoundError as error:
            if "expired" not in error.metadata:
                raise
        self._feeder.detach()
        # It was there just now, so this is a repeat whose first reply was lost.
        with suppress(errors.SessionNotFoundError):
            await self._call(self._stub.DeleteSession, pb.DeleteSessionRequest())
