"""Runs `scanimage`. Its stderr is never taken as good news: it counts jammed sheets as scanned."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pagestream.scanner import scan_output, settings
from pagestream.scanner.settings import ScannerError

EXIT_CODE = "exit-code"
STOPPED = "the scan was stopped"
# Exit codes are SANE's statuses. These are "good", "end of file" and "no documents".
_RAN_OUT = (0, 5, 7)
_FAULTS = {
    2: "the scan was cancelled",
    3: "the scanner is busy",
    6: "the paper has jammed",
    8: "the scanner's cover is open",
    9: "the scanner stopped answering",
    10: "the scanner is out of memory",
    11: "the scanner denied access",
}
_STOP_SECONDS = 5
_LOOK_SECONDS = 0.05
# The exit code and output go to files, so that a batch runs to its end, and its outcome is known,
# even if we are killed. A broken pipe would make scanimage cancel a sheet that is on its way.
_RECORDING = f'trap : TERM; scanimage "$@" >"$0/printed" 2>"$0/said"; echo $? >"$0/{EXIT_CODE}"'
_OURS = re.compile(r"-[bdo]|--(batch(?!-count)|device|format|output|source)")


def _complaint(stderr: bytes) -> str:
    lines = re.findall(r"^\S*scanimage: (.+)", stderr.decode(errors="replace"), re.M)
    return lines[-1][:200] if lines else "it gave no reason"


def fault_of_batch(folder: Path) -> str | None:
    """Return why the last batch in this folder stopped, or None if the paper just ran out."""
    try:
        code = int((folder / EXIT_CODE).read_text())
        complaint = _complaint((folder / "said").read_bytes())
    except (FileNotFoundError, ValueError):
        return "the scan was cut off"
    if code in _RAN_OUT:
        # A second signal makes it exit with 0. A backend's broken pipe does that after a jam.
        return "the scan was cut off" if complaint == "aborting" else None
    return _FAULTS.get(code) or f"scanimage failed with exit code {code} ({complaint})"


@asynccontextmanager
async def _running(*command: str, **details: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    # In a session of its own, because Ctrl-C is ours to handle.
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.DEVNULL, start_new_session=True, **details
    )
    try:
        yield process
    finally:
        # At the first signal scanimage asks the device to stop, and at the second it exits.
        for stop in (signal.SIGTERM, signal.SIGTERM, signal.SIGKILL):
            if process.returncode is None:
                with suppress(ProcessLookupError, TimeoutError):
                    os.killpg(process.pid, stop)
                    await asyncio.wait_for(process.wait(), _STOP_SECONDS)


async def list_devices(timeout: float) -> dict[str, str]:
    """Return the maker and model of each device that SANE finds, by the device's name."""
    command = "scanimage", "--formatted-device-list=%d\t%v %m%n"
    async with _running(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            output, _ = await asyncio.wait_for(process.communicate(), timeout)
        except TimeoutError:
            raise ScannerError("the search for scanners does not end; try again") from None
    return dict(re.findall(r"^(.+?)\t(.*)$", output.decode(errors="replace"), re.M))


async def describe(arguments: Sequence[str], timeout: float) -> str:
    """Return what the device offers once these arguments are set, as `scanimage` lists it."""
    command = ["scanimage", *arguments, "--all-options"]
    async with _running(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            output, stderr = await asyncio.wait_for(process.communicate(), timeout)
        except TimeoutError:
            raise ScannerError("the scanner does not answer; check that it is on") from None
    if process.returncode:
        is_open = len(arguments) > 1
        raise ScannerError(
            f"the scanner refuses its settings ({_complaint(stderr)}); see `scanimage -A`"
            if is_open
            else f"cannot open the scanner ({_complaint(stderr)}); "
            "check that it is on, and its name in `scanimage -L`"
        )
    return output.decode(errors="replace")


@dataclass(frozen=True)
class Scanner:
    """Drives a SANE device with fixed settings. Make one with `find`."""

    arguments: tuple[str, ...]
    name: str
    source: str | None
    # Whether it stops by itself when the paper runs out.
    has_feeder: bool
    timeout: float
    # What the device made of the resolution that it was asked for, or 0.
    dpi: float = 0

    @classmethod
    async def find(
        cls,
        name: str | None = None,
        *,
        source: str | None = None,
        duplex: bool = False,
        resolution: int = 300,
        paper: str | None = None,
        options: Sequence[str] = (),
        timeout: float = 300,
    ) -> Self:
        """Find a scanner: by default SANE's first device, and its feeder if it has one.

        `paper` is a name such as "a4", or millimetres as in "80x300". By default any usual sheet
        is scanned whole. `options` go to scanimage as they are. `timeout` is the most seconds for
        one image.
        """
        if clash := next(filter(_OURS.match, options), None):
            raise ScannerError(f"scanimage's {clash} is set by Pagestream; leave it out")
        if not shutil.which("scanimage"):
            raise ScannerError("scanimage is not installed; install SANE (sane-utils on Debian)")
        size = settings.paper_size(paper) if paper else None
        arguments = [f"--device-name={name}"] if name else []
        described = await describe(arguments, timeout)
        if not name and (default := re.search(r"device `(.+)':$", described, re.M)):
            # Pinned, so that each batch does not search for devices again.
            name = default[1]
            arguments = [f"--device-name={name}"]
        offered = settings.parse(described)
        sources, current = offered.get("--source") or ("", None)
        if chosen := settings.choose_source(sources.split("|") if sources else [], source, duplex):
            arguments += ["--source", chosen]
        tray = chosen or current
        arguments += (feeding := settings.for_feeding(offered, tray))
        if "--resolution" in offered:
            arguments += ["--resolution", str(resolution)]
        # The sides and the area that are on offer depend on all that.
        offered = settings.parse(await describe([*arguments, *options], timeout))
        is_fed = settings.is_feeder(tray) or bool(feeding)
        has_feeder = is_fed or "--batch-count=-1" in options
        is_named = source is not None or any("duplex" in option.lower() for option in options)
        arguments += settings.for_sides(offered, tray, duplex, is_named)
        arguments += settings.for_paper(offered, size, has_feeder)
        if not is_fed:
            # A flatbed would scan the same sheet for ever.
            arguments.append("--batch-count=1")
        dpi = (
            re.match(r"[0-9]+", offered["--resolution"].value)
            if "--resolution" in offered
            else None
        )
        found = name or "the scanner", tray, has_feeder, timeout, float(dpi[0]) if dpi else 0
        return cls((*arguments, *options), *found)

    async def batch(
        self,
        folder: Path,
        first: int,
        on_output: Callable[[], None],
        inherit: Sequence[int] = (),
        stop: asyncio.Event | None = None,
    ) -> str | None:
        """Scan to `folder`, as images numbered from `first`. Returns the fault, if there is one.

        Once `stop` is set, the sheet that is on its way is given up, and the fault is STOPPED.
        """
        if stop and stop.is_set():
            return STOPPED
        pattern = f"{str(folder).replace('%', '%%')}/%d{scan_output.RAW_SUFFIX}"
        batch = ["--format=pnm", f"--batch={pattern}", f"--batch-start={first}", "--batch-print"]
        command = ["sh", "-c", _RECORDING, str(folder), *self.arguments, *batch]
        (folder / scan_output.RESOLUTION).write_text(str(self.dpi))
        (printed := folder / "printed").write_bytes(b"")
        size, news_at = 0, time.monotonic()
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        async with _running(*command, **silent, pass_fds=inherit) as shell:
            while shell.returncode is None:
                await asyncio.sleep(_LOOK_SECONDS)
                if size < (size := printed.stat().st_size):
                    await asyncio.to_thread(scan_output.convert, folder)
                    news_at = time.monotonic()
                    on_output()
                elif time.monotonic() - news_at > self.timeout:
                    return f"the scanner gave nothing for {self.timeout:g} s"
                if stop and stop.is_set() and shell.returncode is None:
                    return STOPPED
        return fault_of_batch(folder)
