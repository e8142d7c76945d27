"""PostgreSQL and SeaweedFS on loopback, from `.cache/services` or the PATH."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
import uuid
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.processes import ROOT, free_port

_PATH = os.pathsep.join([str(ROOT / ".cache/services/bin"), os.environ["PATH"]])
PROGRAMS = {name: shutil.which(name, path=_PATH) for name in ("initdb", "postgres", "weed")}
MISSING = [name for name, path in PROGRAMS.items() if path is None]
BUCKET = "pagestream"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Cluster:
    postgres_port: int
    s3_port: int

    def new_store(self, postgres_port=None, s3_port=None):
        """Flags and variables for servers that share an empty store, perhaps through proxies."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url(self.postgres_port, "postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        database = self._url(postgres_port or self.postgres_port, name)
        variables = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{s3_port or self.s3_port}",
            # Without keys, the S3 client would ask a cloud's metadata service for some.
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
        }
        return ["--database", database, "--blobs", f"s3://{BUCKET}/{name}"], variables

    @staticmethod
    def _url(port, name):
        return f"postgresql://postgres@127.0.0.1:{port}/{name}"


def _wait(attempt, process, log):
    deadline = time.monotonic() + 90
    while True:
        try:
            return attempt()
        except (OSError, psycopg.OperationalError):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)


@contextlib.contextmanager
def _running(command, log, stop_signal, **options):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.send_signal(stop_signal)
        process.wait()


@contextlib.contextmanager
def _postgres(folder):
    folder.mkdir()
    options = {"cwd": folder}
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root.
        shutil.chown(folder, "nobody")
        options["user"] = "nobody"
    init = [PROGRAMS["initdb"], "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
    subprocess.run(init, check=True, capture_output=True, **options)
    port, log = free_port(), folder.with_suffix(".log")
    command = [PROGRAMS["postgres"], "-D", "data", "-p", str(port), "-h", "127.0.0.1", "-k", ""]
    with _running(command, log, 2, **options) as process:
        _wait(lambda: psycopg.connect(Cluster._url(port, "postgres")).close(), process, log)
        yield port


@contextlib.contextmanager
def _seaweedfs(folder):
    folder.mkdir()
    with contextlib.ExitStack() as probes:
        sockets = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(8)]
        ports = iter([probe.getsockname()[1] for probe in sockets])
    command = [PROGRAMS["weed"], "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-s3", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=1024", "-volume.max=32"]
    for part in ("master", "volume", "filer", "s3"):
        port = next(ports)
        command += [f"-{part}.port={port}", f"-{part}.port.grpc={next(ports)}"]
    log = folder.with_suffix(".log")
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    filer = next(flag for flag in command if flag.startswith("-filer.port=")).partition("=")[2]

    def create_bucket():
        url = f"http://127.0.0.1:{filer}/buckets/{BUCKET}/ready"
        _direct.open(urllib.request.Request(url, b"ready", method="PUT"), timeout=10).close()
        socket.create_connection(("127.0.0.1", port), 5).close()

    with _running(command, log, 9, cwd=folder, env=os.environ | keys) as process:
        _wait(create_bucket, process, log)
        yield port


@contextlib.contextmanager
def cluster():
    with tempfile.TemporaryDirectory(prefix="pagestream-services-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        with _postgres(folder / "postgres") as postgres, _seaweedfs(folder / "s3") as s3:
            yield Cluster(postgres, s3)
