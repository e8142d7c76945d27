"""Gathers the commands into the `pagestream` group."""

import click

from pagestream.cli import flags
from pagestream.cli.commands import (
    corrections,
    doctor,
    documents,
    evaluate,
    export,
    manage,
    push,
    read,
    scan,
    watch,
    web,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pagestream")
@flags.address
def cli(**_address: object) -> None:
    """Read documents while they are being scanned.

    Exits with 0 if every page is ok or blank, 1 if the job could not run, 2 for wrong usage, and
    3 if it is done but pages are flagged or missing, or checks failed.
    """


for each in (
    *(read.read, push.push, push.finish, scan.scan, watch.watch, evaluate.evaluate),
    *(corrections.retry, corrections.replace, corrections.insert, corrections.exclude),
    *(export.export, manage.status, manage.list_, manage.cancel, manage.delete),
    *(corrections.correct, documents.search, documents.split, documents.separator),
    *(web.web, doctor.doctor),
):
    cli.add_command(each)


def main() -> None:
    """Run the `pagestream` command with the process's arguments, and exit."""
    cli(prog_name="pagestream")
