"""The protocol's rules, over real gRPC and without the SDK."""

import asyncio

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from pagestream.v1 import document_pb2, session_pb2
from pagestream.v1 import service_pb2 as pb
from pagestream_server.api.intake import CREDIT
from pagestream_server.streams import follow
from tests.support import pages, wire
from tests.support.waiting import collect
from tests.support.wire import attach, chunk, finish, flush, header, of_kind, refusal, upload

A, B = pages.tiny(1), pages.tiny(2)


@pytest.fixture
async def stub(app):
    await app.stub.OpenSession(pb.OpenSessionRequest(session_id="s"))
    return app.stub


def feed(stub, *requests, **options):
    """Send everything, half-close, and gather every response."""
    return collect(stub.Feed([attach("s", **{"omit_events": True} | options), *requests]))


async def test_a_client_that_only_sends_then_reads_gets_the_whole_document(stub):
    requests = [*upload(1, A), *upload(2, pages.tiff([2, 3])), finish(2, pages=3)]
    responses = await feed(stub, *requests, omit_events=False, deltas=True)
    assert responses[0].attached.session.next_sequence == 1
    assert [(a.first_page, a.page_count) for a in of_kind(responses, "ack")] == [(1, 1), (2, 2)]
    events = of_kind(responses, "event")
    assert [event.id for event in events] == [1, 2, 3, 4, 5]
    results = of_kind(events, "page")
    assert [(p.number, p.input.sequence, p.input.index) for p in results] == [
        (1, 1, 0),
        (2, 2, 0),
        (3, 2, 1),
    ]
    assert events[-1].state == session_pb2.SESSION_STATE_COMPLETE

    replayed = await feed(stub, omit_events=False, after_event_id=3)
    assert of_kind(replayed, "event") == events[3:]


async def test_deltas_come_before_their_page_and_add_up_to_it(app, stub):
    app.engine.gate = asyncio.Semaphore(0)
    call = stub.Feed()
    await wire.send(call, attach("s", deltas=True), *upload(1, A), flush(1))
    first = await wire.until(call, "delta")
    app.engine.gate.release()
    second = await wire.until(call, "delta")
    page = (await wire.until(call, "event")).page
    assert (first.page, first.attempt, first.offset, second.offset) == (1, 1, 0, len(first.text))
    assert first.text + second.text == page.raw


async def test_opening_again_is_harmless_unless_the_options_differ(app):
    def request(**options):
        return pb.OpenSessionRequest(session_id="w", options=session_pb2.SessionOptions(**options))

    opened = await app.stub.OpenSession(request(window=3))
    assert await app.stub.OpenSession(request(window=3, mode="gundam")) == opened
    assert await app.stub.OpenSession(pb.OpenSessionRequest(session_id="w")) == opened
    code, info = await refusal(app.stub.OpenSession(request(window=4)))
    assert (code, info.reason) == (StatusCode.ALREADY_EXISTS, "SESSION_EXISTS")


@pytest.mark.parametrize(
    "fields",
    [
        {"session_id": "a b"},
        {"session_id": "x" * 129},
        {"options": {"window": 11}},
        {"options": {"window": -1}},
        {"options": {"mode": "tiny"}},
        {"options": {"ttl": {"seconds": 10**10}}},
        {"options": {"linger": {"seconds": -1}}},
        {"labels": {"a": "\0"}},
    ],
)
async def test_bad_options_are_refused(app, fields):
    code, info = await refusal(app.stub.OpenSession(pb.OpenSessionRequest(**fields)))
    assert (code, info.reason) == (StatusCode.INVALID_ARGUMENT, "INVALID_REQUEST")


async def test_every_call_that_names_a_session_refuses_an_unknown_one(app):
    for method in pb.DESCRIPTOR.services_by_name["PagestreamService"].methods:
        if method.name == "Feed":
            call = collect(app.stub.Feed([attach("../nobody")]))
        elif method.name != "OpenSession" and "session_id" in method.input_type.fields_by_name:
            request = GetMessageClass(method.input_type)(session_id="../nobody")
            if method.name == "MovePages":
                request.pages.first = request.pages.last = 1
            call = getattr(app.stub, method.name)([request] if method.client_streaming else request)
            call = collect(call) if method.server_streaming else call
        else:
            continue
        code, info = await refusal(call)
        assert (code, info.reason) == (StatusCode.NOT_FOUND, "SESSION_NOT_FOUND"), method.name


