"""Hot pixel removal."""

import numpy as np
import pytest
import tifffile

from demosaic_cli import Mosaic
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.stages.hot_pixels import remove_hot_pixels

SENSOR = PROTOCOLS["sensor"]


def test_hot_pixel_removal_is_opt_in_and_preserves_small_highlights(run_cli, make_dng):
    dark_scene = np.full((64, 64, 3), 40, np.uint8)
    dark_scene[40:42, 40:42] = 255
    mosaic = simulate_mosaic(dark_scene, SENSOR)
    mosaic.samples[[10, 21, 0], [10, 30, 63]] = 12000
    run_cli("photo", make_dng(mosaic=mosaic), "-o", "kept.tif", "--depth", 8)
    run_cli("photo", "IMG.dng", "-o", "clean.tif", "--depth", 8, "--hot-pixels")
    unfiltered, filtered = tifffile.imread("kept.tif"), tifffile.imread("clean.tif")
    assert unfiltered[:25].max() > 200
    assert np.abs(filtered[:25].astype(int) - 40).max() <= 1
    assert filtered[40:42, 40:42].max() > 240


@pytest.mark.parametrize("family", CANONICAL_PATTERNS)
def test_hot_pixels_are_removed_at_every_site_of_every_family(family):
    rgb = np.full((96, 96, 3), (500, 3000, 1000), np.uint16)
    rgb[90:93, 90:93] = 30000
    for shift in np.ndindex(2, 3):
        pattern = CANONICAL_PATTERNS[family].shift_origin(*shift)
        expected = sample_cfa(rgb, pattern)
        samples = expected.copy()
        samples[:80:7, :80:7] = 12000
        assert np.array_equal(remove_hot_pixels(Mosaic(samples, pattern, black=100)).samples, expected)
