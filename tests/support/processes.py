"""Servers as real processes, on loopback."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from pagestream_engine.child import WORKER, ChildEngine

ROOT = Path(__file__).parents[2]
FAKE = ("tests.fakes",)
RIG = ("tests.rig", "v2")
# Benchmarks repeat pages, so they turn the cache off. Tests have a library's server stop soon,
# and read the same whether or not the hub has PP-OCR for this machine.
KEPT = ("PAGESTREAM_CACHE", "PAGESTREAM_IDLE_SECONDS", "PAGESTREAM_RECOGNIZER")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def clean_environment(**extra):
    kept = os.environ.items()
    others = {k: v for k, v in kept if not k.startswith("PAGESTREAM_") or k in KEPT}
    return others | extra


class ServerProcess:
    """Keeps its port and its folder when it is started again."""

    def __init__(self, module, folder, *flags, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.address = f"127.0.0.1:{free_port()}"
        self.log = self.folder / "server.log"
        self._command = [sys.executable, "-m", *module, "--listen", self.address]
        self._command += ["--data-dir", str(self.folder / "data"), "--render-workers", "1"]
        self._command += map(str, flags)
        self._env = clean_environment(**(env or {}))
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        self._log_start = self.log.stat().st_size if self.log.exists() else 0
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=ROOT, env=self._env, stderr=log, start_new_session=True
            )

    def is_listening(self):
        output = self.log.read_bytes()[self._log_start :].decode(errors="replace")
        assert self.process.poll() is None, f"the server exited:\n{output}"
        return bool(re.search(r"listening on \S+\n", output))

    def start(self, seconds=500):
        self.launch()
        deadline = time.monotonic() + seconds
        try:
            while not self.is_listening():
                assert time.monotonic() < deadline, "the server did not start"
                time.sleep(0.05)
        except BaseException:
            self.stop()
            raise
        return self

    def family(self):
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def engine(self):
        """The child that leads the engine's process group."""
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(child.pid) == child.pid and is_running(child):
                    return child
        return None

    def resident_bytes(self):
        total = 0
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def held_bytes(self):
        """What is resident, but for mapped files, which Linux drops and reads again as it likes."""
        total = 0
        for process in self.family():
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                total += 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)))
        return total

    def cpu_seconds(self):
        """Of all its processes, with those that have ended."""
        total = 0
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process is not None and self.process.poll() is None:
            psutil.Process(self.process.pid).resume()
            self.process.send_signal(2)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.kill()
                raise
        # The tails of a server that was killed would wait for its next start.
        with contextlib.suppress(FileNotFoundError):
            owner = (self.folder / "data/owner").read_text()
            for tails in Path("/dev/shm").glob(f"pagestream-{owner}-*"):
                shutil.rmtree(tails)


@contextlib.asynccontextmanager
async def engine_process(settings, command=WORKER):
    """An engine with no server, and its process."""
    before = set(psutil.Process().children())
    engine = await ChildEngine.start(settings, command)
    try:
        yield engine, (set(psutil.Process().children()) - before).pop()
    finally:
        engine.kill("it is no longer needed")
        await engine.reap()


def cli(*arguments, env=None, **options):
    command = [sys.executable, "-m", "pagestream", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=clean_environment(**(env or {})), **options
    )
