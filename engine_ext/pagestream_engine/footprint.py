"""Predicts, from a page's size, how much memory Unlimited-OCR needs to read it."""

from functools import lru_cache
from math import prod

from msgspec import Struct

# A page's width and height in pixels.
Size = tuple[int, int]

# The sides of the page's whole view and of a tile, in pixels.
VIEW_SIDE = 1024
TILE_SIDE = 640
# The view is 16 rows of 16 tokens and a newline, and then a separator.
VIEW_TOKENS = 273
_TILE_SIDE_TOKENS = 10
# Three channels in bfloat16.
_PIXEL_BYTES = 6


@lru_cache(256)
def tile_grid(size: Size, most: int) -> tuple[int, int]:
    """Return the columns and rows of tiles that SGLang cuts a page into, or zeros for none.

    It is the grid nearest to the page's shape, and the finest such that the page half fills.
    """
    width, height = size
    grids = [(c, r) for c in range(1, most + 1) for r in range(1, most // c + 1) if c * r > 1]
    if not grids or max(size) <= TILE_SIDE:
        return 0, 0
    distance = {(c, r): abs(width / height - c / r) for c, r in grids}
    nearest = min(distance.values())
    alike = sorted((grid for grid in grids if distance[grid] == nearest), key=prod)
    filled = [grid for grid in alike if 2 * width * height > prod(grid) * TILE_SIDE**2]
    return filled[-1] if filled else alike[0]


def tile_tokens(grid: tuple[int, int]) -> int:
    """Count the prompt tokens of so many columns and rows of tiles. Each row ends in a newline."""
    columns, rows = grid
    return (columns * _TILE_SIDE_TOKENS + 1) * rows * _TILE_SIDE_TOKENS


class Footprint(Struct, frozen=True, kw_only=True):
    """Describes what a page takes of the KV pool, and of shared memory on its way there."""

    # The prompt tokens of a page with no tiles.
    view_tokens: int
    # By mode.
    max_tiles: dict[str, int]
    slot_bytes: int

    def image_tokens(self, size: Size, mode: str) -> int:
        """Count a page's prompt tokens."""
        return self.view_tokens + tile_tokens(tile_grid(size, self.max_tiles[mode]))

    def image_bytes(self, size: Size, mode: str) -> int:
        """Count the bytes of a page's pixels, which SGLang keeps until its window ends."""
        tiles = prod(tile_grid(size, self.max_tiles[mode]))
        return (VIEW_SIDE**2 + tiles * TILE_SIDE**2) * _PIXEL_BYTES
