"""Defines the server's settings, with their defaults. `command` has the help of each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs

from pagestream_engine.cores import cores
from pagestream_engine.protocol import EngineSettings

MIB = 1 << 20
# Each takes a few hundred megabytes. So many prepare and check the pages of one GPU.
_MOST_WORKERS_BESIDE_A_MODEL = 16

RecognizerName = Literal["auto", "tesseract", "ppocr"]


class PipelineSettings(NamedTuple):
    """Holds what the operator chose for the pipeline engine, which is also the second reader."""

    recognizer: RecognizerName = "auto"
    folders: tuple[Path, ...] = ()
    # For a session that names none: Tesseract's codes, joined by `+`.
    language: str = "auto"
    # Why it is started, for the log.
    why: str = ""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Holds the server's flags. Times are in seconds."""

    listen: str = "127.0.0.1:50051"
    insecure: bool = False
    data_dir: Path = platformdirs.user_data_path("pagestream") / "server"
    database: str | None = None
    blobs: str | None = None
    engine: EngineSettings = field(default_factory=EngineSettings)
    # Its name, if it too starts on its first use.
    lazy_default: str = ""
    # Those that start on their first use. Each has its name.
    other_engines: tuple[EngineSettings, ...] = ()
    pipeline: PipelineSettings = field(default_factory=PipelineSettings)
    second_reader: bool = True
    cache: bool = True
    # For the fields of a schema. The context is in tokens, and Ollama's own default.
    text_model_url: str | None = None
    text_model: str | None = None
    text_model_context: int = 4096
    engine_timeout: float = 300
    max_ttl: float | None = None
    max_active_sessions: int = 256
    max_input_mib: int = 2048
    max_pages: int = 100_000
    max_page_megapixels: int = 150
    tail_cache_mib: int = 2048
    # None is all that is free at the start.
    shm_mib: int | None = None
    # None leaves it to `workers`.
    render_workers: int | None = None
    render_timeout: float = 120
    orientation_model: str = "auto"
    retries: int = 2
    lease: float = 15
    drain: float = 60
    secret_file: Path | None = None
    tokens_file: Path | None = None
    server_cert: Path | None = None
    server_key: Path | None = None
    client_ca: Path | None = None
    health_listen: str | None = None
    metrics_listen: str | None = None
    # It serves a person's library, and stops when that has not been used for `idle_seconds`.
    library: bool = False
    idle_seconds: float = 30

    @property
    def max_page_pixels(self) -> int:
        """The most pixels in a page image."""
        return self.max_page_megapixels * 1_000_000

    @property
    def workers(self) -> int:
        """How many worker processes there are, lanes aside."""
        if self.engine.name == "pipeline":
            return self.engine.max_running or self.render_workers or cores()
        return self.render_workers or min(cores(), _MOST_WORKERS_BESIDE_A_MODEL)

    @property
    def render_lanes(self) -> int:
        """How many worker processes there are beside those, to keep tenants apart."""
        return 1 if self.tokens_file else 0
