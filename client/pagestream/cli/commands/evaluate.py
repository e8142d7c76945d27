"""Defines `pagestream eval`, which scores readings against ground truth."""

import importlib.util
import json
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from pagestream import errors
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.cli import flags
from pagestream.cli.inputs import Batch
from pagestream.cli.jobs import together
from pagestream.cli.output import provenance
from pagestream.cli.output.files import check_replaceable, make_writable, open_output
from pagestream.cli.output.screen import say
from pagestream.cli.output.tables import table
from pagestream.cli.running import FAILED, FLAGGED, Run, advice, command
from pagestream.cli.sessions import session_of
from pagestream.evaluation.benchmark_markdown import for_scorers
from pagestream.evaluation.cases import Case, find_cases, read_text
from pagestream.support.temporary import temporary_session

_LIBRARIES = ("docling_metrics_table", "lxml", "markdown_it")


@dataclass(frozen=True)
class _Reading:
    markdown: str
    # Unknown for a reading that an earlier run saved.
    pages: int | None = None
    flagged: int | None = None


@dataclass
class _Reader:
    """Reads each document in a session of its own, which it then deletes."""

    batch: Batch
    options: dict[str, Any]
    folder: Path | None
    readings: dict[str, _Reading]
    overwrite: bool

    async def _markdown(self, session: AsyncSession) -> str:
        if self.folder is None:
            return await session.markdown(omit_margins=True)
        # The links to figures say where each is, which the benchmarks score.
        async with aclosing(session.export_with_figures(omit_margins=True)) as parts:
            return b"".join([part async for part in parts if isinstance(part, bytes)]).decode()

    async def _read(self, client: AsyncClient, case: Case) -> _Reading:
        async with temporary_session(client, "eval", **self.options) as session:
            await replace(self.batch, files=case.files, receipts=[]).push_and_finish(session)
            flagged = {page.number: page.flagged async for page in session.pages()}
            markdown = for_scorers(await self._markdown(session))
        return _Reading(markdown, len(flagged), sum(flagged.values()))

    async def read(self, client: AsyncClient, cases: list[Case], jobs: int) -> None:
        waiting = enumerate(cases, 1)

        async def work() -> None:
            for number, case in waiting:
                say(f"reading {case.name} ({number} of {len(cases)})")
                try:
                    reading = await self._read(client, case)
                except errors.InputError as error:
                    say(f"{case.name} is left out of the scores: {advice(error)}")
                    continue
                if self.folder:
                    # As plain text, since no figures go beside it.
                    path = self.folder / f"{case.name}.md"
                    with open_output(path, "txt", overwrite=self.overwrite) as output:
                        output.origin = provenance.Origin(
                            frozenset(map(provenance.digest, case.files))
                        )
                        output.file.write(reading.markdown.encode())
                self.readings[case.name] = reading

        await together(*(work() for _ in range(jobs)))


def _prepare(folder: Path, cases: list[Case], resume: bool, overwrite: bool) -> dict[str, _Reading]:
    """Makes the folder for the Markdown, and returns the readings to take from it."""
    if folder.resolve() in {case.truth_folder.resolve() for case in cases}:
        raise click.UsageError(
            f"the ground truth is looked for in {folder}; choose another --markdown-dir"
        )
    make_writable(folder, str(folder), "--markdown-dir")
    saved = {case.name: folder / f"{case.name}.md" for case in cases}
    if resume:
        return {name: _Reading(read_text(path)) for name, path in saved.items() if path.is_file()}
    for path in [] if overwrite else saved.values():
        check_replaceable(path)
    return {}


def _table(rows: list[dict[str, Any]]) -> str:
    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.4f}"
        return "-" if value is None else str(value)

    cells = [[shown(row.get(key)) for key in rows[0]] for row in rows]
    return table([list(rows[0]), *cells], justify="right")


def _report(cases: list[Case], readings: dict[str, _Reading], format: str | None) -> str:
    from pagestream.evaluation.scores import figures, score

    scores = {c.name: score(c, readings[c.name].markdown) for c in cases if c.name in readings}
    rows = [
        {"document": name, "pages": readings[name].pages, "flagged": readings[name].flagged}
        | figures([one])
        for name, one in scores.items()
    ]
    mean = figures(list(scores.values()))
    if format in ("json", "jsonl"):
        unread = [case.name for case in cases if case.name not in readings]
        return json.dumps({"documents": rows, "mean": mean, "unread": unread})
    return _table([*rows, {"document": "(mean)"} | mean])


@click.command("eval")
@click.argument("documents", nargs=-1, required=True, type=flags.path)
@flags.flag(
    "--truth",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of NAME.md or NAME.txt for each document.  [default: the document's own]",
)
@flags.flag(
    "--markdown-dir",
    type=flags.path,
    help="Write NAME.md here for each document. Ground truth is then optional.",
)
@flags.flag("--resume", is_flag=True, help="Take the readings that --markdown-dir already has.")
@flags.overwrite
@flags.listing
@flags.jobs
@flags.skip_unreadable
@flags.per_file
@flags.options
@flags.model
@flags.server
@command
async def evaluate(
    run: Run,
    documents: list[Path],
    truth: Path | None,
    markdown_dir: Path | None,
    resume: bool,
    format: str | None,
    jobs: int,
    skip_unreadable: bool,
    model: str | None,
    **options: Any,
) -> int:
    """Read DOCUMENTS and score them against ground truth. Each is a file, or a folder of pages."""
    if not all(map(importlib.util.find_spec, _LIBRARIES)):
        raise errors.PagestreamError(
            "the libraries that score are not installed; install Pagestream with its `eval` extra"
        )
    run.check_model()
    if resume and markdown_dir is None:
        raise click.UsageError("--resume needs the --markdown-dir of the earlier run")
    if markdown_dir and options["drop_inputs"]:
        raise click.UsageError(
            "--markdown-dir needs the page images, which --drop-inputs deletes; "
            "leave that out, since each session is deleted once it is read"
        )
    cases = find_cases(documents, truth, needs_truth=markdown_dir is None or truth is not None)
    for case in cases:
        if case.truth and not read_text(case.truth).strip():
            say(f"{case.truth} is empty, so any text that is read counts as an error")
    readings = _prepare(markdown_dir, cases, resume, run.overwrite) if markdown_dir else {}
    if readings:
        say(f"taking {len(readings)} of {len(cases)} readings from {markdown_dir}")
    if waiting := [case for case in cases if case.name not in readings]:
        batch = Batch([], flags.take_per_file(options), skip_unreadable)
        # One server for all the documents, so that the model is loaded once.
        with session_of(run, None, may_resume=False):
            async with run.connect(own=True, model=model) as client:
                await client.info()
                if markdown_dir:
                    run.resume_flags = [] if resume else ["--resume"]
                reader = _Reader(batch, options, markdown_dir, readings, run.overwrite)
                await reader.read(client, waiting, jobs)
    if readings:
        click.echo(_report(cases, readings, format))
    if len(readings) < len(cases):
        return FAILED
    return FLAGGED if any(reading.flagged for reading in readings.values()) else 0