async def test_a_repeat_is_known_by_number_or_key_and_never_by_bytes_alone(stub):
    requests = [*upload(1, A, key="k"), *upload(1, A), *upload(2, A), *upload(3, A, key="k")]
    acks = of_kind(await feed(stub, *requests, *upload(4, B)), "ack")
    assert [(ack.sequence, ack.first_page, ack.duplicate) for ack in acks] == [
        (1, 1, False),
        (1, 1, True),
        (2, 2, False),
        (3, 1, True),
        (4, 3, False),
    ]


@pytest.mark.parametrize(
    ("requests", "code", "reason", "expected"),
    [
        ([header(1, B)], StatusCode.ALREADY_EXISTS, "INPUT_CONFLICT", ""),
        ([header(2, B, key="k")], StatusCode.ALREADY_EXISTS, "INPUT_CONFLICT", ""),
        ([header(3, B)], StatusCode.OUT_OF_RANGE, "SEQUENCE_GAP", "2"),
        ([flush(2)], StatusCode.OUT_OF_RANGE, "SEQUENCE_GAP", "2"),
        ([header(2, B), chunk(2, B[5:], 5)], StatusCode.OUT_OF_RANGE, "OFFSET_GAP", "0"),
        ([header(2, B), chunk(2, B + B)], StatusCode.INVALID_ARGUMENT, "INVALID_REQUEST", ""),
        ([chunk(2, B)], StatusCode.INVALID_ARGUMENT, "INVALID_REQUEST", ""),
        ([header(2, B, sha256=b"x")], StatusCode.INVALID_ARGUMENT, "INVALID_REQUEST", ""),
        ([finish(2)], StatusCode.FAILED_PRECONDITION, "FINISH_MISMATCH", ""),
        ([finish(1, pages=2)], StatusCode.FAILED_PRECONDITION, "FINISH_MISMATCH", ""),
        (upload(2, b"text"), StatusCode.INVALID_ARGUMENT, "INPUT_REJECTED", ""),
    ],
)
async def test_a_wrong_step_is_refused_and_loses_nothing(stub, requests, code, reason, expected):
    await feed(stub, *upload(1, A, key="k"))
    got, info = await refusal(feed(stub, *requests))
    assert (got, info.reason, info.metadata["expected"]) == (code, reason, expected)
    session = (await stub.GetSession(pb.GetSessionRequest(session_id="s"))).session
    assert (session.state, session.page_count) == (session_pb2.SESSION_STATE_OPEN, 1)


async def test_after_a_finish_only_repeats_are_taken(stub):
    await feed(stub, *upload(1, A), finish(1))
    assert of_kind(await feed(stub, header(1, A), finish(1)), "ack")[0].duplicate
    code, info = await refusal(feed(stub, header(2, B)))
    assert (code, info.reason) == (StatusCode.FAILED_PRECONDITION, "SESSION_CLOSED")


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([header(1, b"")], "EMPTY_INPUT"),
        (upload(1, b"text"), "UNSUPPORTED_FORMAT"),
        (upload(1, A[:60]), "CORRUPT_INPUT"),
        ([header(1, A), chunk(1, A[::-1])], "DIGEST_MISMATCH"),
        ([header(1, A, size=1 << 40), chunk(1, A)], "INPUT_TOO_LARGE"),
    ],
)
async def test_what_follows_a_rejection_is_discarded_until_it_is_resent(stub, bad, reason):
    responses = await feed(stub, *bad, *upload(2, B), finish(2), *upload(1, A), *upload(2, B))
    assert [r.WhichOneof("kind") for r in responses] == ["attached", "rejected", "ack", "ack"]
    assert (responses[1].rejected.sequence, responses[1].rejected.reason) == (1, reason)


async def test_a_skip_leaves_a_failed_page(stub):
    skip = pb.FeedRequest(skip=pb.Skip(sequence=1, name="torn.png", detail="it tore"))
    requests = [*upload(1, b"text"), skip, *upload(2, B), finish(2)]
    lost, read = of_kind(of_kind(await feed(stub, *requests, omit_events=False), "event"), "page")
    assert (lost.status, lost.reason) == (document_pb2.PAGE_STATUS_FAILED, "skipped")
    assert (lost.input.name, lost.detail) == ("torn.png", "it tore")
    assert (read.number, read.status) == (2, document_pb2.PAGE_STATUS_OK)
    parts = await collect(stub.Export(pb.ExportRequest(session_id="s")))
    assert parts[0].data == b"<!-- page 1 is missing: skipped -->\n"


async def test_a_new_feed_fences_the_old_and_a_watch_fences_nobody(stub):
    old, watch = stub.Feed(), stub.Watch(pb.WatchRequest(session_id="s"))
    await wire.send(old, attach("s", feeder="old"))
    await wire.until(old, "attached")
    await wire.until(watch, "session")
    await wire.send(old, *upload(1, A))
    await wire.until(old, "ack")
    await feed(stub, *upload(2, B), finish(2), feeder="new")
    assert (await refusal(wire.until(old, "ack")))[1].reason == "FENCED"
    assert (await refusal(feed(stub, feeder="old", reconnect=True)))[0] == StatusCode.ABORTED
    assert await wire.until(watch, "event")


