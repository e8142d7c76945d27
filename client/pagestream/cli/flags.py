"""Defines the flags that several commands share. Each has a PAGESTREAM_* variable."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from pagestream.chunks import DEFAULT_MAX_CHARS, MIN_MAX_CHARS
from pagestream.formats import FORMATS
from pagestream.options import FieldOptions, FormatOptions, InputOptions
from pagestream.support import page_lists, schema_files
from pagestream.transport.connection import DEFAULT_ADDRESS, DEFAULT_PATIENCE

Decorator = Callable[[Any], Any]


def flag(name: str, *aliases: str, **details: Any) -> Decorator:
    """Declare a click option that can also be set by its PAGESTREAM_* variable."""
    variable = "PAGESTREAM_" + name.removeprefix("--").partition("/")[0].replace("-", "_").upper()
    details = {"show_envvar": True, "show_default": True} | details
    return click.option(name, *aliases, envvar=variable, **details)


def combine(*decorators: Decorator) -> Decorator:
    """Combine decorators into one, as if they were stacked in this order."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _window(_context: click.Context, _flag: click.Parameter, value: str | None) -> int | str | None:
    if value is None or value == "auto":
        return value
    if not value.isdecimal() or not 0 < int(value) < 1 << 31:
        raise click.BadParameter("give a number of pages, or auto")
    return int(value)


