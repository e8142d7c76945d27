"""Implements the methods of PagestreamService."""

import asyncio
import functools
import itertools
import logging
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc

from pagestream import ranges
from pagestream.v1 import fields_pb2, library_pb2
from pagestream.v1 import service_pb2 as pb
from pagestream.v1.document_pb2 import Document, Split
from pagestream.v1.session_pb2 import Delta, Event, Heartbeat
from pagestream_page import terms
from pagestream_server import logs
from pagestream_server.api import messages
from pagestream_server.api.feed import Feed
from pagestream_server.api.inspection import Inspector
from pagestream_server.api.library import LibraryService
from pagestream_server.api.put import Putter
from pagestream_server.api.security.access import Access
from pagestream_server.api.service import SessionService
from pagestream_server.api.uploads import Uploads
from pagestream_server.document.export.writers import WRITERS
from pagestream_server.document.matches import matches
from pagestream_server.document.split.separator_sheets import PATCH
from pagestream_server.errors import ApiError, InternalError, InvalidRequestError
from pagestream_server.fair_queue import Requester
from pagestream_server.metrics import Metrics
from pagestream_server.sessions import corrections, state
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.tenant import Tenant
from pagestream_server.settings import MIB
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams import follow
from pagestream_server.streams.export import Export
from pagestream_server.streams.fields import Extractor
from pagestream_server.streams.images import Images
from pagestream_server.streams.readers import Readers

log = logging.getLogger(__name__)

# On one page. A search for a single letter may have more, which would not fit in a message.
_MAX_MATCHES = 1000
# Entries in each list of a session's details.
_DETAILS, _DETAILS_WHEN_LISTED = 1000, 10
# Well under the 4 MiB that gRPC clients accept by default.
_RESPONSE_BYTES = MIB
# The longest side of a page's image, in pixels.
_EDGES, _USUAL_EDGE = range(16, 2401), 1600

Context = grpc.aio.ServicerContext[Any, Any]
Request = TypeVar("Request")
Response = TypeVar("Response")
Item = TypeVar("Item")


def rpc(
    method: Callable[["Servicer", Tenant, Request, Context], Awaitable[Response]],
) -> Callable[["Servicer", Request, Context], Coroutine[Any, Any, Response]]:
    """Wrap a method, so that it is given its caller's tenant and its errors get their status."""

    @functools.wraps(method)
    async def call(self: "Servicer", request: Request, context: Context) -> Response:
        try:
            tenant = self.access.tenant(context)
            logs.session_id.set(getattr(request, "session_id", "")[:128] or None)
            return await method(self, tenant, request, context)
        except ApiError as refusal:
            error = refusal
        except grpc.aio.BaseError:
            # The client left in the middle of a write.
            raise asyncio.CancelledError from None
        except Exception:
            log.exception("%s failed", method.__name__)
            error = InternalError("the server failed; see its log")
        self.metrics.call_failed(error.reason)
        return await context.abort_with_status(messages.status(error))

    return call


def _session_cursor(token: str) -> tuple[float, str]:
    created, key = token.split(" ")
    return float(created), bytes.fromhex(key).hex()


def _hit_cursor(token: str) -> int:
    return min(max(int(token), 1), sys.maxsize)


def _split_for(
    session: SessionRecord, request: pb.ListDocumentsRequest | fields_pb2.ExtractFieldsRequest
) -> Split:
    own = Split(**session.split)
    return (
        Split(rule=request.rule) if request.HasField("rule") and request.rule != own.rule else own
    )


async def _with_heartbeats(
    items: AsyncIterator[Item],
    send: Callable[[Item | None], Awaitable[None]],
    close: Callable[[], None] = lambda: None,
) -> None:
    """Send the items, and None while there is none to give."""
    waiting = asyncio.ensure_future(anext(items, None))
    try:
        while True:
            await asyncio.wait([waiting], timeout=follow.HEARTBEAT_SECONDS)
            if not waiting.done():
                await send(None)
                continue
            if (item := waiting.result()) is None:
                return
            await send(item)
            waiting = asyncio.ensure_future(anext(items, None))
    finally:
        waiting.cancel()
        # It may still be fetching a file.
        waiting.add_done_callback(lambda _: close())


