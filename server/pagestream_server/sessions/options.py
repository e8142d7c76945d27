"""A session's options: checked, with defaults filled in, and as stored."""

import re
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from pagestream.v1 import session_pb2 as pb
from pagestream_engine.protocol import EngineInfo
from pagestream_server.errors import InvalidRequestError
from pagestream_server.store.records import SessionRecord

LINGER = 2.0
MAX_LINGER = 3600.0
# The ttl of a session that does not expire.
FOREVER = 100 * 365 * 86_400.0
_LANGUAGE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{2,31}")
_MOST_LANGUAGES = 8


def checked_rotation(degrees: int) -> int:
    """Return a rotation, if it is a multiple of a right angle."""
    if degrees not in (0, 90, 180, 270):
        raise InvalidRequestError(
            f"cannot turn a page by {degrees} degrees; give 0, 90, 180 or 270"
        )
    return degrees


def checked_languages(given: str) -> str:
    """Return a list of languages as it is stored, if it is well formed."""
    codes = list(dict.fromkeys(filter(None, re.split(r"[+,\s]", given))))
    if len(codes) > _MOST_LANGUAGES or not all(map(_LANGUAGE.fullmatch, codes)):
        raise InvalidRequestError(
            f"{given[:40]!r} is no list of languages; give up to {_MOST_LANGUAGES} of Tesseract's "
            "three-letter codes, as in eng,deu, or auto"
        )
    return "+".join(codes)


class Options(msgspec.Struct, frozen=True):
    """Holds a session's options. Times are in seconds."""

    # 0 is auto.
    window: int
    linger: float
    mode: str
    ttl: float
    drop_inputs: bool = False
    confidence: bool = False
    text_layer: bool = False
    # None turns each page upright.
    rotation: int | None = None
    # Tesseract's codes joined by `+`, or auto. Empty for the server's own setting.
    language: str = ""
    # Empty for a server's default.
    engine: str = ""
    # None checks as much as the server can afford.
    verify: bool | None = None

    @classmethod
    def of(cls, session: SessionRecord) -> "Options":
        """Load the stored options."""
        return msgspec.convert(session.options, cls)

    @classmethod
    def resolve(cls, asked: pb.SessionOptions, engine: EngineInfo) -> "Options":
        """Check what a client asked for against the engine, and fill in the defaults."""
        allowed = [m for m in engine.modes if not asked.window or m not in engine.single_page_modes]
        if asked.text_layer not in pb.TextLayer.values():
            raise InvalidRequestError("this server does not know that text_layer; upgrade it")
        options = cls(
            window=asked.window,
            linger=asked.linger.ToMilliseconds() / 1000 if asked.HasField("linger") else LINGER,
            mode=asked.mode or allowed[0],
            ttl=asked.ttl.ToMilliseconds() / 1000 if asked.HasField("ttl") else FOREVER,
            drop_inputs=asked.drop_inputs,
            confidence=asked.confidence,
            text_layer=asked.text_layer == pb.TEXT_LAYER_AUTO
            or (engine.is_pipeline and not asked.text_layer),
            rotation=checked_rotation(asked.rotation) if asked.HasField("rotation") else None,
            language=checked_languages(asked.language),
            engine=asked.engine,
            verify=asked.verify if asked.HasField("verify") else None,
        )
        if lacking := engine.lacks(options.language):
            raise InvalidRequestError(lacking)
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
        if options.mode not in allowed:
            raise InvalidRequestError(
                f"in {options.mode} mode {engine.model} takes one image, and a window also sees "
                f"the page before; choose mode {' or '.join(allowed)}, or the window auto"
            )
        if not 0 <= options.linger <= MAX_LINGER:
            raise InvalidRequestError(f"the linger is out of range; choose 0 to {MAX_LINGER:g} s")
        return options

    def within(self, max_ttl: float | None) -> "Options":
        """Apply the server's limit to a new session's ttl. The limit is also the default."""
        limit = min(max_ttl or FOREVER, FOREVER)
        ttl = limit if self.ttl == FOREVER else self.ttl
        if not 1 <= ttl <= limit:
            raise InvalidRequestError(f"the ttl is out of range; choose 1 to {limit:.0f} s")
        return replace(self, ttl=ttl)

    def agree_with(self, held: "Options", asked: pb.SessionOptions) -> bool:
        """Return whether these, as `asked`, are what a session has.

        With no ttl, text_layer or engine, any will do, since their defaults depend on the server.
        """
        layer = self.text_layer if asked.text_layer else held.text_layer
        same = replace(self, ttl=held.ttl, text_layer=layer, engine=held.engine) == held
        return same and self.ttl in (FOREVER, held.ttl)

    def carries(self, engine: EngineInfo) -> bool:
        """Return whether tails are carried. A model with a single-page mode needs a window."""
        return engine.carries_in(self.mode) and bool(self.window or not engine.single_page_modes)

    def on(self, engine: EngineInfo) -> "Options":
        """Adapt them to an engine, which may not be the one that they were checked against."""
        mode = self.mode if self.mode in engine.modes else next(iter(engine.modes))
        return replace(self, mode=mode, window=min(self.window, engine.max_window))

    def is_by_page(self, engine: EngineInfo) -> bool:
        """Return whether pages go side by side, each by itself, instead of in windows."""
        has_windows = engine.counts_markers and self.mode not in engine.single_page_modes
        is_several = has_windows and (self.window or engine.auto_window) > 1
        return not (engine.kv_slots or is_several)

    def message(self) -> pb.SessionOptions:
        """Convert to the protocol's message."""
        message = pb.SessionOptions(
            window=self.window,
            mode=self.mode,
            drop_inputs=self.drop_inputs,
            confidence=self.confidence,
            text_layer=pb.TEXT_LAYER_AUTO if self.text_layer else pb.TEXT_LAYER_UNSPECIFIED,
            rotation=self.rotation,
            language=self.language,
            engine=self.engine,
            verify=self.verify,
        )
        message.linger.FromTimedelta(timedelta(seconds=self.linger))
        if self.ttl < FOREVER:
            message.ttl.FromTimedelta(timedelta(seconds=self.ttl))
        return message
