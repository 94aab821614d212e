"""The tile grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demosaic_cli import Box
from demosaic_cli.core.cfa import BAYER_PATTERNS, CfaPattern
from demosaic_cli.engine.tiling import Tiler, plan_tiles
from demosaic_cli.methods.registry import METHODS

sizes = st.integers(2, 90)
patterns = st.sampled_from(BAYER_PATTERNS)


@given(
    st.builds(Box, st.integers(0, 9), st.integers(0, 9), sizes, sizes),
    patterns,
    st.integers(16, 70),
    st.sampled_from(list(METHODS.values())),
)
def test_tiles_partition_the_area_and_are_aligned(area, pattern, size, spec):
    coverage = np.zeros((100, 100), int)
    phase = CfaPattern(pattern).phase
    for core, aligned_box in plan_tiles(area, phase, size, spec.alignment):
        coverage[core.slices] += 1
        assert aligned_box.contains_box(core)
        assert (aligned_box.top % spec.alignment, aligned_box.left % spec.alignment) == phase
        assert aligned_box.height % spec.alignment == aligned_box.width % spec.alignment == 0
    assert (coverage[area.slices] == 1).all()
    assert coverage.sum() == area.height * area.width


@pytest.mark.parametrize(
    ("height", "width", "worker_count", "expected"),
    [(480, 640, 2, 2), (480, 640, 1, 1), (64, 64, 2, 1), (1080, 1920, 16, 15)],
)
def test_small_frame_is_divided_among_the_workers(
    height, width, worker_count, expected, load_demosaicer, monkeypatch
):
    monkeypatch.setattr("demosaic_cli.engine.tiling.get_worker_count", lambda device: worker_count)
    runner = load_demosaicer("fast", device="cpu", precision="bfloat16").runner
    assert len(Tiler(None).plan_tiles(Box(0, 0, height, width), (0, 0), runner)) == expected
