"""A session's options: checked, with defaults filled in, and as stored."""

from datetime import timedelta

import msgspec

from pagestream.v1 import session_pb2 as pb
from pagestream_engine.protocol import EngineInfo
from pagestream_server.errors import InvalidRequestError
from pagestream_server.store.records import SessionRecord

LINGER = 2.0
MAX_LINGER = 3600.0


class Options(msgspec.Struct, frozen=True):
    # 0 is auto.
    window: int
    linger: float
    mode: str
    ttl: float
    drop_inputs: bool = False

    @classmethod
    def of(cls, session: SessionRecord) -> "Options":
        return msgspec.convert(session.options, cls)

    @classmethod
    def resolve(cls, asked: pb.SessionOptions, engine: EngineInfo, max_ttl: float) -> "Options":
        options = cls(
            window=asked.window,
            linger=asked.linger.ToMilliseconds() / 1000 if asked.HasField("linger") else LINGER,
            mode=asked.mode or next(iter(engine.modes)),
            ttl=asked.ttl.ToMilliseconds() / 1000 if asked.HasField("ttl") else max_ttl,
            drop_inputs=asked.drop_inputs,
        )
        if not 0 <= options.window <= engine.max_window:
            raise InvalidRequestError(
                f"a window of {options.window} pages is not possible; "
                f"choose 1 to {engine.max_window}, or auto"
            )
        if options.mode not in engine.modes:
            raise InvalidRequestError(
                f"{engine.model} has no mode {options.mode[:40]!r}; "
                f"choose {' or '.join(engine.modes)}, or leave the mode out"
            )
        if not 0 <= options.linger <= MAX_LINGER:
            raise InvalidRequestError(f"the linger is out of range; choose 0 to {MAX_LINGER:g} s")
        if not 1 <= options.ttl <= max_ttl:
            raise InvalidRequestError(f"the ttl is out of range; choose 1 to {max_ttl:.0f} s")
        return options

    def message(self) -> pb.SessionOptions:
        message = pb.SessionOptions(
            window=self.window, mode=self.mode, drop_inputs=self.drop_inputs
        )
        message.linger.FromTimedelta(timedelta(seconds=self.linger))
        message.ttl.FromTimedelta(timedelta(seconds=self.ttl))
        return message
