"""Packs the GPU checks for a host with no network, which has only torch, triton and transformers.

The host runs Python 3.12 on x86-64. `make gpu-bundle` runs this.
"""

import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from tests.rig.checkpoint import ROOT

NAME = "gpu-check"
MOST_MIB = 60
HERE = Path(__file__).parent
SOURCES = (
    "engine_ext/pagestream_engine",
    "server/pagestream_page",
    "tests/gpu",
    "tests/rig",
    "tests/support",
)


def copy(source, target, *but):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", *but))


def fill(folder):
    site = folder / "site"
    host = "--python-version", "3.12", "--python-platform", "x86_64-manylinux_2_34"
    install = sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", *host
    subprocess.run([*install, "--target", site, "-r", HERE / "requirements.txt"], check=True)
    shutil.rmtree(site / "bin")
    for name in ("sglang", "pagestream"):
        installed = metadata.distribution(name)
        info = f"{name}-{installed.version}.dist-info"
        copy(installed.locate_file(info), site / info, "RECORD", "direct_url.json")
    sglang = metadata.distribution("sglang").locate_file("sglang")
    copy(sglang, site / "sglang", "*.so", "multimodal_gen", "test")
    for source in SOURCES:
        copy(ROOT / source, folder / source)
    shutil.copy(HERE / "plain_pixels.py", folder / "engine_ext/pagestream_engine/sglang/pixels.py")
    (folder / "tests/__init__.py").touch()
    shutil.copy(HERE / "run", folder)


def main():
    archive = ROOT / "dist" / f"{NAME}.tar.xz"
    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch, NAME))
        subprocess.run(["tar", "-I", "xz -T0", "-cf", archive, "-C", scratch, NAME], check=True)
    mib = archive.stat().st_size / 2**20
    print(f"{archive.relative_to(ROOT)}: {mib:.1f} MiB")
    if mib >= MOST_MIB:
        sys.exit(f"the bundle must be under {MOST_MIB} MiB")


if __name__ == "__main__":
    main()
