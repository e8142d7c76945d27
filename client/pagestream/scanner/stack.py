"""Decides which scanned images become which pages, and which sheet comes next. No I/O."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Sides = Literal["simplex", "duplex", "manual-duplex"]


class Side(NamedTuple):
    """Identifies a scanned image as the front or the back of a sheet."""

    image: int
    sheet: int
    is_back: bool

    @property
    def name(self) -> str:
        """The file name that the server is given, such as `sheet-3-back.png`."""
        return f"sheet-{self.sheet}{'-back' if self.is_back else ''}.png"


@dataclass
class Stack:
    """Puts scanned images in page order, for simplex, duplex or manual duplex scanning.

    Images are numbered as they land. One that is in none of these lists can be deleted.
    """

    sides: Sides
    last_image: int = 0
    # Sheets whose place in the document is settled, and those of their sides not yet sent.
    sheets: int = 0
    ready: list[Side] = field(default_factory=list)
    # A duplex front that waits for its back, or a manual pass that is under way.
    held: list[int] = field(default_factory=list)
    # The latest complete manual passes.
    fronts: list[int] = field(default_factory=list)
    backs: list[int] = field(default_factory=list)
    # The scanner failed, and the sheet that it was on has not been scanned since.
    is_sheet_owed: bool = False
    has_ended: bool = False

    @property
    def images(self) -> set[int]:
        """The numbers of the images that are still needed."""
        return {*(side.image for side in self.ready), *self.held, *self.fronts, *self.backs}

    @property
    def _is_flipped(self) -> bool:
        return len(self.backs) < len(self.fronts)

    @property
    def is_complete(self) -> bool:
        """Whether the document could end here with nothing known to be missing."""
        return self.sheets > 0 and not (self.is_sheet_owed or self.held or self.fronts)

    def _release(self, front: int, back: int | None = None) -> None:
        self.sheets += 1
        self.ready.append(Side(front, self.sheets, False))
        if back is not None:
            self.ready.append(Side(back, self.sheets, True))

    def land(self, image: int) -> None:
        """Add a new image, and make its sheet ready to send if that completes it."""
        self.last_image, self.is_sheet_owed = image, False
        self.held.append(image)
        if len(self.held) == {"simplex": 1, "duplex": 2}.get(self.sides):
            self._release(*self.held)
            self.held = []

    def fail(self) -> None:
        """Note that the scanner failed, so that the sheet it was on must be scanned again."""
        self.is_sheet_owed = True
        if self.sides == "duplex":
            # The sheet will be fed again, and its front would come twice.
            self.held = []

    def run_out(self) -> None:
        """Note that the feeder is empty, which ends a pass unless a sheet is still owed."""
        if self.is_sheet_owed or not self.held:
            return
        if self.sides == "duplex":
            self._release(*self.held)
        elif self._is_flipped:
            self.backs = self.held
        else:
            self.fronts = self.held
        self.held = []
        if len(self.fronts) == len(self.backs):
            for front, back in zip(self.fronts, reversed(self.backs), strict=True):
                self._release(front, back)
            self.fronts, self.backs = [], []

    def end(self) -> int:
        """End the document. Returns how many fronts go without backs, which did not match them."""
        self.is_sheet_owed = False
        if not self._is_flipped and len(self.held) < len(self.fronts):
            # Half of a second go at the fronts is worth less than the first.
            self.held = []
        self.run_out()
        alone = self.fronts
        for front in alone:
            self._release(front)
        self.fronts, self.backs, self.has_ended = [], [], True
        return len(alone)

    def request(self) -> str:
        """Say what the person should do to go on, such as "load sheet 3"."""
        if self.sides != "manual-duplex":
            if self.is_sheet_owed:
                return f"put sheet {self.sheets + 1} and the rest back in the scanner"
            return f"load sheet {self.sheets + 1}"
        side = "back" if self._is_flipped else "front"
        if self.held or self.is_sheet_owed:
            return f"put back the rest of the stack, from {side} {len(self.held) + 1} of this pass"
        order = "last sheet first" if self._is_flipped else "first sheet first"
        if self.backs:
            counts = f"{len(self.fronts)} fronts and {len(self.backs)} backs do not match"
            return f"{counts}, so load all the {side}s again, {order}"
        if self.fronts:
            return f"turn the stack over and load its {len(self.fronts)} backs, {order}"
        return f"load the fronts, from sheet {self.sheets + 1}"
