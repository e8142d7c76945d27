"""What is offered for scanners that SANE's test backend cannot imitate."""

import pytest

from pagestream.scanner.choices import resolutions_of, sides_of
from pagestream.scanner.settings import parse
from tests.client.scanner.test_settings import EPSON, FUJITSU, PANASONIC


@pytest.mark.parametrize(
    ("listed", "offered"),
    [
        ("50..600dpi (in steps of 1) [300]", [150, 200, 300, 400, 600]),
        ("200..300dpi [300]", [200, 300]),
        ("75|150|300|600|1200dpi [75]", [150, 300, 600]),
        ("auto||75|300dpi [75]", [300]),
        ("100|240dpi [100]", [100, 240]),
        ("50..600dpi [inactive]", []),
    ],
)
def test_only_resolutions_that_the_device_takes_are_offered(listed, offered):
    assert resolutions_of(parse(f"    --resolution {listed}")) == offered


@pytest.mark.parametrize(
    ("described", "source", "sides"),
    [
        (FUJITSU, "ADF Duplex", ["duplex"]),
        (FUJITSU, "ADF Front", ["simplex", "manual-duplex"]),
        (EPSON, "Flatbed", ["simplex"]),
        (EPSON, "Automatic Document Feeder", ["simplex", "duplex"]),
        (PANASONIC, "", ["simplex", "duplex"]),
    ],
)
def test_the_sides_depend_on_the_source(described, source, sides):
    assert sides_of(source, parse(described)) == sides
