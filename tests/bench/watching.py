"""Many Watch streams on one connection, at a tenth of the cost of gRPC's Python client.

That client needs a core for 10,000 messages a second, so its own queue would be measured.
"""

import asyncio
import struct

from pagestream.v1 import service_pb2 as pb

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GOAWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACK = 1
_END_HEADERS, _INITIAL_WINDOW_SIZE, _WINDOW = 4, 4, 1 << 30
_HEAD = struct.Struct(">IBI")
_CALL = {
    ":method": "POST",
    ":scheme": "http",
    ":path": "/pagestream.v1.PagestreamService/Watch",
    ":authority": "localhost",
    "content-type": "application/grpc",
    "te": "trailers",
}


def _frame(kind, flags, stream, payload=b""):
    return _HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def _call(stream, session_id):
    # HPACK's plainest form: a zero, then the name and the value, each after its length.
    fields = (bytes([0, len(k), *k.encode(), len(v), *v.encode()]) for k, v in _CALL.items())
    request = pb.WatchRequest(session_id=session_id, deltas=True).SerializeToString()
    message = struct.pack(">BI", 0, len(request)) + request
    headers = _frame(_HEADERS, _END_HEADERS, stream, b"".join(fields))
    return headers + _frame(_DATA, _END_STREAM, stream, message)


async def watch(address, session_ids, take):
    """Calls `take` with the index of a session and each of its responses, until one stream ends."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    writer.write(_frame(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SIZE, _WINDOW)))
    writer.write(_frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _WINDOW)))
    writer.writelines(_call(2 * n + 1, session_id) for n, session_id in enumerate(session_ids))
    unread = [b""] * len(session_ids)
    try:
        while True:
            size_and_kind, flags, stream = _HEAD.unpack(await reader.readexactly(_HEAD.size))
            kind, payload = size_and_kind & 255, await reader.readexactly(size_and_kind >> 8)
            if kind == _DATA:
                data = unread[stream // 2] + payload
                while len(data) >= (end := 5 + int.from_bytes(data[1:5])):
                    take(stream // 2, pb.WatchResponse.FromString(data[5:end]))
                    data = data[end:]
                unread[stream // 2] = data
            elif kind in (_SETTINGS, _PING) and not flags & _ACK:
                writer.write(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
            elif kind in (_RESET, _GOAWAY) or (kind == _HEADERS and flags & _END_STREAM):
                return
    finally:
        writer.close()