async def test_an_upload_resumes_at_its_offset(stub):
    await feed(stub, header(1, A), chunk(1, A[:40]))
    responses = await feed(stub, header(1, A), chunk(1, A[40:], 40))
    assert responses[0].attached.next_offset == 40
    assert responses[0].attached.partial_sha256 == header(1, A).header.sha256
    assert responses[1].ack.page_count == 1


async def test_credit_returns_while_the_engine_is_stuck(app, stub):
    app.engine.gate = asyncio.Semaphore(0)
    data, step = A + bytes(2 * CREDIT), 1 << 20
    chunks = [chunk(2, data[at : at + step], at) for at in range(0, len(data), step)]
    responses = await feed(stub, *upload(1, A), flush(1), header(2, data), *chunks)
    returned = sum(credit.bytes for credit in of_kind(responses, "credit"))
    assert len(data) - CREDIT // 2 < returned <= len(data) + len(A)
    assert len(of_kind(responses, "ack")) == 2


async def test_a_disconnect_is_neither_a_finish_nor_a_cancel(app, stub):
    app.engine.gate = asyncio.Semaphore(0)
    await feed(stub, *upload(1, pages.tiff([1, 2, 3])), flush(1))
    for _ in range(3):
        app.engine.gate.release()
    await app.idle()
    session = (await stub.GetSession(pb.GetSessionRequest(session_id="s"))).session
    assert (session.state, session.pages_done) == (session_pb2.SESSION_STATE_OPEN, 3)


async def test_a_reader_that_reads_nothing_stalls_nobody_and_misses_no_result(app, stub):
    options = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
    async with grpc.aio.insecure_channel(app.address, options=options) as channel:
        stalled = type(stub)(channel).Watch(pb.WatchRequest(session_id="s", deltas=True))
        await stalled.read()
        await feed(stub, *upload(1, pages.tiff([1] * 400)), finish(1), omit_events=False)
        responses = []
        while (response := await stalled.read()) is not grpc.aio.EOF:
            responses.append(response)
    results = of_kind(of_kind(responses, "event"), "page")
    assert [page.number for page in results] == list(range(1, 401))
    assert len(of_kind(responses, "delta")) < 800


async def test_quiet_streams_get_heartbeats(stub, monkeypatch):
    monkeypatch.setattr(follow, "HEARTBEAT_SECONDS", 0.05)
    assert await wire.until(stub.Watch(pb.WatchRequest(session_id="s")), "heartbeat") is not None
    call = stub.Feed()
    await wire.send(call, attach("s", omit_events=True))
    assert await wire.until(call, "heartbeat") is not None
    assert (await stub.Export(pb.ExportRequest(session_id="s", follow=True)).read()).data == b""


async def test_lists_are_paginated(app, stub):
    await feed(stub, *upload(1, pages.tiff(range(5))), finish(1), omit_events=False)
    for name in "tu":
        await stub.OpenSession(pb.OpenSessionRequest(session_id=name))

    async def batches(method, request, field):
        while True:
            response = await method(request)
            yield getattr(response, field)
            if not response.next_page_token:
                return
            request.page_token = response.next_page_token

    listed = batches(stub.ListPages, pb.ListPagesRequest(session_id="s", page_size=2), "pages")
    assert [[p.number for p in batch] async for batch in listed] == [[1, 2], [3, 4], [5]]
    listed = batches(stub.ListSessions, pb.ListSessionsRequest(page_size=2), "sessions")
    assert [[s.id for s in batch] async for batch in listed] == [["u", "t"], ["s"]]
    code, _ = await refusal(stub.ListSessions(pb.ListSessionsRequest(page_token="x")))
    assert code == StatusCode.INVALID_ARGUMENT


async def test_health_and_reflection(app):
    async with grpc.aio.insecure_channel(app.address) as channel:
        health = health_pb2_grpc.HealthStub(channel)

        async def status():
            return (await health.Check(health_pb2.HealthCheckRequest())).status

        assert await status() == health_pb2.HealthCheckResponse.SERVING
        ask = reflection_pb2.ServerReflectionRequest(list_services="")
        reflect = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
        (answer,) = await collect(reflect([ask]))
        names = [service.name for service in answer.list_services_response.service]
        assert "pagestream.v1.PagestreamService" in names
        await app.server.drain(0)
        assert await status() == health_pb2.HealthCheckResponse.NOT_SERVING
