"""Defines the server's command line, and how it exits when it cannot run."""

import gc
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, get_args

import click
import msgspec
from click import FloatRange, IntRange

from pagestream_engine import catalog
from pagestream_engine.child import WORKER
from pagestream_engine.protocol import (
    EngineError,
    EngineName,
    EngineSettings,
    ProfileName,
)
from pagestream_server import engine_flags, logs
from pagestream_server.errors import StartupError
from pagestream_server.settings import RecognizerName, Settings
from pagestream_server.workers.process import Worker

_DEFAULTS = vars(Settings()) | msgspec.structs.asdict(EngineSettings())
# A client's own server inherits its user's variables, but has a private socket and no other port.
_NOT_FOR_A_CHILD = (
    *("tokens_file", "server_cert", "server_key", "client_ca"),
    *("health_listen", "metrics_listen", "log_format"),
)
# The server itself says when a file cannot be read.
_FILE = click.Path(readable=False, path_type=Path)


def flag(name: str, kind: Any, help: str, default: Any = None) -> Callable[[Any], Any]:
    """Declare an option, whose default is that of the setting with its name."""
    default = _DEFAULTS.get(name.removeprefix("--").replace("-", "_"), default)
    return click.option(
        name, type=kind, help=help, default=default, show_default=True, show_envvar=True
    )


def _serve(settings: Settings, engine_command: Sequence[str], is_child: bool) -> None:
    with ExitStack() as stack:
        count = settings.workers + settings.render_lanes
        workers = [stack.enter_context(closing(Worker())) for _ in range(count)]
        # A worker loads its libraries while the server imports its own. A lane may be any of them.
        for worker in workers if settings.render_lanes else workers[-1:]:
            worker.start()
        from pagestream_server import lifetime

        gc.freeze()
        gc.enable()
        lifetime.run(settings, workers, engine_command, is_child)


