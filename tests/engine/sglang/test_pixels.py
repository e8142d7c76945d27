"""Our loops over a page's pixels give exactly what Pillow and NumPy do."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pagestream_engine.sglang import pixels
from tests.gpu import plain_pixels

SIZES = st.tuples(st.integers(1, 400), st.integers(1, 400))
CHANNELS = [(), (3,)]


def noise(size, channels, levels=256):
    """With two levels, the filter overshoots black and white."""
    shades = np.random.default_rng(size).integers(0, levels, (*size[::-1], *channels), np.uint8)
    return shades * np.uint8(255 // (levels - 1))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(SIZES, SIZES, st.sampled_from(CHANNELS), st.sampled_from([2, 256]))
@example((2480, 3508), (1280, 1920), (3,), 256)
@example((2550, 3300), (791, 1024), (), 2)
@example((300, 200), (300, 200), (3,), 256)
@example((30, 3001), (10, 1024), (), 256)
@example((30, 3000), (10, 1024), (), 256)
@example((3, 301), (640, 640), (3,), 256)
def test_an_image_is_scaled_as_pillow_scales_it(old, new, channels, levels):
    image = noise(old, channels, levels)
    assert np.array_equal(pixels.resize(image, new), plain_pixels.resize(image, new))


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("bits", [np.int16, np.int32])
def test_each_plane_of_a_tile_gets_the_entries_of_its_own_channel(channels, bits):
    table = np.linspace(np.iinfo(bits).min, np.iinfo(bits).max, 256).astype(bits)
    tile = noise((90, 70), channels)[10:60, 20:80]
    ours, expected = np.zeros((2, 3, 50, 60), bits)
    pixels.look_up(tile, table, ours)
    plain_pixels.look_up(tile, table, expected)
    assert np.array_equal(ours, expected)
