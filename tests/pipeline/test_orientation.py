"""Resizing the output."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from demosaic_cli import Settings, demosaic
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.errors import SettingError


@pytest.fixture
def mosaic(scene):
    return simulate_mosaic(scene[:120, :180], PROTOCOLS["sensor"])


@pytest.mark.parametrize(
    ("resize", "profile", "expected"),
    [
        (90, {}, (60, 90)),
        ("90", {"orientation": 6}, (90, 60)),
        ("90x30", {}, (30, 45)),
        ("25%", {}, (30, 45)),
        (1000, {}, (120, 180)),
        (1, {}, (1, 1)),
        (90, {"pixel_aspect": 2}, (30, 90)),
    ],
)
def test_resize_sets_the_upright_size(mosaic, resize, profile, expected):
    mosaic = replace(mosaic, profile=replace(mosaic.profile, **profile))
    assert demosaic(mosaic, "bilinear", resize=resize).pixels.shape == (*expected, 3)


def test_resized_file_shows_the_whole_image(run_cli, make_dng, mosaic, scene):
    run_cli("photo", make_dng(mosaic=mosaic), "-m", "fast", "--resize", 60, "-o", "small.png")
    expected = scene[:120, :180].reshape(40, 3, 60, 3, 3).mean(axis=(1, 3))
    assert np.abs(cv2.imread("small.png", cv2.IMREAD_COLOR_RGB) - expected).mean() < 4


@pytest.mark.parametrize("resize", [0, -5, "0x10", "150%", "large", 0.5])
def test_invalid_resize_is_rejected(resize):
    with pytest.raises(SettingError, match="`resize`"):
        Settings(resize=resize)
