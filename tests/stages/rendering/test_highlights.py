"""Clipped highlights."""

from dataclasses import replace

import numpy as np
import pytest

from demosaic_cli import Clip, Demosaicer, Mosaic, Settings, demosaic
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import BLACK_LEVEL, SENSITIVITY, WHITE_LEVEL, simulate_mosaic
from demosaic_cli.core.gain_map import GainMap
from demosaic_cli.core.grid import Grid
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.plan import create_processing_plan
from demosaic_cli.stages.rendering.highlight_reconstruction import ReconstructHighlights

SENSOR = PROTOCOLS["sensor"]
HIGHLIGHT, INTERIOR = np.s_[60:120, 80:160], np.s_[70:110, 90:150]


def simulate_overexposure(image, pattern="RGGB"):
    """Mosaic `image` one stop into clipping."""
    protocol = replace(SENSOR, underexposure_stops=-1)
    if pattern == "RGB":
        camera = demosaic(simulate_mosaic(image, SENSOR), "malvar", color="camera", depth=32)
        return Mosaic((2 * camera.pixels).clip(max=1), pattern, profile=camera.profile)
    mosaic = simulate_mosaic(image, protocol, pattern)
    return replace(mosaic, profile=replace(mosaic.profile, baseline_exposure=0))


def create_highlight_mosaic(scene, saturation, region=HIGHLIGHT):
    mosaic = simulate_mosaic(scene // 2, SENSOR)
    mosaic.samples[region] = saturation
    return mosaic


@pytest.fixture(scope="module")
def cloud():
    """A pale blue sky with a bright cloud, in which green and blue clip when it is overexposed."""
    y, x = np.mgrid[-1:1:96j, -1:1:144j]
    brightness = 120 + 125 * np.exp(-3 * (x**2 + y**2)) + 5 * np.sin(20 * x)
    return np.rint(brightness[..., None] - [12, 5, 0]).astype(np.uint8)


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG", "xtrans", "quad-grbg", "RGB"])
def test_clipped_channels_are_reconstructed(load_demosaicer, cloud, pattern):
    mosaic, settings = simulate_overexposure(cloud, pattern), Settings(depth=8, exposure=-1)
    tiled, untiled = (load_demosaicer("fast", tile=size)(mosaic, settings).pixels for size in (72, 256))
    assert compute_psnr(untiled, cloud).psnr > 38
    assert np.abs(tiled.astype(int) - untiled).max() <= 1


def test_overexposed_photos_reach_33_db(load_demosaicer, data_directory):
    demosaicer, settings = load_demosaicer("fast"), Settings(depth=8, exposure=-1)
    images = map(read_rgb_image, list(find_images([data_directory / "test" / "kodak"]))[::4])
    scores = [
        compute_psnr(demosaicer(simulate_overexposure(image), settings).pixels, image) for image in images
    ]
    assert np.mean([score.psnr for score in scores]) > 33


@pytest.mark.parametrize("saturation", [WHITE_LEVEL, 15000, 10000])
@pytest.mark.parametrize(
    "options",
    [{}, {"exposure": -2}, {"wb": (2.6, 1, 1.2)}, {"wb": "none"}, {"tone": "standard", "exposure": -1}],
)
def test_fully_clipped_highlights_are_white(scene, saturation, options):
    pixels = demosaic(create_highlight_mosaic(scene, saturation), "malvar", depth=8, **options).pixels
    assert pixels[INTERIOR].min() == 255


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans"])
@pytest.mark.parametrize("shape", [(2, 2), (3, 41), (30, 30)])
def test_fully_clipped_frame_of_any_size_is_white(shape, pattern):
    mosaic = simulate_overexposure(np.full((*shape, 3), 255, np.uint8), pattern)
    assert demosaic(mosaic, depth=8, exposure=-2).pixels.min() >= 254


def test_highlight_between_sampled_cells_is_white(scene):
    pixels = demosaic(create_highlight_mosaic(scene, 14000, np.s_[60:64, 80:84]), "bilinear", depth=8).pixels
    assert pixels[61:63, 81:83].min() == 255


def test_highlight_that_no_probe_shows_is_white(scene):
    frames = [simulate_mosaic(scene // 2, SENSOR)] * 20
    frames[1] = create_highlight_mosaic(scene, 12600)
    clip = Clip.of(frames)
    assert frames[1] not in clip.probes
    (image,) = Demosaicer("malvar").video(clip, Settings(depth=8), frames=[1])
    assert image.pixels[INTERIOR].min() == 255


@pytest.mark.parametrize("options", [{"color": "linear", "depth": 32}, {"color": "camera", "for_dng": True}])
def test_highlight_under_color_shading_is_neutral(scene, options):
    mosaic = create_highlight_mosaic(scene, WHITE_LEVEL)
    height, width = mosaic.samples.shape
    corners = np.array([0, height]), np.array([0, width])
    red_shading = GainMap(
        range(0, height, 2), range(0, width, 2), Grid(np.full((2, 2), 1.3, np.float32), *corners)
    )
    image = demosaic(
        replace(mosaic, profile=replace(mosaic.profile, gain_maps=(red_shading,))), "malvar", **options
    )
    balanced = image.pixels[INTERIOR] * np.array(image.profile.as_shot or 1)
    # An editor clips a DNG's balanced channels at its white level.
    balanced = balanced.clip(max=65535)
    assert balanced.min() / balanced.max() > 0.99


def test_float_output_keeps_the_headroom(scene):
    mosaic = create_highlight_mosaic(scene, WHITE_LEVEL)
    levels = np.array([[0.8, 0.9], [0.9, 0.7]])
    mosaic.samples[:40, :40] = np.tile(BLACK_LEVEL + levels * (WHITE_LEVEL - BLACK_LEVEL), (20, 20))
    mosaic = replace(mosaic, profile=replace(mosaic.profile, camera_to_srgb=np.eye(3)))
    pixels = demosaic(mosaic, "malvar", color="linear", depth=32, exposure=-3).pixels * 8
    assert pixels[20, 20] == pytest.approx(np.divide([0.8, 0.9, 0.7], SENSITIVITY), abs=1e-3)
    assert pixels[INTERIOR] == pytest.approx(2, abs=1e-3)


def test_floats_far_above_white_keep_their_color():
    samples = np.tile(np.float32([[30, 9], [9, 3]]), (8, 8))
    image = demosaic(Mosaic(samples, "RGGB", white=1), "malvar", color="linear", depth=32, wb=(1, 1, 1))
    assert image.pixels[8, 8] == pytest.approx([30, 9, 3], rel=1e-3)


@pytest.mark.parametrize(
    ("level", "exposure", "expected"), [(WHITE_LEVEL, -1, True), (WHITE_LEVEL, 0, False), (0, -1, False)]
)
def test_reconstruction_runs_only_where_it_is_visible(scene, level, exposure, expected):
    mosaic = create_highlight_mosaic(scene, level)
    plan = create_processing_plan(ClipAnalysis([mosaic], Settings(exposure=exposure), is_learned=True))
    assert any(isinstance(stage, ReconstructHighlights) for stage in plan.get_stages(mosaic)[0]) == expected
