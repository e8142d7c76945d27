"""Names a document's file by a template. Whatever a page says stays within one file name."""

import re
import string
import unicodedata
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import click

from pagestream.results import Document, SessionInfo
from pagestream.sources import output_stem

DEFAULT = "{date} {title}"
_SAMPLES = {"n": 1, "date": date(2000, 1, 1), "title": "", "barcode": "", "file": "", "session": ""}
# What some file system forbids, or a shell, a terminal or a spreadsheet would act on.
_UNSAFE = re.compile(r"""[\s/\\:*?"<>|`$]+""")
_DEVICE = re.compile(r"(?i)(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")
_EDGES = " .-_=+@~"
# A name is cut to this length anyway.
_WIDEST_FIELD = 200


def _plain(text: str) -> str:
    shown = (c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text))
    return _UNSAFE.sub(" ", "".join(shown)).strip()


class Template:
    """Makes relative paths from a template, in which only the user's own `/` begins a folder."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._parts = list(string.Formatter().parse(text))
            for _, name, spec, _ in self._parts:
                # In a date's format, digits are a width only after a percent sign.
                widths = re.findall(r"%[-_^#+]*(\d+)" if name == "date" else r"\d+", spec or "")
                if any(int(width) > _WIDEST_FIELD for width in widths):
                    raise ValueError(f"a field can be at most {_WIDEST_FIELD} characters wide")
                if name is not None:
                    format(_SAMPLES.get(name, ""), spec or "")
        except ValueError as error:
            raise click.UsageError(
                f"--name is no template ({error}); write as in {DEFAULT}"
            ) from None
        if text.startswith("/") or ".." in text.split("/"):
            raise click.UsageError("--name cannot leave the folder; give the folder as -o")

    def _values(self, info: SessionInfo, document: Document | None) -> dict[str, Any]:
        if document is None:
            return info.labels | _SAMPLES
        return (
            info.labels
            | document.input.labels
            | {
                "n": document.number,
                "date": document.date or info.created.astimezone().date(),
                "title": document.title,
                "barcode": document.barcode,
                "file": Path(document.input.name).stem,
                "session": info.title or info.id,
            }
        )

    def _filled(self, values: dict[str, Any]) -> Iterator[str]:
        for literal, name, spec, _ in self._parts:
            yield literal
            if name is None:
                continue
            if (name := name.removeprefix("label.")) not in values:
                raise click.UsageError(
                    f"--name has {{{name}}}, which is no label; give --label {name}=VALUE, "
                    f"or use {', '.join(f'{{{known}}}' for known in _SAMPLES)}"
                )
            text = format(values[name], spec or "")
            # As in {date:%Y/%m}.
            yield text if isinstance(values[name], date) else _plain(text)

    def check(self, info: SessionInfo) -> None:
        """Raise a usage error if the template names a label that the session lacks."""
        list(self._filled(self._values(info, None)))

    def path(self, info: SessionInfo, document: Document) -> Path:
        """Return a document's path within the folder, without a suffix."""
        parts = "".join(self._filled(self._values(info, document))).split("/")
        *folders, name = (output_stem(" ".join(part.split())).strip(_EDGES) for part in parts)
        names = [*filter(None, folders), name or str(document.number)]
        return Path(*(f"_{name}" if _DEVICE.fullmatch(name) else name for name in names))