@click.command(context_settings={"auto_envvar_prefix": "PAGESTREAM", "max_content_width": 100})
@click.version_option(package_name="pagestream")
@flag("--listen", str, "HOST:PORT or unix:PATH.")
@click.option(
    "--insecure", is_flag=True, show_envvar=True, help="Allow anyone in, even beyond loopback."
)
@flag("--tokens-file", _FILE, "Tenants, with their tokens and quotas. Reloaded when it changes.")
@flag("--server-cert", _FILE, "Serve TLS with this PEM chain. Reloaded when it changes.")
@flag("--server-key", _FILE, "The PEM key of --server-cert.")
@flag("--client-ca", _FILE, "Require client certificates that these PEM CA certificates signed.")
@flag("--health-listen", str, "HOST:PORT for gRPC liveness and readiness probes, in plaintext.")
@flag("--metrics-listen", str, "HOST:PORT for Prometheus.")
@flag("--log-format", click.Choice(["plain", "json"]), "How the log is written.", "plain")
@flag(
    "--data-dir",
    click.Path(file_okay=False, path_type=Path),
    "This server's own folder. It holds the store too, unless --database and --blobs are given.",
)
@flag("--database", str, "A postgresql:// URL, for a store that servers share.")
@flag("--blobs", str, "An s3:// URL or a folder, for a store that servers share.")
@click.option(
    "--engine",
    type=click.Choice(get_args(EngineName)),
    multiple=True,
    show_envvar=True,
    help="Repeat it for several: the first is the default, and the others start on first use. "
    "By default the one that runs --model, or sglang with a GPU, or else pipeline.",
)
@flag("--model", str, "A Hugging Face name or a folder. For remote, its name on that server.")
@flag("--remote-url", str, "An OpenAI-compatible server. Its key goes in PAGESTREAM_REMOTE_KEY.")
@flag("--remote-model", str, "The remote engine's model, if --model is for another engine.")
@flag("--remote-timeout", FloatRange(1), "Seconds of its silence before a request is sent again.")
@flag("--profile", click.Choice(get_args(ProfileName)), "By default, from the remote model's name.")
@flag(
    "--text-model-url",
    str,
    "An OpenAI-compatible server, for the fields of a schema. "
    "Its key goes in PAGESTREAM_TEXT_MODEL_KEY.",
)
@flag("--text-model", str, "The name of an instruction model on that server.")
@flag("--text-model-context", IntRange(512), "The context that it is served with, in tokens.")
@flag("--second-reader/--no-second-reader", bool, "Check a model's text with the pipeline.", True)
@flag("--cache/--no-cache", bool, "Give a page that a tenant has had read its stored text.", True)
@flag(
    "--recognizer",
    click.Choice(get_args(RecognizerName)),
    "For pipeline: auto uses every model that the server has.",
    "auto",
)
@click.option(
    "--recognizer-model",
    multiple=True,
    type=click.Path(),
    show_envvar=True,
    help="A folder with Tesseract's language data or PP-OCR's models. It can be repeated.",
)
@flag("--language", str, "For pipeline, if a session names none: auto, or as in eng,deu.", "auto")
@flag("--device", click.Choice(["auto", "cpu", "cuda", "mps"]), "Where the model runs.")
@flag("--page-cap", IntRange(1), "The most tokens for a page. The default is the model's.")
@flag("--max-running", IntRange(1), "The most windows or pages that are read at once.")
@flag("--kv-slots", IntRange(4096), "The size of the KV pool, in tokens.")
@flag("--prefill-chunk", IntRange(32), "SGLang: the most prompt tokens in one step.")
@flag("--engine-timeout", FloatRange(1), "Seconds of silence before the engine is restarted.")
@flag("--max-ttl", FloatRange(1), "Delete a session so many seconds after its last write.")
@flag("--max-active-sessions", IntRange(1), "Refuse new sessions while reading so many.")
@flag("--max-input-mib", IntRange(1), "The largest file.")
@flag("--max-pages", IntRange(1), "The most pages in a session.")
@flag("--max-page-megapixels", IntRange(1), "The largest page image.")
@flag("--render-timeout", FloatRange(1), "Seconds that a worker may take for a page.")
@flag(
    "--orientation-model",
    str,
    "Turns scans upright and straight: auto, off, or a classifier's folder or ONNX file.",
)
@flag("--retries", IntRange(0, 5), "How often a page that comes out badly is read again.")
@flag("--secret-file", _FILE, "Keys that encrypt PDF passwords, for servers that share a store.")
@flag("--tail-cache-mib", IntRange(0), "Host memory for the tails of idle sessions.")
@flag("--shm-mib", IntRange(1), "Shared memory for tails and images. By default all that is free.")
@flag(
    "--render-workers",
    IntRange(1),
    "Worker processes. By default one for each core, and up to 8 beside a model.",
)
@flag("--lease", FloatRange(1), "Seconds before a silent server's sessions are adopted.")
@flag("--drain", FloatRange(0), "Seconds that windows in flight get after SIGTERM.")
@click.option(
    "--child",
    is_flag=True,
    hidden=True,
    allow_from_autoenv=False,
    help="Serve the client that started it: log little, and stop when stdin closes.",
)
@click.option(
    "--library",
    is_flag=True,
    hidden=True,
    allow_from_autoenv=False,
    help="With --child: serve all of a person's commands, and stop when idle instead.",
)
@flag("--idle-seconds", FloatRange(0), "How long a library's server waits for the next command.")
@click.pass_obj
def command(worker: Sequence[str] | None, /, child: bool, **flags: Any) -> None:
    """Serve Pagestream's gRPC API."""
    if bool(flags["database"]) != bool(flags["blobs"]):
        raise click.UsageError("--database and --blobs go together, because servers share both")
    if bool(flags["text_model_url"]) != bool(flags["text_model"]):
        raise click.UsageError("--text-model-url and --text-model go together")
    if not (flags["text_model_url"] or "http://").startswith(("http://", "https://")):
        raise click.UsageError("--text-model-url is no URL; give one that begins with http://")
    if child:
        flags |= dict.fromkeys(_NOT_FOR_A_CHILD)
    if bool(flags["server_cert"]) != bool(flags["server_key"]):
        raise click.UsageError("--server-cert and --server-key go together")
    if flags["client_ca"] and not flags["server_cert"]:
        raise click.UsageError("--client-ca needs --server-cert and --server-key")
    is_named = bool(flags["engine"] or flags["remote_url"])
    as_json = flags.pop("log_format") == "json"
    logs.configure(as_json, quiet=child)
    try:
        engines = engine_flags.take(flags, offer_all=child)
        if flags["library"] and not (is_named or engines["engine"].model):
            # A search should not wait for a model to load.
            first = engines["engine"]
            engines["lazy_default"] = first.name or catalog.unnamed_engine(first.device)
        _serve(Settings(**engines, **flags), worker or WORKER, child)
    except (StartupError, EngineError) as error:
        if as_json:
            logging.getLogger(__name__).critical("%s", error)
        sys.exit(1 if as_json else f"pagestream-server: {error}")