async def _send_bytes(context: Context, response: Callable[..., Any], part: bytes | None) -> None:
    for at in range(0, len(part or b"") or 1, _RESPONSE_BYTES):
        await context.write(response(data=(part or b"")[at : at + _RESPONSE_BYTES]))


async def _exported(document: Export, format: int) -> AsyncIterator[bytes]:
    await document.find_starts()
    async for part in WRITERS[format](document):
        if part:
            yield part


@dataclass(frozen=True)
class Servicer:
    """Implements the RPCs, which `proto/pagestream/v1/service.proto` documents."""

    sessions: SessionService
    library: LibraryService
    readers: Readers
    extractor: Extractor
    uploads: Uploads
    inspector: Inspector
    putter: Putter
    images: Images
    access: Access
    metrics: Metrics
    describe: Callable[[], Awaitable[pb.GetServerInfoResponse]]

    @rpc
    async def OpenSession(self, tenant: Tenant, request: pb.OpenSessionRequest, _: Context) -> Any:
        session = await self.sessions.open(
            tenant,
            request.session_id and messages.session_id(request.session_id),
            request.options if request.HasField("options") else None,
            messages.labels(request.labels),
        )
        return pb.OpenSessionResponse(session=messages.session(session))

    @rpc
    async def GetSession(self, tenant: Tenant, request: pb.GetSessionRequest, _: Context) -> Any:
        session_id = messages.session_id(request.session_id)
        if request.brief:
            session = await self.sessions.get(tenant, session_id)
            return pb.GetSessionResponse(session=messages.session(session))
        found = await self.sessions.describe(tenant, session_id, _DETAILS)
        return pb.GetSessionResponse(session=messages.session(*found))

    @rpc
    async def ListSessions(
        self, tenant: Tenant, request: pb.ListSessionsRequest, _: Context
    ) -> Any:
        size = messages.page_size(request.page_size)
        before = messages.cursor(request.page_token, _session_cursor)
        found = await self.sessions.list(tenant, before, size + 1, _DETAILS_WHEN_LISTED)
        response = pb.ListSessionsResponse(
            sessions=[messages.session(*one) for one in found[:size]]
        )
        if len(found) > size:
            last, _details = found[size - 1]
            response.next_page_token = f"{last.created_at!r} {last.key}"
        return response

    @rpc
    async def CancelSession(
        self, tenant: Tenant, request: pb.CancelSessionRequest, _: Context
    ) -> Any:
        session = await self.sessions.cancel(tenant, messages.session_id(request.session_id))
        return pb.CancelSessionResponse(session=messages.session(session))

    @rpc
    async def DeleteSession(
        self, tenant: Tenant, request: pb.DeleteSessionRequest, _: Context
    ) -> Any:
        key = await self.sessions.delete(tenant, messages.session_id(request.session_id))
        self.uploads.discard(key)
        await self.images.sweep(deleted=key)
        return pb.DeleteSessionResponse()

    @rpc
    async def RetryPages(self, tenant: Tenant, request: pb.RetryPagesRequest, _: Context) -> Any:
        messages.text("undo key", request.undo_key, messages.MAX_KEY)
        session, pages = await self.sessions.retry(
            tenant,
            messages.session_id(request.session_id),
            messages.pages(request.pages),
            request,
        )
        return pb.RetryPagesResponse(
            session=messages.session(session), pages=ranges.to_messages(pages)
        )

    @rpc
    async def ExcludePages(
        self, tenant: Tenant, request: pb.ExcludePagesRequest, _: Context
    ) -> Any:
        session_id, pages = messages.session_id(request.session_id), messages.pages(request.pages)
        session, _none = await self.sessions.change(
            tenant, session_id, lambda tx, s: corrections.exclude(tx, s, pages, request.undo)
        )
        return pb.ExcludePagesResponse(session=messages.session(session))

    @rpc
    async def MovePages(self, tenant: Tenant, request: pb.MovePagesRequest, _: Context) -> Any:
        session_id, [pages] = (
            messages.session_id(request.session_id),
            messages.pages([request.pages]),
        )
        session, _none = await self.sessions.change(
            tenant, session_id, lambda tx, s: corrections.move(tx, s, pages, request.after)
        )
        return pb.MovePagesResponse(session=messages.session(session))

    @rpc
    async def CorrectPage(self, tenant: Tenant, request: pb.CorrectPageRequest, _: Context) -> Any:
        session_id = messages.session_id(request.session_id)
        undo_key = messages.text("undo key", request.undo_key, messages.MAX_KEY)
        key = messages.text("key", request.key, messages.MAX_KEY)
        request.key = key or undo_key or uuid.uuid4().hex[:16]
        _session, page = await self.sessions.change(
            tenant, session_id, lambda tx, s: corrections.correct(tx, s, request)
        )
        return pb.CorrectPageResponse(page=page)

    @rpc
    async def UndoChange(self, tenant: Tenant, request: pb.UndoChangeRequest, _: Context) -> Any:
        key = messages.text("undo key", request.key, messages.MAX_KEY)
        session = await self.sessions.undo(tenant, messages.session_id(request.session_id), key)
        await self.images.sweep(deleted=session.key)
        return pb.UndoChangeResponse(session=messages.session(session))

    @rpc
    async def RenameSession(
        self, tenant: Tenant, request: pb.RenameSessionRequest, _: Context
    ) -> Any:
        session_id, title = (
            messages.session_id(request.session_id),
            messages.text("title", request.title),
        )
        session = await self.library.rename(tenant, session_id, request.page, title)
        return pb.RenameSessionResponse(session=messages.session(session))

    @rpc
    async def SplitSession(
        self, tenant: Tenant, request: pb.SplitSessionRequest, _: Context
    ) -> Any:
        session, _none = await self.sessions.change(
            tenant,
            messages.session_id(request.session_id),
            lambda _, s: corrections.split(s, request),
        )
        return pb.SplitSessionResponse(session=messages.session(session))

    @rpc
    async def ListDocuments(
        self, tenant: Tenant, request: pb.ListDocumentsRequest, context: Context
    ) -> None:
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        split = _split_for(session, request)

        async def send(document: Document | None) -> None:
            await context.write(pb.ListDocumentsResponse(document=document))

        await _with_heartbeats(self.readers.documents(session, split, request.follow), send)

    @rpc
    async def ExtractFields(
        self, tenant: Tenant, request: fields_pb2.ExtractFieldsRequest, context: Context
    ) -> None:
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        documents = self.extractor.documents(session, _split_for(session, request), request)

        async def send(document: fields_pb2.DocumentFields | None) -> None:
            await context.write(fields_pb2.ExtractFieldsResponse(document=document))

        await _with_heartbeats(documents, send)

    @rpc
    async def CorrectField(
        self, tenant: Tenant, request: fields_pb2.CorrectFieldRequest, _: Context
    ) -> Any:
        session_id = messages.session_id(request.session_id)
        await self.sessions.change(
            tenant, session_id, lambda tx, s: corrections.correct_field(tx, s, request)
        )
        return fields_pb2.CorrectFieldResponse()

    @rpc
    async def ListLibrary(
        self, tenant: Tenant, request: library_pb2.ListLibraryRequest, _: Context
    ) -> Any:
        return await self.library.list(tenant, request)

    @rpc
    async def DeleteDocument(
        self, tenant: Tenant, request: library_pb2.DeleteDocumentRequest, _: Context
    ) -> Any:
        session_id = messages.session_id(request.session_id)
        key = await self.library.delete(tenant, session_id, request.page, request.version)
        await self.images.sweep(deleted=key)
        return library_pb2.DeleteDocumentResponse()

    @rpc
    async def Search(self, tenant: Tenant, request: pb.SearchRequest, _: Context) -> Any:
        size = messages.page_size(request.page_size)
        before = messages.cursor(request.page_token, _hit_cursor)
        query = messages.query(request.query)
        found = await self.readers.search(tenant.name, query, before, size + 1)
        token = str(found[size - 1][0]) if len(found) > size else ""
        return pb.SearchResponse(hits=[hit for _, hit in found[:size]], next_page_token=token)

    @rpc
    async def GetSeparatorSheet(
        self, tenant: Tenant, request: pb.GetSeparatorSheetRequest, _: Context
    ) -> Any:
        text = messages.text("barcode", request.barcode, 100) or PATCH
        sheet = await self.readers.jobs.separator_sheet(Requester(tenant.name), text)
        return pb.GetSeparatorSheetResponse(pdf=sheet)

    @rpc
    async def PutInput(
        self, tenant: Tenant, requests: AsyncIterator[pb.PutInputRequest], _: Context
    ) -> Any:
        return pb.PutInputResponse(ack=await self.putter.put(tenant, aiter(requests)))

    @rpc
    async def GetInput(self, tenant: Tenant, request: pb.GetInputRequest, context: Context) -> None:
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        send = functools.partial(_send_bytes, context, pb.GetInputResponse)
        await _with_heartbeats(self.images.file(session, request.sequence), send, lambda: None)

    @rpc
    async def GetPageImage(
        self, tenant: Tenant, request: pb.GetPageImageRequest, _: Context
    ) -> Any:
        if (edge := request.max_edge or _USUAL_EDGE) not in _EDGES:
            raise InvalidRequestError(f"an image's side is from {_EDGES[0]} to {_EDGES[-1]} pixels")
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        return await self.images.image(session, request.number, edge)

    @rpc
    async def Feed(
        self, tenant: Tenant, requests: AsyncIterator[pb.FeedRequest], context: Context
    ) -> None:
        feed = Feed(self.sessions, self.readers, self.uploads, self.inspector, context.write)
        await feed.serve(tenant, aiter(requests))

    @rpc
    async def Watch(self, tenant: Tenant, request: pb.WatchRequest, context: Context) -> None:
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        shown = messages.session(session)
        await context.write(pb.WatchResponse(session=shown))
        handle = Handle(session.key, request.session_id)
        items = self.readers.follow(handle, request.after_event_id, request.deltas)
        async with aclosing(items):
            async for item in items:
                if isinstance(item, Event):
                    await context.write(pb.WatchResponse(event=item))
                elif isinstance(item, Delta):
                    await context.write(pb.WatchResponse(delta=item))
                elif isinstance(item, Heartbeat):
                    await context.write(pb.WatchResponse(heartbeat=item))
                else:
                    if shown != (shown := messages.session(item)):
                        await context.write(pb.WatchResponse(session=shown))
                    if state.is_closed(item):
                        return

    @rpc
    async def ListPages(self, tenant: Tenant, request: pb.ListPagesRequest, _: Context) -> Any:
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        size = messages.page_size(request.page_size)
        after = max(messages.cursor(request.page_token, int) or request.first_page - 1, 0)
        wanted = terms.phrases(messages.query(request.query))
        found = await self.readers.pages(session, after, size + 1, request.words or bool(wanted))
        response = pb.ListPagesResponse()
        used = 0
        for page in found[:size]:
            if wanted:
                some = itertools.islice(matches(page, wanted), _MAX_MATCHES)
                response.matches.extend(await asyncio.to_thread(list, some))
            if not request.words:
                page.ClearField("lines")
            response.pages.append(page)
            used = response.ByteSize() if wanted else used + page.ByteSize()
            if used > _RESPONSE_BYTES:
                break
        if len(response.pages) < len(found):
            response.next_page_token = str(response.pages[-1].position)
        return response

    @rpc
    async def Export(self, tenant: Tenant, request: pb.ExportRequest, context: Context) -> None:
        if request.format not in WRITERS:
            raise InvalidRequestError("this server does not know that format; upgrade it")
        session = await self.sessions.get(tenant, messages.session_id(request.session_id))
        messages.text("figure_folder", request.figure_folder, 1024)
        document = self.readers.export(session, request)
        try:
            async with asyncio.TaskGroup() as group:
                # A client that has stopped reading must not keep what is deleted meanwhile.
                guard = group.create_task(document.scans.drop_erased())
                send = functools.partial(_send_bytes, context, pb.ExportResponse)
                parts = _exported(document, request.format)
                await _with_heartbeats(parts, send, document.scans.close)
                guard.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        document.scans.check()

    @rpc
    async def GetServerInfo(
        self, tenant: Tenant, _request: pb.GetServerInfoRequest, _: Context
    ) -> Any:
        response = await self.describe()
        response.tenant = tenant.name if self.access.file else ""
        return response
