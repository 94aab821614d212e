"""`--sharpen`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from demosaic_cli import Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans", "RGB"])
def test_sharpening_restores_a_blurred_image(pattern, scene, load_demosaicer):
    ground_truth = cv2.resize(scene[:96, :128], None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4)
    blurred = cv2.GaussianBlur(ground_truth, (0, 0), 0.8)
    mosaic = (
        Mosaic(blurred, "RGB") if pattern == "RGB" else simulate_mosaic(blurred, PROTOCOLS["sensor"], pattern)
    )
    plain, sharpened = (
        compute_psnr(
            load_demosaicer("fast")(mosaic, Settings(depth=8, sharpen=amount)).pixels, ground_truth
        ).psnr
        for amount in (0, 1)
    )
    assert sharpened > plain + 1.5


@pytest.mark.parametrize("denoise", [None, 1])
@pytest.mark.parametrize("variance", [0.1, 2])
def test_noise_and_mean_color_are_kept(variance, denoise, load_demosaicer):
    image = np.full((128, 128, 3), (140, 100, 60), np.uint8)
    mosaic = simulate_mosaic(image, replace(PROTOCOLS["noisy"], noise_scale=variance))
    plain, sharpened = (
        load_demosaicer("fast", denoise=denoise)(mosaic, Settings("linear", 32, sharpen=amount)).pixels
        for amount in (0, 2)
    )
    assert all(sharpened.std(axis=(0, 1)) < 1.1 * plain.std(axis=(0, 1)))
    assert sharpened.mean(axis=(0, 1)) == pytest.approx(plain.mean(axis=(0, 1)), rel=0.005)


def test_overshoot_at_an_edge_is_limited(load_demosaicer):
    image = np.array([0.0, 0.2, 0.5], np.float32).repeat(32)[:, None] * np.ones((64, 1, 3), np.float32)
    pixels = load_demosaicer("bilinear")(Mosaic(image, "RGB"), Settings("linear", 32, sharpen=1)).pixels
    assert 0.5 < pixels.max() < 0.55
    assert pixels.min() == pytest.approx(0, abs=1e-6)


def test_tiles_equal_the_whole_frame(scene, load_demosaicer):
    mosaic = simulate_mosaic(scene[:101, :135], PROTOCOLS["sensor"], "GRBG")
    whole, tiled = (
        load_demosaicer("malvar", tile=tile)(mosaic, Settings(sharpen=2)).pixels for tile in (None, 32)
    )
    assert np.abs(whole.astype(int) - tiled).max() <= 1
