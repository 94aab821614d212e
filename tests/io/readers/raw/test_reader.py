"""Reading and rendering RAW files: real ones, and generated DNGs for the features that those lack."""

from dataclasses import replace

import numpy as np
import pytest
import rawpy

from demosaic_cli import Box, DemosaicError, demosaic, read_raw
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.core.cfa import BAYER_PATTERNS
from tests.helpers import REAL_FILES, compute_mean_difference, render_with_libraw

SENSOR = PROTOCOLS["sensor"]


@pytest.mark.parametrize(("name", "shape"), [*REAL_FILES.items(), ("canon_6d_lossy_linear.dng", (816, 1224))])
def test_real_files_agree_with_libraw(data_directory, name, shape):
    mosaic = read_raw(data_directory / "raw" / name)
    if name.endswith(".dng"):
        # LibRaw uses the daylight matrix under every illuminant, and ignores forward matrices.
        with rawpy.imread(str(data_directory / "raw" / name)) as raw:
            matrix = raw.color_matrix[:, :3].astype(float)
        mosaic = replace(mosaic, profile=replace(mosaic.profile, camera_to_srgb=matrix, calibration=None))
    actual = demosaic(mosaic, color="linear", exposure=-mosaic.profile.baseline_exposure).pixels
    expected = render_with_libraw(data_directory / "raw" / name)
    expected = expected[mosaic.profile.crop.slices] if mosaic.profile.crop else expected
    assert actual.shape[:2] == shape
    assert compute_mean_difference(actual, expected) < 0.005
    assert np.abs(actual.mean(axis=(0, 1)) - expected.mean(axis=(0, 1))).max() < 0.01 * expected.mean()


@pytest.mark.parametrize("name", REAL_FILES)
@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.9])
def test_truncated_real_files_are_rejected(data_directory, tmp_path, name, fraction):
    content = (data_directory / "raw" / name).read_bytes()
    (tmp_path / "partial").write_bytes(content[: int(len(content) * fraction)])
    with pytest.raises(DemosaicError, match="truncated"):
        read_raw(tmp_path / "partial")


@pytest.mark.parametrize("pattern", BAYER_PATTERNS)
def test_per_site_black_and_odd_crop(make_dng, scene, pattern):
    reference = simulate_mosaic(scene, SENSOR, pattern)
    black_offsets = np.array([[0, 150], [60, 300]], np.uint16)
    samples = reference.samples + np.tile(black_offsets, (96, 128))
    crop = Box(3, 5, 181, 240)
    path = make_dng(
        mosaic=replace(reference, samples=samples, black=tuple(512 + black_offsets.ravel())), crop=crop
    )
    assert compute_psnr(demosaic(path, depth=8).pixels, scene[crop.slices]).psnr > 34


@pytest.mark.parametrize("margins", [(2, 4), (3, 5)])
def test_active_area_shifts_pattern_and_crop(make_dng, scene, margins):
    reference, (top, left) = simulate_mosaic(scene, SENSOR), margins
    crop = Box(8, 6, 170, 240)
    padded = replace(reference, samples=np.pad(reference.samples, ((top, 0), (left, 0))))
    active_area = ("ActiveArea", "I", 4, (top, left, top + 192, left + 256))
    pixels = demosaic(make_dng(mosaic=padded, extra_tags=[active_area], crop=crop), depth=8).pixels
    assert compute_psnr(pixels, scene[crop.slices]).psnr > 34


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_matches_libraw(make_dng, orientation):
    path = make_dng(orientation=orientation)
    assert (
        compute_mean_difference(demosaic(path, color="linear", tile=100).pixels, render_with_libraw(path))
        < 0.005
    )


@pytest.mark.parametrize(("orientation", "shape"), [(1, (192, 384)), (6, (384, 192))])
def test_non_square_pixels_are_resampled(make_dng, orientation, shape):
    assert demosaic(make_dng(pixel_aspect=1.5, orientation=orientation)).pixels.shape[:2] == shape
