"""Describes how the upright page that is read lies on the page that was sent."""

import math
from dataclasses import dataclass

from pagestream.results import on_mesh
from pagestream.v1.document_pb2 import Page

Point = tuple[float, float]
# The point (x, y) goes to (a*x + b*y + c, d*x + e*y + f).
Affine = tuple[float, ...]


@dataclass(frozen=True)
class Mesh:
    """Holds where the points of an even grid over the page that is read lie on the original."""

    # From the top down and from edge to edge, with coordinates from 0 to 1.
    rows: list[list[Point]]
    # The width of the page that is read, over its height.
    aspect: float

    def nearest_affine(self) -> Affine:
        """Return the affine map that puts the four corners nearest to their places."""
        top, bottom = self.rows[0], self.rows[-1]
        numbers: list[float] = []
        for top_left, top_right, low_left, low_right in zip(
            top[0], top[-1], bottom[0], bottom[-1], strict=True
        ):
            across = (top_right - top_left + low_right - low_left) / 2
            down = (low_left - top_left + low_right - top_right) / 2
            middle = (top_left + top_right + low_left + low_right) / 4
            numbers += [across, down, middle - (across + down) / 2]
        return tuple(numbers)


@dataclass(frozen=True)
class Placement:
    """Holds how a page was turned, straightened and enlarged before it was read."""

    # Degrees clockwise: by right angles, and then about the centre.
    rotation: int = 0
    skew: float = 0
    # The page is made so many times larger, if print would leave it at the corners.
    growth: float = 1
    # Of a page that was cropped or flattened. It is the whole map, with the turns above in it.
    mesh: Mesh | None = None

    @classmethod
    def of(cls, page: Page) -> "Placement":
        """Recover the placement from a page's result."""
        if page.mesh:
            rows = [list(zip(row.x, row.y, strict=True)) for row in page.mesh]
            return cls(page.rotation, page.skew, mesh=Mesh(rows, page.width / page.height))
        if not page.skew:
            return cls(page.rotation)
        a, b, _, d, e, _ = page.to_original
        return cls(page.rotation, page.skew, math.sqrt(abs(a * e - b * d)))

    def store(self, page: Page) -> None:
        """Put the placement in a result that has its width and height."""
        page.rotation, page.skew = self.rotation, self.skew
        page.to_original[:] = self.to_original(page.width, page.height)
        del page.mesh[:]
        for row in self.mesh.rows if self.mesh else ():
            page.mesh.add(x=[x for x, _ in row], y=[y for _, y in row])

    def _to_turned(self, width: float, height: float) -> Affine:
        angle = math.radians(self.skew)
        cos, sin = self.growth * math.cos(angle), self.growth * math.sin(angle)
        b, d = sin * height / width, -sin * width / height
        return cos, b, (1 - cos - b) / 2, d, cos, (1 - cos - d) / 2

    def on_turned(self, x: float, y: float, width: float, height: float) -> Point:
        """Map a point of the page that is read, of this shape, to the original after `rotation`.

        Coordinates on both run from 0 to 1.
        """
        if not self.mesh:
            a, b, c, d, e, f = self._to_turned(width, height)
            return a * x + b * y + c, d * x + e * y + f
        x, y = on_mesh(self.mesh.rows, x, y)
        for _ in range(self.rotation // 90):
            x, y = 1 - y, x
        return x, y

    def to_original(self, width: float, height: float) -> Affine:
        """Return the map from the page that is read to the one that was sent, both from 0 to 1."""
        if self.mesh:
            a, b, c, d, e, f = self.mesh.nearest_affine()
        else:
            a, b, c, d, e, f = self._to_turned(width, height)
            for _ in range(self.rotation // 90):
                a, b, c, d, e, f = d, e, f, -a, -b, 1 - c
        return tuple(round(number, 8) + 0.0 for number in (a, b, c, d, e, f))
