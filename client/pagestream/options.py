"""Defines the keyword arguments that the SDK's methods share."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

from pagestream.fields import DateOrder
from pagestream.ranges import Pages
from pagestream.v1 import service_pb2 as pb
from pagestream.v1.session_pb2 import TEXT_LAYER_AUTO, TEXT_LAYER_OFF, SessionOptions

_TEXT_LAYERS = {"off": TEXT_LAYER_OFF, "auto": TEXT_LAYER_AUTO}


class Options(TypedDict, total=False):
    """Holds a session's options. Give none to resume an existing session, whatever its own are."""

    # Pages to a window. With "auto", the default, the text can depend on timing.
    window: int | Literal["auto"] | None
    mode: str | None
    # Seconds that an auto window waits for a lookahead page.
    linger: float | None
    # Seconds that the session is kept after its last write. By default, until it is deleted.
    ttl: float | None
    # Delete the uploaded files once the session is complete or cancelled.
    drop_inputs: bool | None
    labels: Mapping[str, str] | None
    # Give each block a confidence, and name its least sure words.
    confidence: bool | None
    # With "auto", PDF pages that were born digital skip the model.
    text_layer: Literal["off", "auto"] | None
    # Degrees clockwise to turn every page. By default, the server turns each one upright.
    rotation: int | None
    # For the pipeline engine: Tesseract's codes, as in "eng,deu". By default, English.
    language: str | None
    # One of the server's engines, instead of its default.
    engine: str | None
    # Have a second reader check a model's text on every page, or on none. By default it checks
    # every page too, unless that has held the model back for minutes.
    verify: bool | None


class InputOptions(TypedDict, total=False):
    """Says how to send one file."""

    name: str | None
    # A `key` or a `sequence` number makes it harmless to send the same file from a later process.
    key: str | None
    sequence: int | None
    labels: Mapping[str, str] | None
    # Opens a locked PDF.
    password: str | None
    # Which of the file's pages to take.
    pages: Pages | None
    # Overrides the session's.
    rotation: int | None
    # For a rescan or an insertion: a random text, by which `undo` can take it back for an hour.
    undo_key: str | None


class PutOptions(InputOptions, total=False):
    """Says how to put one file, and where if it is not to go at the end."""

    # The number of the page that it is a rescan of.
    replace: int | None
    # The number of the page that it follows, or 0 for the front.
    after: int | None


class RetryOptions(TypedDict, total=False):
    """Says how pages are to be read again."""

    # Instead of the session's own, on whichever server has it.
    engine: str | None
    # Degrees clockwise from how they were sent.
    rotation: int | None
    # Instead of the session's own, for these pages.
    language: str | None
    # Without this, a page that a person has corrected is refused.
    discard_corrections: bool | None
    # For one page: a random text, by which `undo` can take the new reading back for an hour.
    undo_key: str | None


class ReadOptions(Options, total=False):
    """Holds a session's options, and the options that all its files share."""

    # Opens locked PDFs.
    password: str | None


class WaitOptions(TypedDict, total=False):
    """Says what to do about pages that are not read yet. By default, they are waited for."""

    # The most seconds to wait, before WaitTimeoutError.
    timeout: float | None
    # Do not wait, and take a part of the document without an error.
    partial: bool | None


class FormatOptions(TypedDict, total=False):
    """Says how to write a searchable PDF, or chunks."""

    # Write a PDF even if it cannot keep a signature, a lock, an attachment or a note.
    allow_loss: bool | None
    # Show each photo as it was sent, and not as the cropped, straight page that was read.
    original_images: bool | None
    # The most characters in a chunk.
    max_chars: int | None


class ExportOptions(WaitOptions, FormatOptions, total=False):
    """Says which pages to export, and when."""

    # Go on as pages are read, until the session is complete.
    follow: bool | None
    # Positions in the document.
    pages: range | None
    # As benchmarks ask: the Markdown has no block that is labelled a header, footer or page number.
    omit_margins: bool | None


class FieldOptions(WaitOptions, total=False):
    """Says which fields to find, and when."""

    # A JSON Schema of an object, for the server's text model. By default, the built-in fields.
    schema: Mapping[str, Any] | str | None
    # What that model is to know beside the schema.
    instructions: str | None
    # For dates that could be either. By default the document's language and other dates decide.
    date_order: DateOrder | None
    # Give each document as soon as the next begins, until the session is complete.
    follow: bool | None
    # Give only the documents that have a page with one of these numbers.
    having: Sequence[int] | None


def given_options(options: Mapping[str, object], known: type, what: str) -> dict[str, Any]:
    """Return the options that are not None. Raises TypeError for a name that `known` lacks."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unknown {what} option {unknown.pop()!r}")
    return {name: value for name, value in options.items() if value is not None}


def open_request(session_id: str | None, options: Options) -> pb.OpenSessionRequest:
    """Build the request that opens a session, with a random id if none is given."""
    given = given_options(options, Options, "session")
    if "text_layer" in given:
        if given["text_layer"] not in _TEXT_LAYERS:
            raise ValueError(f"text_layer is 'off' or 'auto', not {given['text_layer']!r}")
        given["text_layer"] = _TEXT_LAYERS[given["text_layer"]]
    labels = given.pop("labels", None)
    if given.get("window") == "auto":
        given["window"] = 0
    for name in given.keys() & {"linger", "ttl"}:
        given[name] = timedelta(seconds=given[name])
    return pb.OpenSessionRequest(
        # An id of our own makes the call safe to repeat.
        session_id=session_id or uuid.uuid4().hex[:16],
        options=SessionOptions(**given) if given else None,
        labels=labels,
    )
