"""Scans with a SANE device, for the person whose machine the gateway runs on."""

import shutil
import tempfile
from pathlib import Path

from fastapi import APIRouter, Depends, Request

from pagestream.scanner import Pause, Scan, Scanner, ScannerError, scan_output
from pagestream.web import answers, problems
from pagestream.web.gateway import Session, gateway_of
from pagestream.web.schemas import Number, Place, Strict


def can_scan(request: Request) -> bool:
    """Return whether the caller sits at this machine, and it has SANE."""
    return gateway_of(request).is_personal and bool(shutil.which("scanimage"))


async def _check(request: Request) -> None:
    if not can_scan(request):
        raise problems.forbidden(
            "only a gateway of your own scans; install SANE, and run `pagestream web`"
        )


router = APIRouter(prefix="/sessions/{id}", tags=["scanning"], dependencies=[Depends(_check)])


class Device(Strict):
    """Says which scanner to use, and how. docs/scanning.md describes each setting."""

    name: str | None = None
    source: str | None = None
    resolution: Number = 300
    paper: str | None = None
    duplex: bool = False


class _PausedError(Exception):
    """Ends a request without ending the document."""


async def _hand_back(pause: Pause) -> bool:
    raise _PausedError(pause)


@router.post("/scan")
async def scan(session: Session, device: Device, finish: bool = False) -> answers.Scanned:
    """Scan until the paper runs out or jams, and say which. With `finish`, end the document."""
    await session.status()
    async with Scan(session.id, "duplex" if device.duplex else "simplex") as sheets:
        scanner = None if finish else await Scanner.find(**device.model_dump())
        try:
            await sheets.feed(session, scanner, _hand_back)
        except _PausedError as paused:
            return answers.Scanned(pause=paused.args[0])
        sheets.done()
    return answers.Scanned(pause=None)


@router.post("/scan-one")
async def scan_one(
    session: Session, device: Device, replace: Number | None = None, after: Place | None = None
) -> answers.Receipt:
    """Scan one side, in place of a page or behind one."""
    await session.status()
    scanner = await Scanner.find(
        **device.model_dump(exclude={"duplex"}), options=["--batch-count=1"]
    )
    with tempfile.TemporaryDirectory(prefix="pagestream-") as name:
        fault = await scanner.batch(folder := Path(name), 1, lambda: None)
        if fault or not (image := folder / f"1{scan_output.IMAGE_SUFFIX}").exists():
            raise ScannerError(f"{fault or 'the feeder is empty'}; put the sheet in, and try again")
        return await session.put(image, name="rescan", replace=replace, after=after)
