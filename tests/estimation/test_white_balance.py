"""Automatic white balance, and the statistics that it shares with other estimates."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from demosaic_cli import Box, Mosaic
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.estimation.statistics import estimate_saturation_level, pool_cells, sample_cells
from demosaic_cli.estimation.white_balance import resolve_gains


def estimate_relative_gains(rgb, wb="camera", **profile):
    mosaic = Mosaic(sample_cfa(rgb, "RGGB"), "RGGB", profile=CameraProfile(**profile))
    gains, _ = resolve_gains(mosaic, wb, lambda: pool_cells([mosaic]))
    return gains / gains[1]


def generate_surface(color):
    return np.random.default_rng(0).uniform(0.5, 1, (64, 64, 1)).repeat(2, 0).repeat(2, 1) * color


@pytest.mark.parametrize("expected", [(2, 1, 1.54), (1.2, 1, 2.8), (3.3, 1, 1.5), (1.1, 1, 0.9)])
def test_plausible_illuminants_are_neutralized(expected):
    assert np.allclose(estimate_relative_gains(generate_surface(0.5 / np.array(expected))), expected)


@pytest.mark.parametrize("wb", ["camera", "auto"])
@pytest.mark.parametrize(
    "color", [(0.5, 0.06, 0.03), (0.04, 0.1, 0.6), (0.05, 0.5, 0.03), (0.5, 0.1, 0.5), (0, 0, 0)]
)
def test_saturated_surface_keeps_its_color(wb, color):
    assert np.allclose(estimate_relative_gains(generate_surface(color), wb), 1)


def test_saturated_surface_gets_the_recorded_daylight_gains():
    red = generate_surface((0.25, 0.06, 0.02))
    assert np.allclose(estimate_relative_gains(red, "auto", daylight=(2, 1, 1.5)), (2, 1, 1.5))


def test_balanced_red_scene_is_not_balanced_on_an_ivory_object():
    rgb = generate_surface((0.5, 0.06, 0.03))
    rgb[:24, :24] = 0.7, 0.7, 0.4
    assert np.allclose(estimate_relative_gains(rgb), 1)


def test_unbalanced_red_scene_is_balanced_on_its_white_object():
    rgb = generate_surface((0.5, 0.06, 0.03))
    rgb[:24, :24] = 0.6
    assert np.allclose(estimate_relative_gains(rgb / (2, 1, 1.5)), (2, 1, 1.5))


@pytest.mark.parametrize("family", CANONICAL_PATTERNS)
def test_cells_and_saturation_hold_for_every_phase_and_crop(family):
    rgb = np.full((96, 96, 3), (0.1, 0.2, 0.3))
    rgb[48:] = 0.8
    for shift in product(range(6), repeat=2):
        pattern = CANONICAL_PATTERNS[family].shift_origin(*shift)
        blacks = np.arange(len(pattern)).reshape(pattern.period) / 1000
        black_image = np.tile(blacks, (48, 48))[:96, :96]
        samples = black_image + sample_cfa(rgb, pattern) * (1 - black_image)
        mosaic = Mosaic(samples, pattern, tuple(blacks.ravel()), 1)
        cells = sample_cells(replace(mosaic, profile=CameraProfile(crop=Box(1, 3, 90, 88))))
        assert np.allclose(cells[:, 0].T, (0.1, 0.2, 0.3))
        assert estimate_saturation_level(cells.reshape(3, -1), np.array([2, 1, 1.5])) == pytest.approx(0.8)
