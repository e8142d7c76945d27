"""Defines `pagestream scan`, which reads a document from a SANE scanner."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from pagestream.cli import flags
from pagestream.cli.destination import Destination
from pagestream.cli.jobs import Job
from pagestream.cli.output.ledgers import KeptLedger
from pagestream.cli.output.screen import say
from pagestream.cli.running import Run, command
from pagestream.cli.sessions import new_id, status_for
from pagestream.errors import DocumentChangedError
from pagestream.scanner import Pause, Scan, Scanner, ScannerError, Sides, unattended
from pagestream.scanner.scan import Attendant
from pagestream.scanner.spool import unfinished


@contextmanager
def _single_keys(terminal: int) -> Iterator[None]:
    """Without echo, which would break into the progress bar. Keys typed earlier are dropped."""
    import termios
    import tty

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    try:
        yield
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, before)


async def _ask(pause: Pause) -> bool:
    loop, terminal = asyncio.get_running_loop(), sys.stdin.fileno()
    keys: asyncio.Queue[bytes] = asyncio.Queue()
    with _single_keys(terminal):
        how = "" if pause.is_complete else " as it is"
        say(f"{pause} and press Enter, or press F to finish{how}")
        loop.add_reader(terminal, lambda: keys.put_nowait(os.read(terminal, 1)))
        try:
            while (key := (await keys.get()).lower()) not in (b"\n", b"\r", b"f", b""):
                pass
        finally:
            loop.remove_reader(terminal)
    if not key:
        raise ScannerError(str(pause), "SCANNER_STOPPED")
    return key != b"f"


def _attendant(scan: Scan, wait: float | None) -> Attendant:
    by_itself = unattended(wait or 0)
    has_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()

    async def attend(pause: Pause) -> bool:
        if has_terminal and (wait is None or pause.is_fault):
            return await _ask(pause)
        try:
            return await by_itself(pause)
        except ScannerError as error:
            other_way = "" if scan.is_empty else ", or add --no-more to finish as it is"
            raise ScannerError(f"{error}{other_way}", error.reason) from None

    return attend


@click.command()
@click.argument("scanimage_options", nargs=-1, metavar="[-- SCANIMAGE_OPTION...]")
@flags.destination
@flags.ledger
@flags.flag("--session", metavar="ID", help="Keep the session under this id, or resume it.")
@flags.flag("--scanner", metavar="NAME", help="From `scanimage -L`. By default, the first.")
@flags.flag("--source", metavar="NAME", help="From `scanimage -A`. By default, the feeder.")
@flags.flag("--resolution", type=click.IntRange(1), default=300, help="In dots per inch.")
@flags.flag("--paper", metavar="SIZE", help="As in a4 or 80x300. By default, the whole sheet.")
@flags.flag("--duplex", is_flag=True, help="The scanner reads both sides of each sheet.")
@flags.flag("--manual-duplex", is_flag=True, help="All the fronts, then the stack turned over.")
@flags.flag("--wait", type=flags.seconds, help="Finish once the feeder is empty for so long.")
@flags.flag("--no-more", is_flag=True, help="Scan nothing, and finish --session as it is.")
@flags.flag(
    "--scan-timeout", type=flags.seconds_from(1), default=300, help="Most seconds for one image."
)
@flags.rotate
@flags.flag("--rotate-backs", type=flags.degrees, help="The same, for the backs alone.")
@flags.skip_unreadable
@flags.options
@flags.model
@flags.server
@command
async def scan(
    run: Run,
    scanimage_options: list[str],
    ledger: Path | None,
    session: str | None,
    scanner: str | None,
    source: str | None,
    resolution: int,
    paper: str | None,
    duplex: bool,
    manual_duplex: bool,
    wait: float | None,
    no_more: bool,
    scan_timeout: float,
    rotate_backs: int | None,
    skip_unreadable: bool,
    model: str | None,
    **options: Any,
) -> int:
    """Scan one document with a SANE scanner, and print it as the sheets go through.

    With --split, the stack is many documents. Without --server, it is kept in your library.
    """
    run.check_model()
    if duplex and manual_duplex:
        raise click.UsageError("give --duplex or --manual-duplex, not both")
    if no_more and not session:
        raise click.UsageError("--no-more finishes a scan that has stopped; give its --session")
    to, session_id = Destination.take(options), session or new_id()
    kept = KeptLedger(ledger, to.fields) if ledger else None
    sides: Sides = "duplex" if duplex else "manual-duplex" if manual_duplex else "simplex"
    for other in [] if session else unfinished():
        say(f"the scan of session {other} is unfinished; resume it with --session, or `delete` it")
    async with Scan(session_id, sides) as sheets:
        if no_more and sheets.is_empty:
            raise ScannerError(f"no scan of session {session_id} is kept here; check the id")
        with to.open(run.overwrite) as out:
            device = None
            if not (no_more or sheets.has_ended):
                device = await Scanner.find(
                    scanner,
                    source=source,
                    duplex=duplex,
                    resolution=resolution,
                    paper=paper,
                    options=scanimage_options,
                    timeout=scan_timeout,
                )
                if not device.has_feeder and (wait or manual_duplex):
                    raise click.UsageError("--wait and --manual-duplex need a feeder")
            async with run.connect(session_id, own=True, model=model) as client:
                document = await client.open(session_id, **options)
                await to.prepare(document)
                job = Job(document, await status_for(document, out))
                run.resume_flags = [] if session else ["--session", session_id]
                if device:
                    tray = f" ({device.source})" if device.source else ""
                    say(f"scanning from {device.name}{tray} into session {session_id}")
                feed = partial(
                    sheets.feed,
                    document,
                    device,
                    _attendant(sheets, wait),
                    back_rotation=rotate_backs,
                    skip_unreadable=skip_unreadable,
                )
                try:
                    code = await job.run(out, feed)
                except DocumentChangedError:
                    sheets.done()
                    raise
                except ScannerError:
                    if sheets.is_empty and not (await document.status()).page_count:
                        run.resume_flags = None
                        await document.delete()
                    raise
                except BaseException:
                    if not (sheets.is_empty or sheets.has_ended):
                        say(f"the scan has stopped; before you go on, {sheets.request}")
                    raise
                if kept:
                    await kept.take(document)
                    await kept.write()
        sheets.done()
    return code
