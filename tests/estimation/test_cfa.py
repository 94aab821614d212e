"""Estimation of the CFA pattern from the samples."""

from itertools import product

import numpy as np
import pytest

from demosaic_cli import Mosaic
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.core.cfa import BAYER_PATTERNS, CANONICAL_PATTERNS, CfaPattern
from demosaic_cli.estimation.cfa import estimate_cfa_pattern
from demosaic_cli.estimation.red_blue import ODD_FEATURE_COUNT, extract_features
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image


@pytest.mark.parametrize("family", CANONICAL_PATTERNS)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_family_and_green_sites_are_detected_in_every_phase(scene, family, protocol):
    canonical = CANONICAL_PATTERNS[family]
    image = scene[:91, :77] if family == "bayer" else scene[:-1, :-3]
    for pattern in {canonical.shift_origin(*shift) for shift in product(range(6), repeat=2)}:
        mosaic = simulate_mosaic(image, PROTOCOLS[protocol], pattern)
        assert estimate_cfa_pattern([mosaic]) in (pattern, pattern.swap_red_blue())


@pytest.mark.parametrize("stripe_width", [1, 2, 3])
@pytest.mark.parametrize("slope", [0, 1])
def test_gray_stripes_at_a_cfa_frequency_are_not_taken_for_another_family(stripe_width, slope):
    rows, columns = np.indices((96, 96))
    stripes = 0.3 + 0.1 * ((columns + slope * rows) // stripe_width % 2)
    samples = sample_cfa(stripes[..., None] * (0.5, 1, 0.65), "RGGB")
    assert estimate_cfa_pattern([Mosaic(samples, "RGGB")]).family == "bayer"


@pytest.mark.parametrize("shape", [(2, 2), (24, 24), (37, 500)])
def test_featureless_frames_are_bayer(shape):
    noise = np.random.default_rng(0).integers(100, 110, shape, np.uint8)
    for samples in (noise, noise * 0):
        assert estimate_cfa_pattern([Mosaic(samples, "RGGB")]).family == "bayer"


def test_swapping_red_and_blue_negates_only_the_odd_features(scene):
    cells = scene.transpose(2, 0, 1).astype(np.float32) / 255
    original, swapped = (extract_features(values, is_encoded=True) for values in (cells, cells[::-1]))
    swapped[:, :ODD_FEATURE_COUNT] *= -1
    assert np.allclose(original, swapped, atol=1e-3)


def test_red_and_blue_are_pooled_over_frames_that_are_not_probes(scene):
    frame = simulate_mosaic(scene, PROTOCOLS["sensor"])
    swapped = simulate_mosaic(scene, PROTOCOLS["sensor"], "BGGR")
    expected = estimate_cfa_pattern([frame])
    assert estimate_cfa_pattern([swapped]) != expected
    assert estimate_cfa_pattern([swapped], [swapped, frame, frame]) == expected


def test_accuracy_on_benchmark_images(data_directory):
    is_correct = {"srgb": [], "sensor": []}
    paths = find_images([data_directory / "test/kodak", data_directory / "test/mcmaster"])
    for index, path in enumerate(paths):
        image, pattern = read_rgb_image(path), CfaPattern(BAYER_PATTERNS[index % 4])
        for protocol, results in is_correct.items():
            estimate = estimate_cfa_pattern([simulate_mosaic(image, PROTOCOLS[protocol], pattern)])
            assert estimate in (pattern, pattern.swap_red_blue())
            results.append(estimate == pattern)
    assert min(map(np.mean, is_correct.values())) >= 0.9
