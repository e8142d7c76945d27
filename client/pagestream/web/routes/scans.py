"""Scans with a SANE device, for the person whose machine the gateway runs on."""

import asyncio
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from fastapi import APIRouter, Depends, Request

from pagestream.scanner import (
    Pause,
    Scan,
    Scanner,
    ScannerError,
    Sides,
    scan_output,
    scanner_choices,
)
from pagestream.web import answers, problems
from pagestream.web.gateway import RunningScan, Session, gateway_of
from pagestream.web.schemas import Number, Place, Strict


def can_scan(request: Request) -> bool:
    """Return whether the caller sits at this machine, and it has SANE."""
    return gateway_of(request).is_personal and bool(shutil.which("scanimage"))


async def _check(request: Request) -> None:
    if not can_scan(request):
        raise problems.forbidden(
            "only a gateway of your own scans; install SANE, and run `pagestream web`"
        )


router = APIRouter(tags=["scanning"], dependencies=[Depends(_check)])


class Device(Strict):
    """Says which scanner to use, and how. docs/scanning.md describes each setting."""

    name: str | None = None
    source: str | None = None
    resolution: Number = 300
    paper: str | None = None
    duplex: bool = False
    manual_duplex: bool = False

    @property
    def sides(self) -> Sides:
        """How the sides of the sheets arrive."""
        if self.duplex:
            return "duplex"
        return "manual-duplex" if self.manual_duplex else "simplex"


class _PausedError(Exception):
    """Ends a request without ending the document."""


async def _hand_back(pause: Pause) -> bool:
    raise _PausedError(pause)


@contextmanager
def _only_scan(request: Request, session_id: str, device: str | None) -> Iterator[asyncio.Event]:
    """Refuse a second scan into a session or with a device. Yields what stops this one."""
    scans = gateway_of(request).scans
    if session_id in scans or any(scan.device == device for scan in scans.values()):
        raise ScannerError("the scanner is already scanning; wait, or stop it", "SCANNER_BUSY")
    scans[session_id] = RunningScan(device, asyncio.Event())
    try:
        yield scans[session_id].stop
    finally:
        del scans[session_id]


@router.get("/scanners")
async def scanners() -> answers.Scanners:
    """List the scanners, with the sources, sides and resolutions that each offers."""
    return answers.Scanners(scanners=await scanner_choices())


@router.post("/sessions/{id}/scan")
async def scan(
    request: Request, session: Session, device: Device, finish: bool = False
) -> answers.Scanned:
    """Scan until the paper runs out or jams, and say which. With `finish`, end the document."""
    await session.status()
    claim = nullcontext() if finish else _only_scan(request, session.id, device.name)
    with claim as stop:
        async with Scan(session.id, device.sides, stop) as sheets:
            settings = device.model_dump(exclude={"manual_duplex"})
            scanner = None if finish else await Scanner.find(**settings)
            try:
                await sheets.feed(session, scanner, _hand_back)
            except _PausedError as paused:
                return answers.Scanned(pause=paused.args[0])
            sheets.done()
    return answers.Scanned(pause=None)


@router.get("/sessions/{id}/scan")
async def scan_state(request: Request, session: Session) -> answers.ScanState:
    """Say whether the scanner is scanning into this session."""
    return answers.ScanState(is_running=session.id in gateway_of(request).scans)


@router.delete("/sessions/{id}/scan", status_code=204)
async def stop_scan(request: Request, session: Session) -> None:
    """Stop the scanner, if it is scanning into this session. The sheets so far are kept."""
    if running := gateway_of(request).scans.get(session.id):
        running.stop.set()


@router.post("/sessions/{id}/scan-one")
async def scan_one(
    request: Request,
    session: Session,
    device: Device,
    replace: Number | None = None,
    after: Place | None = None,
    undo_key: str | None = None,
) -> answers.Receipt:
    """Scan one side, in place of a page or behind one."""
    await session.status()
    settings = device.model_dump(exclude={"duplex", "manual_duplex"})
    with (
        _only_scan(request, session.id, device.name) as stop,
        tempfile.TemporaryDirectory(prefix="pagestream-") as name,
    ):
        scanner = await Scanner.find(**settings, options=["--batch-count=1"])
        fault = await scanner.batch(folder := Path(name), 1, lambda: None, stop=stop)
        if fault or not (image := folder / f"1{scan_output.IMAGE_SUFFIX}").exists():
            raise ScannerError(f"{fault or 'the feeder is empty'}; put the sheet in, and try again")
        return await session.put(
            image, name="rescan", replace=replace, after=after, undo_key=undo_key
        )
