"""Works out from a command's flags where its result goes: to one file, or one for each document."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from pagestream import names
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.cli.filing import Filing
from pagestream.cli.flags import take_fields, take_format_options
from pagestream.cli.output.files import Output, choose_format, make_folder, open_output
from pagestream.formats import FORMATS, SUFFIXES, Format, format_of
from pagestream.options import FieldOptions, FormatOptions
from pagestream.sources import Source
from pagestream.support.temporary import temporary_session


def names_spreadsheet(path: Path | None) -> bool:
    """Return whether a path has the suffix of a format that holds only tables."""
    format = format_of(path.suffix) if path else None
    return format is not None and FORMATS[format].is_spreadsheet


def rule_of(typed: str | None) -> str | None:
    """Return the rule that --split means. A list of pages needs no `at:`."""
    return f"at:{typed}" if typed and typed[0].isdigit() else typed


async def check_fields(client: AsyncClient, options: FieldOptions) -> None:
    """Have the server check a schema and its text model, before any page is read for it."""
    if options.get("schema"):
        async with temporary_session(client, "schema", ttl=60) as empty:
            async for _ in empty.fields(**options):
                pass


@dataclass(frozen=True)
class Destination:
    """Holds what -o, --format, --split, --name and the flags for a PDF or fields come to."""

    path: Path | None
    format: Format
    rule: str | None
    # Given if each document has a file of its own, in the folder `path`.
    template: names.Template | None
    # Whether any of the flags was given.
    is_asked: bool
    format_options: FormatOptions
    fields: FieldOptions

    @classmethod
    def take(cls, flags: dict[str, Any], is_folder: bool = False) -> "Destination":
        """Remove those flags from a command's, and check them. With `is_folder`, -o is one."""
        given = [flags.pop(name) for name in ("output", "format", "pdfa", "split", "name")]
        format: Format | None
        typed, format, pdfa, rule, name = given
        path = Path(typed) if typed and typed != "-" else None
        rule, fields = rule_of(rule), take_fields(flags)
        is_workbook = path is not None and names_spreadsheet(path) and not path.is_dir()
        has_slash = str(typed).endswith("/") or (path is not None and path.is_dir())
        is_filed = name or (not is_workbook and (rule or (has_slash and not is_folder)))
        if is_filed and (path is None or (path.suffix in SUFFIXES and not has_slash)):
            raise click.UsageError("each document is written to a file of its own; give -o FOLDER/")
        if name and (suffix := Path(name).suffix) in SUFFIXES:
            name, format = name.removesuffix(suffix), choose_format(format, Path(name))
        drop_inputs = flags.get("drop_inputs")
        format = format or ("pdf" if is_filed and not drop_inputs else None)
        file = None if is_filed or (is_folder and not is_workbook) else path
        format = choose_format(format, file, drop_inputs, pdfa)
        template = names.Template(name, fields.get("schema")) if is_filed else None
        return cls(path, format, rule, template, any(given), take_format_options(flags), fields)

    def filing(self, is_afresh: bool = False, has_many_sessions: bool = False) -> Filing | None:
        """Create the folder, if each document is to have a file."""
        if not (self.template and self.path):
            return None
        make_folder(self.path, self.format, None)
        return Filing(
            self.path,
            self.format,
            self.template,
            self.rule,
            is_afresh,
            has_many_sessions,
            format_options=self.format_options,
            fields=self.fields,
        )

    @contextmanager
    def open(
        self, overwrite: bool, inputs: Sequence[Source] = (), is_afresh: bool = False
    ) -> Iterator[Output | Filing]:
        """Yield what to write to. A single file appears only if the block succeeds."""
        if filing := self.filing(is_afresh):
            yield filing
            return
        with open_output(
            self.path, self.format, inputs, overwrite=overwrite, format_options=self.format_options
        ) as output:
            yield output

    async def prepare(self, session: AsyncSession) -> None:
        """Store the rule with the session, and check it and the template before any page."""
        info = await (session.status() if self.rule is None else session.split(self.rule))
        if self.template:
            self.template.check(info)
        if self.fields.get("schema") and not info.page_count:
            # With no page yet, this only checks the schema.
            async for _ in session.fields(**self.fields):
                pass
