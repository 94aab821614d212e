"""Padding that preserves filter colors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demosaic_cli.core.box import Box
from demosaic_cli.core.padding import crop_with_padding

offsets, sizes = st.integers(-40, 40), st.integers(6, 40)


@pytest.mark.parametrize("period", [2, 4, 6])
@given(sizes, sizes, st.builds(Box, offsets, offsets, sizes, sizes))
def test_padding_preserves_cfa_sites_and_interior_pixels(period, height, width, box):
    coordinates = np.dstack(np.indices((height, width)))
    expected = np.dstack(np.indices((box.height, box.width))) + box[:2]
    padded = crop_with_padding(coordinates, box, (period, period))
    assert np.array_equal(padded % period, expected % period)
    is_inside = ((expected >= 0) & (expected < (height, width))).all(axis=2)
    assert np.array_equal(padded[is_inside], expected[is_inside])


def test_interior_crop_is_a_view():
    pixels = np.zeros((8, 8))
    assert np.shares_memory(crop_with_padding(pixels, Box(1, 2, 4, 4)), pixels)
