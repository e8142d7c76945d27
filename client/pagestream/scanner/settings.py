"""Chooses a scanner's settings from the options that `scanimage --all-options` lists."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pagestream.errors import PagestreamError

log = logging.getLogger("pagestream")

# Width and height in millimetres.
PAPERS = {
    "a3": (297.0, 420.0),
    "a4": (210.0, 297.0),
    "a5": (148.0, 210.0),
    "letter": (215.9, 279.4),
    "legal": (215.9, 355.6),
}
# No usual sheet is longer for its width than Legal.
_LONGEST = 1.65
# In millimetres: a scanner's area may fall so far short of the paper that it is made for.
_SLACK = 2
_OPTION = re.compile(r"^ +(--?[\w-]+)(?:\[=\(.*?\)\])? ?(.*?) \[(.*?)\]", re.M)


class ScannerError(PagestreamError):
    """The scanner cannot go on without a person."""


class Option(NamedTuple):
    """Describes an option that can be set now: what it takes, and what it has."""

    offers: str
    value: str

    @property
    def most_millimetres(self) -> float | None:
        """The end of its range, if it is a length."""
        found = re.match(r"[\d.]+\.\.([\d.]+)mm", self.offers)
        return float(found[1]) if found else None


Options = Mapping[str, Option]


def parse(described: str) -> Options:
    """Return the active options by their flags."""
    lines = (line for line in described.splitlines() if "[inactive]" not in line)
    return {flag: Option(*rest) for flag, *rest in _OPTION.findall("\n".join(lines))}


def is_feeder(source: str | None) -> bool:
    """Return whether a source's name is that of a document feeder."""
    return bool(re.search("adf|feeder|duplex", source or "", re.I))


def choose_source(offered: Sequence[str], asked: str | None, duplex: bool) -> str | None:
    """Pick the source that was asked for, or else the duplex one, or else the one-sided feeder.

    Every backend has its own names, such as "ADF Duplex" or "Automatic Document Feeder". Returns
    None if there is no feeder, and raises ScannerError if the one that was asked for is missing.
    """
    if asked is not None:
        if not (found := [name for name in offered if name.casefold() == asked.casefold()]):
            names = ", ".join(map(repr, offered)) or "no choice of source"
            raise ScannerError(f"there is no source {asked!r}; the scanner has {names}")
        return found[0]
    found = [name for name in offered if duplex and "duplex" in name.casefold()]
    found += [n for n in offered if is_feeder(n) and not re.search("duplex|back", n, re.I)]
    return found[0] if found else None


def _has_duplex_mode(options: Options) -> bool:
    return "--adf-mode" in options and "Duplex" in options["--adf-mode"].offers


def has_duplex_option(options: Options) -> bool:
    """Return whether an option makes the source that is set scan both sides."""
    return _has_duplex_mode(options) or "--duplex" in options


def for_sides(options: Options, source: str | None, duplex: bool, is_named: bool) -> list[str]:
    """Return the arguments that give both sides of each sheet, or one, from this source."""
    if "duplex" in (source or "").casefold():
        return []
    if _has_duplex_mode(options):
        return ["--adf-mode", "Duplex" if duplex else "Simplex"]
    if "--duplex" in options:
        return [f"--duplex={'yes' if duplex else 'no'}"]
    if duplex and not is_named:
        raise ScannerError("the scanner has no duplex source or option; use manual duplex")
    if duplex:
        log.warning("the scanner has no duplex option, so %r itself must give both sides", source)
    return []


def for_feeding(options: Options, source: str | None) -> list[str]:
    """Return what Panasonic's backends need to feed a stack, and to let its size be set."""
    if "--feeder-mode" not in options or not (source is None or is_feeder(source)):
        return []
    is_fixed = "--paper-size" in options and "user_def" in options["--paper-size"].offers
    return ["--feeder-mode", "continuous", *(["--paper-size", "user_def"] if is_fixed else [])]


def paper_size(paper: str) -> tuple[float, float]:
    """Return the millimetres of a paper's name, or of WIDTHxHEIGHT. Raises ScannerError."""
    if sides := re.fullmatch(
        r"([1-9][0-9]*(?:\.[0-9]+)?) ?x ?([1-9][0-9]*(?:\.[0-9]+)?)", paper, re.I
    ):
        return float(sides[1]), float(sides[2])
    if paper.lower() not in PAPERS:
        raise ScannerError(
            f"there is no paper {paper!r}; give {', '.join(PAPERS)}, or millimetres as in 80x300"
        )
    return PAPERS[paper.lower()]


def for_paper(options: Options, paper: tuple[float, float] | None, has_feeder: bool) -> list[str]:
    """Return the arguments that scan this paper, or else all of any usual sheet that fits."""
    # Where the page's size is an option, it limits the area, and defaults to Letter.
    flags = [("--page-width", "-x"), ("--page-height", "-y")]
    width, height = (
        next((options[flag].most_millimetres for flag in pair if flag in options), None)
        for pair in flags
    )
    if width is None or height is None:
        if paper:
            raise ScannerError("the scanner has no area to set in millimetres; leave the paper out")
        return []
    arguments = []
    if paper and (paper[0] > width + _SLACK or paper[1] > height + _SLACK):
        raise ScannerError(f"the paper does not fit the scanner's {width:g} x {height:g} mm")
    if paper:
        width, height = min(paper[0], width), min(paper[1], height)
    elif "--ald" in options:
        # It ends the image where the sheet ends.
        arguments.append("--ald=yes")
    elif has_feeder:
        now = next(float(options[flag].value) for flag in flags[1] if flag in options)
        height = min(max(_LONGEST * width, now), height)
    for pair in zip(*flags, strict=True):
        for flag, side in zip(pair, (width, height), strict=True):
            arguments += [flag, f"{side:g}"] if flag in options else []
    return arguments
