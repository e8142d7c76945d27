"""Names a document's file by a template. Whatever a page says stays within one file name."""

import itertools
import json
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from pagestream.fields import DocumentFields
from pagestream.file_types import has_page_suffix
from pagestream.formats import FORMATS
from pagestream.results import SessionInfo
from pagestream.sources import output_stem

DEFAULT, _FOR_A_BILL = "{date} {title}", "{date} {vendor} {number}"
_BILLS = "invoice", "credit_note", "receipt"
_UNDATED = "undated"
_DAY = date(2000, 1, 1)
_SAMPLES: dict[str, Any] = {
    **{"n": 1, "date": _DAY, "scanned": _DAY},
    **dict.fromkeys(["title", "barcode", "file", "session"], ""),
}
_BUILT_IN = dict.fromkeys(["kind", "vendor", "number", "currency"], "") | {
    "total": Decimal(0),
    "tax": Decimal(0),
    "due_date": _DAY,
}
# What some file system forbids, or a shell, a terminal or a spreadsheet would act on.
_UNSAFE = re.compile(r"""[\s/\\:*?"<>|`$]+""")
_DEVICE = re.compile(r"(?i)(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")
_EDGES = " .-_=+@~"
# A name is cut to this length anyway.
_WIDEST_FIELD = 200


def _plain(text: str) -> str:
    shown = (c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text))
    return _UNSAFE.sub(" ", "".join(shown)).strip()


def _stem(text: str) -> str:
    stem = output_stem(" ".join(text.split())).strip(_EDGES)
    return f"_{stem}" if _DEVICE.fullmatch(stem) else stem


def without_suffix(name: str) -> str:
    """Return a name without the suffix of a scan or an export. "Flat no. 4" keeps its end."""
    is_export = name.lower().endswith(tuple(format.suffix for format in FORMATS.values()))
    return name.rpartition(".")[0] if is_export or has_page_suffix(name) else name


def file_stem(title: str) -> str:
    """Make a title fit for the name of a file, without a suffix. It may come out empty."""
    return _stem(_plain(without_suffix(title)))


def distinct(stems: Iterable[str]) -> Iterator[str]:
    """Yield these names, with `-2` and so on added where one is taken already, in any case."""
    taken: set[str] = set()
    for stem in stems:
        choices = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        free = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(free.casefold())
        yield free


def _properties(schema: Mapping[str, Any] | str | None) -> dict[str, Any]:
    """Return a schema's fields, whose types are not known until their values are."""
    root = json.loads(schema) if isinstance(schema, str) else schema
    properties = root.get("properties") if isinstance(root, Mapping) else None
    return dict.fromkeys(properties) if isinstance(properties, Mapping) else {}


def _formatted(name: str, value: object, spec: str) -> str:
    if value is None:
        return _UNDATED if name == "date" else ""
    if isinstance(value, list | dict):
        inner = value.values() if isinstance(value, dict) else value
        return " ".join(_formatted("", each, "") for each in inner)
    try:
        text = format(value, spec)
    except ValueError:
        # A model may give text where the template expects a date or a number.
        text = str(value)
    # As in {date:%Y/%m}.
    return text if isinstance(value, date) else _plain(text)


class Template:
    """Makes relative paths from a template, in which only the user's own `/` begins a folder.

    With no `text`, a document has the title that a person gave it. Without one, an invoice or a
    receipt is named by its fields, and all else by its heading.
    """

    def __init__(self, text: str | None, schema: Mapping[str, Any] | str | None = None) -> None:
        self.text, self._is_default = text or DEFAULT, not text
        try:
            parts = list(string.Formatter().parse(self.text))
            self._names = {name for _, name, _, _ in parts if name is not None}
            # Whether it needs a text model's fields, and not the built-in ones.
            self.uses_schema = not self._names.isdisjoint(_properties(schema)) and bool(text)
            self._fields = _properties(schema) if self.uses_schema else _BUILT_IN
            for _, name, spec, _ in parts:
                self._check_format(name, spec or "")
        except ValueError as error:
            raise click.UsageError(
                f"--name is no template ({error}); write as in {DEFAULT}"
            ) from None
        if self.text.startswith("/") or ".." in self.text.split("/"):
            raise click.UsageError("--name cannot leave the folder; give the folder as -o")

    def _check_format(self, name: str | None, spec: str) -> None:
        sample = (_SAMPLES | self._fields).get(name or "", "")
        # In a date's format, digits are a width only after a percent sign.
        widths = re.findall(r"%[-_^#+]*(\d+)" if isinstance(sample, date) else r"\d+", spec)
        if any(int(width) > _WIDEST_FIELD for width in widths):
            raise ValueError(f"a field can be at most {_WIDEST_FIELD} characters wide")
        if sample is not None:
            format(sample, spec)

    def _values(self, info: SessionInfo, found: DocumentFields) -> dict[str, Any]:
        document = found.document
        fields = {"date": document.date, "kind": found.kind.replace("_", " ")} | found.values()
        own = {
            "n": document.number,
            "scanned": info.created.astimezone().date(),
            "title": file_stem(document.given_title) or document.title,
            "barcode": document.barcode,
            "file": Path(document.input.name).stem,
            "session": info.title or info.id,
        }
        values = fields | info.labels | document.input.labels | own | {"date": fields["date"]}
        return values | found.values() if self.uses_schema else values

    def _text_for(self, found: DocumentFields) -> str:
        if self._is_default and file_stem(found.document.given_title):
            return "{title}"
        if not (self._is_default and found.kind in _BILLS and found.fields["vendor"].value):
            return self.text
        # A name is of use without the number, and misleads with a wrong one.
        is_unsure = found.fields["number"].doubtful
        return _FOR_A_BILL.removesuffix(" {number}") if is_unsure else _FOR_A_BILL

    def _filled(self, text: str, values: dict[str, Any]) -> Iterator[str]:
        for literal, name, spec, _ in string.Formatter().parse(text):
            yield literal
            if name is None:
                continue
            if (name := name.removeprefix("label.")) not in values:
                known = ", ".join(f"{{{known}}}" for known in _SAMPLES | self._fields)
                raise click.UsageError(
                    f"--name has {{{name}}}, which is no label; give --label {name}=VALUE, "
                    f"or use {known}"
                )
            yield _formatted(name, values[name], spec or "")

    def check(self, info: SessionInfo) -> None:
        """Raise a usage error if the template names a label that the session lacks."""
        list(self._filled(self.text, info.labels | _SAMPLES | self._fields))

    @property
    def needs_fields(self) -> bool:
        """Whether a name depends on a document's fields."""
        return not self._names.isdisjoint({"date", *self._fields})

    def doubts(self, found: DocumentFields) -> list[str]:
        """Return why each doubtful field in a document's name is so."""
        used = [name for _, name, _, _ in string.Formatter().parse(self._text_for(found))]
        doubtful = (pair for pair in found.fields.items() if pair[0] in used and pair[1].doubtful)
        return [f"its {name} may be wrong: {field.doubt}" for name, field in doubtful]

    def path(self, info: SessionInfo, found: DocumentFields) -> Path:
        """Return a document's path within the folder, without a suffix."""
        parts = "".join(self._filled(self._text_for(found), self._values(info, found))).split("/")
        *folders, name = map(_stem, parts)
        return Path(*filter(None, folders), name or str(found.document.number))
