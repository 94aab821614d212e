"""`--chromatic-aberration`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from demosaic_cli import Box, Clip, Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.bench.synthetic import generate_scene
from demosaic_cli.core.cfa import NAMED_PATTERNS
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.core.warp import LensGeometry, Warp, WarpModel
from demosaic_cli.estimation.aberration import estimate_aberration

AUTO = Settings(depth=8, chromatic_aberration="auto")
PATTERNS = ["RGGB", "GBRG", *(NAMED_PATTERNS[name].shift_origin(1, 2) for name in ("xtrans", "quad-rggb"))]


@pytest.fixture(scope="module")
def ground_truth():
    return cv2.resize(generate_scene(), None, fx=1.75, fy=1.75, interpolation=cv2.INTER_LANCZOS4)


def simulate_aberration(image, pattern="RGGB", red=(2.5, 0), blue=(-2.5, 0)):
    """Mosaic `image`, with `red` and `blue` moved outward by (linear, cubic) pixels at its corners."""
    center = (np.array(image.shape[:2]) - 1)[:, None, None] / 2
    positions = np.indices(image.shape[:2])
    offsets = (positions - center) / np.linalg.norm(center)
    shifted = image.copy()
    for color, (linear, cubic) in ((0, red), (2, blue)):
        y, x = (positions - offsets * (linear + cubic * (offsets**2).sum(axis=0))).astype(np.float32)
        shifted[..., color] = cv2.remap(image[..., color], x, y, cv2.INTER_LANCZOS4, None, cv2.BORDER_REFLECT)
    return Mosaic(sample_cfa(shifted, pattern), pattern)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_estimate_recovers_both_terms(pattern, ground_truth):
    expected = {0: (1.0, 1.5), 2: (-4.0, 0.0)}
    shifts = estimate_aberration([simulate_aberration(ground_truth, pattern, *expected.values())])
    for color, coefficients in expected.items():
        for radius in (0.3, 0.6, 0.8):
            terms = np.array([radius, radius**3])
            assert terms @ shifts[color] == pytest.approx(terms @ coefficients, abs=0.15)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_correction_gains_5_db(pattern, ground_truth, load_demosaicer):
    mosaic = simulate_aberration(ground_truth, pattern)
    plain, corrected = (
        compute_psnr(load_demosaicer("fast")(mosaic, settings).pixels, ground_truth).psnr
        for settings in (Settings(depth=8), AUTO)
    )
    assert corrected > plain + 5


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_nothing_is_found_without_aberration(pattern, protocol, ground_truth):
    assert estimate_aberration([simulate_mosaic(ground_truth, PROTOCOLS[protocol], pattern)]) == {}


@pytest.mark.parametrize("shape", [(2, 2), (47, 300), (400, 400)])
def test_tiny_and_constant_frames_are_unchanged(shape, load_demosaicer):
    image = load_demosaicer("bilinear")(Mosaic(np.full(shape, 90, np.uint8), "RGGB"), AUTO)
    assert (image.pixels == 90).all()
    assert "no lateral chromatic aberration" in image.notes[-1]


@pytest.mark.parametrize("pattern", PATTERNS[1:3])
def test_tiles_equal_the_whole_frame(pattern, ground_truth, load_demosaicer):
    mosaic = simulate_aberration(ground_truth, pattern)
    mosaic = replace(mosaic, profile=CameraProfile(crop=Box(3, 5, 329, 437)))
    whole, tiled = (
        load_demosaicer("fast", precision="float32", tile=tile)(mosaic, replace(AUTO, depth=16))
        for tile in (None, 192)
    )
    assert "aberration corrected" in whole.notes[-1]
    assert np.abs(whole.pixels.astype(int) - tiled.pixels).max() <= 2


def test_a_clip_has_one_estimate(ground_truth, load_demosaicer):
    mosaic = simulate_aberration(ground_truth)
    partly_flat = mosaic.samples.copy()
    partly_flat[100:], partly_flat[:, 100:] = 90, 90
    clip = Clip.of([mosaic, replace(mosaic, samples=partly_flat)])
    first, second = load_demosaicer("bilinear").video(clip, AUTO)
    assert "aberration corrected" in second.notes[-1]
    assert np.array_equal(first.pixels[:80, :80], second.pixels[:80, :80])


@pytest.mark.parametrize(("red_scale", "is_corrected"), [(1.009, False), (1.0, True)])
def test_a_warp_that_differs_by_color_replaces_the_estimate(
    red_scale, is_corrected, ground_truth, load_demosaicer
):
    mosaic = simulate_aberration(ground_truth)
    models = tuple(WarpModel((scale,)) for scale in (red_scale, 1.0, 1.0))
    mosaic = replace(
        mosaic, profile=CameraProfile(warps=(Warp(models, LensGeometry(mosaic.bounds, (0.5, 0.5))),))
    )
    plain, automatic = (
        load_demosaicer("bilinear")(mosaic, settings) for settings in (Settings(depth=8), AUTO)
    )
    assert np.array_equal(plain.pixels, automatic.pixels) != is_corrected


def test_option_prints_the_shifts(ground_truth, run_cli):
    cv2.imwrite("a.png", simulate_aberration(ground_truth, red=(2, 0), blue=(0, 0)).samples)
    result = run_cli("photo", "a.png", "--pattern", "RGGB", "-m", "malvar", "--chromatic-aberration", "auto")
    assert "red by up to" in result.stderr
    assert "blue by" not in result.stderr