def _labels(_context: click.Context, _flag: click.Parameter, values: list[str]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("give each as KEY=VALUE")
    return dict(value.split("=", 1) for value in values)


def page_list(_context: click.Context, _flag: click.Parameter, value: str | None) -> object:
    """Parse a list of pages such as `1-3,7`, as a click callback. None stays None."""
    try:
        return None if value is None else page_lists.parse(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def pages(help: str) -> Decorator:
    """Declare the `--pages` flag with this help text."""
    return flag("--pages", metavar="A-B,C", callback=page_list, help=help)


def seconds_from(least: float) -> Callable[[str], float]:
    """Return a click type for a number of seconds, from `least` up.

    click's FloatRange lets nan through, and prints its bounds in every line of help.
    """

    def seconds(value: str) -> float:
        with suppress(ValueError):
            if least <= float(value) <= 1e9:
                return float(value)
        raise click.BadParameter(f"give a number of seconds, from {least:g} up")

    return seconds


seconds = seconds_from(0)
degrees = click.Choice([0, 90, 180, 270])
path = click.Path(readable=False, path_type=Path)

address = combine(
    flag(
        "--server",
        metavar="HOST:PORT",
        help=f"The server, or `library` for your own.  [default: {DEFAULT_ADDRESS}, or else that]",
    ),
    flag("--token", help="The server's bearer token. The variable keeps it out of `ps`."),
    flag("--tls", is_flag=True, help="Connect with TLS. The next three imply it."),
    flag("--tls-ca", type=path, help="The CA certificate that signed the server's."),
    flag("--tls-cert", type=path, help="This client's certificate, for mutual TLS."),
    flag("--tls-key", type=path, help="The key of that certificate."),
)
server = combine(
    address,
    flag(
        "--patience", type=seconds, default=DEFAULT_PATIENCE, help="Seconds to wait out an outage."
    ),
)
engine = flag(
    "--engine", metavar="NAME", help="One of the server's: sglang, pipeline, local or remote."
)
model = flag("--model", help="The model of its own server: a Hugging Face name or a folder.")
session_id = click.argument("session_id", metavar="ID", envvar="PAGESTREAM_SESSION")
format = flag("--format", type=click.Choice(list(FORMATS)), help="By default, -o's suffix or md.")
overwrite = flag("--overwrite", is_flag=True, help="Replace a file that is no earlier output.")
pdfa = flag("--pdfa", is_flag=True, help="Write the PDF as PDF/A-2b, for an archive.")
# For `take_format_options`.
format_options = combine(
    flag(
        "--allow-loss",
        is_flag=True,
        help="Write a PDF even if it cannot keep a signature, password, attachment or note.",
    ),
    flag("--original-images", is_flag=True, help="Do not crop or straighten photos in a PDF."),
    flag(
        "--max-chars",
        type=click.IntRange(MIN_MAX_CHARS, 1 << 30),
        default=DEFAULT_MAX_CHARS,
        help="The most characters in a chunk.",
    ),
)
output = combine(
    flag("--output", "-o", type=path, help="A file, instead of stdout."), format, overwrite
)
split_rule = flag(
    "--split", metavar="RULE", help="Into documents: blank, barcode, every:N, at:5,9 or file."
)
# For `take_fields`.
fields = combine(
    flag("--schema", type=path, help="A JSON Schema of other fields, for the server's text model."),
    flag(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="For dates that could be either. By default, the language and other dates decide.",
    ),
)
ledger = flag("--ledger", type=path, help="Keep each document's fields in this xlsx, csv or json.")
split = combine(
    split_rule,
    flag(
        "--name",
        metavar="TEMPLATE",
        help="Of each document.  [default: {date} {vendor} {number}, or {date} {title}]",
    ),
    fields,
    pdfa,
    format_options,
)
# For `Destination`. The path stays as it was typed, since a slash at its end means a folder.
destination = combine(
    flag(
        "--output", "-o", metavar="PATH", help="A file, or a FOLDER/ for a file of each document."
    ),
    format,
    split,
    overwrite,
)
listing = flag(
    "--format",
    type=click.Choice(["md", "txt", "json", "jsonl"]),
    help="json or jsonl, for programs.",
)
no_wait = flag("--no-wait", is_flag=True, help="Return without waiting for pages to be read.")
jobs = flag("--jobs", type=click.IntRange(1, 1024), default=8, help="Documents read side by side.")
skip_unreadable = flag(
    "--skip-unreadable", is_flag=True, help="Leave a failed page for a bad file, and go on."
)
password = flag("--password", help="Opens locked PDFs. The variable keeps it out of `ps`.")
rotate = flag(
    "--rotate", "rotation", type=degrees, help="Degrees clockwise, instead of turning by itself."
)
per_file = combine(password, pages("Take only these pages of each file."), rotate)
files = click.argument("files", nargs=-1, required=True, type=path)
mode = flag("--mode", help="The model's image mode, such as gundam or base.")
language = flag("--language", metavar="auto|eng,deu", help="The languages, by Tesseract's codes.")
options = combine(
    engine,
    flag(
        "--verify/--no-verify",
        default=None,
        help="Wait for a check of every page that a model reads, or check none.",
    ),
    flag("--window", metavar="N|auto", callback=_window, help="Pages decoded together."),
    mode,
    language,
    flag("--linger", type=seconds, help="Seconds that an auto window waits for the next page."),
    flag("--ttl", type=seconds, help="Delete the session so many seconds after its last write."),
    flag("--drop-inputs", is_flag=True, default=None, help="Delete the uploads once all is read."),
    flag("--confidence", is_flag=True, default=None, help="Say how sure the model is of its text."),
    flag(
        "--text-layer",
        type=click.Choice(["off", "auto"]),
        help="With auto, the pipeline engine's default, born-digital PDF pages need no OCR.",
    ),
    flag(
        "--label", "labels", multiple=True, metavar="KEY=VALUE", callback=_labels, help="A label."
    ),
)


def take_fields(flags: dict[str, Any]) -> FieldOptions:
    """Remove the flags that say which fields to find from a command's, and return them."""
    options = FieldOptions(date_order=flags.pop("date_order"))
    if schema := flags.pop("schema"):
        try:
            with schema.open("rb") as file:
                options["schema"] = schema_files.text_of(file.read(schema_files.READ_AT_MOST))
        except OSError as error:
            raise click.UsageError(f"cannot read the schema {schema}: {error.strerror}") from None
    return options


def take_format_options(flags: dict[str, Any]) -> FormatOptions:
    """Remove the flags that say how to write a format from a command's, and return them."""
    return FormatOptions(
        allow_loss=flags.pop("allow_loss"),
        original_images=flags.pop("original_images"),
        max_chars=flags.pop("max_chars"),
    )


def take_per_file(given: dict[str, Any]) -> InputOptions:
    """Remove and return the per-file flags of a command, which leaves the session's options."""
    return InputOptions(
        password=given.pop("password", None),
        pages=given.pop("pages", None),
        rotation=given.pop("rotation", None),
    )
