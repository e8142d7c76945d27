"""Lists the scanners, each with the settings that a person can choose for it."""

import re
from collections import Counter
from dataclasses import dataclass

from pagestream.scanner import settings
from pagestream.scanner.device import describe, list_devices
from pagestream.scanner.settings import Options, ScannerError
from pagestream.scanner.stack import Sides

# In dots per inch. Text is misread below these, and gains nothing above them.
_RESOLUTIONS = (150, 200, 300, 400, 600)
# A search of the network can take half of this.
_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class SourceChoice:
    """Names where paper is taken from, and the ways to scan its sides.

    The name is empty for a device that has no choice of source.
    """

    name: str
    sides: list[Sides]


@dataclass(frozen=True, kw_only=True)
class ScannerChoice:
    """Describes a device. Its feeders come first, and its resolutions are in dots per inch."""

    name: str
    label: str
    sources: list[SourceChoice]
    resolutions: list[int]


def resolutions_of(options: Options) -> list[int]:
    """Return the usual resolutions that a device takes, or else those that it lists."""
    offers = options["--resolution"].offers if "--resolution" in options else ""
    if span := re.search(r"([\d.]+)\.\.([\d.]+)", offers):
        return [dpi for dpi in _RESOLUTIONS if float(span[1]) <= dpi <= float(span[2])]
    listed = [int(dpi) for dpi in re.findall(r"\d+", offers)]
    return [dpi for dpi in listed if dpi in _RESOLUTIONS] or listed


def sides_of(source: str, options: Options) -> list[Sides]:
    """Return the ways to scan from a source, given the options that are active with it."""
    if "duplex" in source.casefold():
        return ["duplex"]
    if source and not settings.is_feeder(source):
        return ["simplex"]
    return ["simplex", "duplex" if settings.has_duplex_option(options) else "manual-duplex"]


async def _options(name: str, *arguments: str) -> Options:
    try:
        return settings.parse(await describe([f"--device-name={name}", *arguments], _SECONDS))
    except ScannerError:
        # A device that is busy or off is still offered, and a scan with it says what is wrong.
        return {}


async def _choice(name: str, label: str) -> ScannerChoice:
    options = await _options(name)
    names = options["--source"].offers.split("|") if "--source" in options else [""]
    sources = []
    for source in sorted(names, key=lambda source: not settings.is_feeder(source)):
        active = await _options(name, "--source", source) if settings.is_feeder(source) else options
        sources.append(SourceChoice(name=source, sides=sides_of(source, active)))
    return ScannerChoice(
        name=name, label=label, sources=sources, resolutions=resolutions_of(options)
    )


async def scanner_choices() -> list[ScannerChoice]:
    """Describe each device that SANE finds. Two of one model are told apart by their names."""
    models = await list_devices(_SECONDS)
    counts = Counter(models.values())
    # One after the other, since two backends may offer the same device.
    return [
        await _choice(name, model if counts[model] == 1 else f"{model} ({name})")
        for name, model in models.items()
    ]
