import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from demosaic_cli import Box
from demosaic_cli.core.padding import get_padded_indices
from demosaic_cli.engine.padding import pad_region

origins, sizes = st.integers(-20, 20), st.integers(2, 30)


@given(st.builds(Box, origins, origins, sizes, sizes), sizes, sizes, st.sampled_from([2, 4, 6]))
def test_region_has_the_padded_indices(box, height, width, period):
    values = np.arange(height * width).reshape(height, width)
    rows = get_padded_indices(box.top, box.height, height, period)
    columns = get_padded_indices(box.left, box.width, width, period)
    assert np.array_equal(
        pad_region(torch.from_numpy(values), box, (period, period)), values[rows][:, columns]
    )
