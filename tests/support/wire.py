"""The protocol by hand, as a client in another language would speak it."""

import hashlib

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2

from pagestream.v1 import service_pb2 as pb


def attach(session_id, **options):
    return pb.FeedRequest(attach=pb.Attach(session_id=session_id, **options))


def header(sequence, data, **options):
    fields = {"size": len(data), "sha256": hashlib.sha256(data).digest()} | options
    return pb.FeedRequest(header=pb.InputHeader(sequence=sequence, **fields))


def chunk(sequence, data, offset=0):
    return pb.FeedRequest(chunk=pb.Chunk(sequence=sequence, offset=offset, data=data))


def upload(sequence, data, **options):
    return [header(sequence, data, **options), chunk(sequence, data)]


def flush(sequence):
    return pb.FeedRequest(flush=pb.Flush(after_sequence=sequence))


def finish(sequence, pages=None):
    return pb.FeedRequest(finish=pb.Finish(last_sequence=sequence, expected_pages=pages))


async def send(call, *requests):
    for request in requests:
        await call.write(request)


async def until(call, kind):
    """The next response of this kind."""
    while (response := await call.read()) is not grpc.aio.EOF:
        if response.WhichOneof("kind") == kind:
            return getattr(response, kind)
    raise AssertionError(f"the stream ended before a {kind}")


def of_kind(responses, kind):
    return [getattr(r, kind) for r in responses if r.WhichOneof("kind") == kind]


async def refusal(awaitable):
    """The status code and ErrorInfo that a call fails with."""
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await awaitable
    status = status_pb2.Status.FromString(
        caught.value.trailing_metadata()["grpc-status-details-bin"]
    )
    info = error_details_pb2.ErrorInfo()
    assert status.details[0].Unpack(info)
    return caught.value.code(), info
