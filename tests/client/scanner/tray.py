"""Paper for SANE's `test` backend, whose own sheets are all alike and which jams on all or none.

This stands on the PATH as `scanimage`, and runs the real one for each thing in the tray: a number
is a sheet that the fake engine knows by it, and a word is something that happens. The name of
a file in `images` is a side with real print on it, which that backend cannot draw.
"""

import contextlib
import math
import os
import subprocess
import sys
import time
from pathlib import Path

STATUSES = {"jam": "JAMMED", "cover": "COVER_OPEN"}
NO_DOCS = 7
# What scanimage 1.1.1 said before it exited with 0, in 9 of 150 jams at 300 dpi.
ABORTED = """scanimage: sane_read: Document feeder jammed
Batch terminated, 1 page scanned
scanimage: received signal 13
scanimage: aborting"""


class Tray:
    def __init__(self, folder):
        self._folder = Path(folder)
        self.images = self._folder.with_name("images")

    def _items(self):
        return sorted(self._folder.iterdir())

    @property
    def left(self):
        return [path.suffix[1:] for path in self._items()]

    def load(self, *items):
        for index, item in enumerate(items):
            (self._folder / f"{time.monotonic_ns():020}{index:03}.{item}").touch()

    def take(self):
        self._items()[0].unlink()

    def release(self):
        assert self.left[0] == "hold"
        self.take()


def fail(command):
    """Runs a scan that is to fail, again if it hangs. It leaves no image, so nothing is doubled.

    After a fault the backend cancels its reader thread, which deadlocks if it is inside malloc.
    """
    for _ in range(5):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return subprocess.run(command, timeout=5, check=False).returncode
    raise TimeoutError("scanimage hung five times")


def main(tray, real, arguments):
    starts = [each for each in arguments if each.startswith("--batch-start=")]
    if not starts:
        os.execv(real[0], [*real, *arguments])
    first = number = int(starts[0].partition("=")[2])
    while left := tray.left:
        if left[0] == "hold":
            time.sleep(0.02)
            continue
        tray.take()
        if left[0] == "empty":
            break
        if left[0] == "abort":
            print(ABORTED, file=sys.stderr)
            return 0
        if (image := tray.images / f"{left[0]}.pnm").exists():
            [pattern] = [each[8:] for each in arguments if each.startswith("--batch=")]
            os.link(image, pattern % number)
            print(pattern % number, flush=True)
            number += 1
            continue
        sheet = ["--resolution=25", "--test-picture=Grid", "-y", "50", "--batch-count=1"]
        command = [*real, *arguments, *sheet, f"--batch-start={number}"]
        if left[0] in STATUSES:
            return fail([*command, f"--read-return-value=SANE_STATUS_{STATUSES[left[0]]}"])
        if code := subprocess.call(
            [*command, "-x", str(math.ceil((32 + int(left[0])) * 25.4 / 25))]
        ):
            return code
        number += 1
        if "--batch-count=1" in arguments:
            break
    return 0 if number > first else NO_DOCS


if __name__ == "__main__":
    sys.exit(main(Tray(sys.argv[1]), sys.argv[2].split(), sys.argv[3:]))
