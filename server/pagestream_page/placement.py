"""Describes how the upright page that is read lies on the page that was sent."""

import math
from dataclasses import dataclass

from pagestream.v1.document_pb2 import Page

# The point (x, y) goes to (a*x + b*y + c, d*x + e*y + f).
Affine = tuple[float, ...]


@dataclass(frozen=True)
class Placement:
    """Holds how a page was turned, straightened and enlarged before it was read."""

    # Degrees clockwise: by right angles, and then about the centre.
    rotation: int = 0
    skew: float = 0
    # The page is made so many times larger, if print would leave it at the corners.
    growth: float = 1

    @classmethod
    def of(cls, page: Page) -> "Placement":
        """Recover the placement from a page's result."""
        if not page.skew:
            return cls(page.rotation)
        a, b, _, d, e, _ = page.to_original
        return cls(page.rotation, page.skew, math.sqrt(abs(a * e - b * d)))

    def to_turned(self, width: float, height: float) -> Affine:
        """Return the map from the page that is read, of this shape, to the one before `skew`.

        Coordinates on both run from 0 to 1.
        """
        angle = math.radians(self.skew)
        cos, sin = self.growth * math.cos(angle), self.growth * math.sin(angle)
        b, d = sin * height / width, -sin * width / height
        return cos, b, (1 - cos - b) / 2, d, cos, (1 - cos - d) / 2

    def to_original(self, width: float, height: float) -> Affine:
        """Return the map from the page that is read to the one that was sent, both from 0 to 1."""
        a, b, c, d, e, f = self.to_turned(width, height)
        for _ in range(self.rotation // 90):
            a, b, c, d, e, f = d, e, f, -a, -b, 1 - c
        return tuple(round(number, 8) + 0.0 for number in (a, b, c, d, e, f))
