"""Scanners that SANE's test backend cannot imitate, by what their backends list."""

import io
import shutil
import subprocess

import pytest
from PIL import Image

from pagestream.scanner import Scanner, ScannerError, device
from pagestream.scanner.scan_output import as_png
from tests.support.absent import absent

FUJITSU = """
    --source ADF Front|ADF Back|ADF Duplex [ADF Front]
    --resolution 50..600dpi (in steps of 1) [300]
    --page-width 0..221.121mm (in steps of 0.0211639) [215.872]
    --page-height 0..876.695mm (in steps of 0.0211639) [279.364]
    -x 0..215.872mm (in steps of 0.0211639) [215.872]
    -y 0..279.364mm (in steps of 0.0211639) [279.364]
"""
WITH_ALD = FUJITSU + "    --ald[=(yes|no)] [no] [advanced]\n"
EPSON = """
    --source Flatbed|Automatic Document Feeder [Flatbed]
    --adf-mode Simplex|Duplex [Simplex]
"""
PANASONIC = """
    --duplex[=(yes|no)] [no]
    --feeder-mode single|continuous [single]
"""
FEEDER = "--source Automatic Document Feeder"


async def arguments(monkeypatch, listed, **asked):
    async def describe(*_):
        return listed

    monkeypatch.setattr(device, "describe", describe)
    monkeypatch.setattr(shutil, "which", str)
    return " ".join((await Scanner.find(**asked)).arguments)


def area(width, height):
    return f"--page-width {width} --page-height {height} -x {width} -y {height}"


@pytest.mark.parametrize(
    ("listed", "asked", "ending"),
    [
        (FUJITSU, {}, f"Front --resolution 300 {area(221.121, 364.85)}"),
        (FUJITSU, {"paper": "A4", "duplex": True}, f"Duplex --resolution 300 {area(210, 297)}"),
        (WITH_ALD, {}, f"--ald=yes {area(221.121, 876.695)}"),
        (EPSON, {"duplex": True}, f"{FEEDER} --adf-mode Duplex"),
        (EPSON, {"duplex": True, "source": FEEDER[9:]}, f"{FEEDER} --adf-mode Duplex"),
        (PANASONIC, {"duplex": True}, "--feeder-mode continuous --duplex=yes"),
        (
            PANASONIC + "    --source adf|fb [adf]",
            {"source": "fb"},
            "fb --duplex=no --batch-count=1",
        ),
    ],
)
async def test_the_whole_sheet_and_both_sides_are_asked_for(monkeypatch, listed, asked, ending):
    assert (await arguments(monkeypatch, listed, **asked)).endswith(ending)


async def test_a_model_whose_duplex_option_is_inactive_says_so(monkeypatch):
    with pytest.raises(ScannerError, match="no duplex source or option"):
        await arguments(monkeypatch, EPSON.replace("[Simplex]", "[inactive]"), duplex=True)


@pytest.fixture
def scanimage(tmp_path):
    if not shutil.which("scanimage"):
        absent("scanimage not found; install sane-utils")
    (tmp_path / "dll.conf").write_text("test\n")

    def scan(flags):
        command = ["scanimage", "-dtest", "--resolution=50", "--test-picture=Color pattern"]
        command += flags.split()
        env = {"SANE_CONFIG_DIR": str(tmp_path), "PATH": "/usr/bin:/usr/local/bin"}
        return subprocess.run(command, env=env, capture_output=True, check=True, timeout=20).stdout

    return scan


@pytest.mark.parametrize(
    "flags", ["--depth=1", "--depth=8", "--mode=Color", "--mode=Color --depth=16"]
)
def test_a_sheet_has_the_pixels_of_scanimages_own_png_even_if_it_ends_early(scanimage, flags):
    pnm, theirs = scanimage(f"--format=pnm {flags}"), scanimage(f"--format=png {flags}")
    whole, short, theirs = (
        Image.open(io.BytesIO(png))
        for png in (as_png(pnm, 50), as_png(pnm[: len(pnm) // 2], 50), theirs)
    )
    assert (whole.size, whole.tobytes()) == (theirs.size, theirs.tobytes())
    assert round(whole.info["dpi"][0]) == 50
    assert 0.4 < short.height / whole.height < 0.5
    assert short.tobytes() == whole.crop((0, 0, *short.size)).tobytes()
