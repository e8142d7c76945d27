"""Sets up the server's log, which must hold no page text, token or password."""

import asyncio
import logging
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from pagestream_engine.tracebacks import Formatter

# The session that the running task works for.
session_id: ContextVar[str | None] = ContextVar("session_id", default=None)


class _Json(Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "session": session_id.get(),
            "message": record.getMessage().encode(errors="backslashreplace").decode(),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return orjson.dumps({name: value for name, value in fields.items() if value}).decode()


def configure(as_json: bool, quiet: bool) -> None:
    """Send the log to standard error, as plain text or as lines of JSON.

    `quiet` is for a server that shares the terminal of the client that started it.
    """
    handler = logging.StreamHandler()
    prefix = "pagestream-server: " if quiet else "%(asctime)s %(levelname)s "
    handler.setFormatter(_Json() if as_json else Formatter(f"{prefix}%(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(as_json)
    for package in (
        "pagestream_engine",
        "pagestream_server.pipeline" if quiet else "pagestream_server",
    ):
        logging.getLogger(package).setLevel(logging.INFO)


def report_loop_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Log an error of the event loop, without any data that the failed task held.

    asyncio's own handler would print the task's result, and a callback's arguments.
    """
    message = context["message"].partition("(")[0]
    logging.getLogger("asyncio").error("%s", message, exc_info=context.get("exception"))
