"""White balance and exposure."""

from dataclasses import replace

import numpy as np
import pytest

from demosaic_cli import Clip, Demosaicer, Mosaic, Settings, demosaic
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.errors import SettingError

SENSOR = PROTOCOLS["sensor"]


def test_baseline_exposure_brightens(make_dng):
    baseline, brightened = (
        demosaic(make_dng(f"{stops}.dng", baseline_exposure=stops), color="linear", depth=32).pixels
        for stops in (0, 1)
    )
    assert brightened == pytest.approx(2 * baseline, abs=1e-5)


def test_each_frame_has_its_own_baseline_exposure_and_output_profile(scene):
    frames = [simulate_mosaic(scene // 2, replace(SENSOR, underexposure_stops=stops)) for stops in (0, 2)]
    frames[1] = replace(frames[1], profile=replace(frames[1].profile, orientation=3))
    clip, demosaicer = Clip.of(frames), Demosaicer("malvar")
    first, second = (image.pixels.astype(int) for image in demosaicer.video(clip, Settings(depth=8)))
    assert np.abs(first - second[::-1, ::-1]).mean() < 0.5
    images = demosaicer.video(clip, Settings(color="camera", exposure=1, for_dng=True))
    assert [(image.profile.baseline_exposure, image.profile.orientation) for image in images] == [
        (1, 1),
        (3, 3),
    ]


@pytest.mark.parametrize("color", [(255, 200, 255), (250, 250, 250), (200, 240, 200), (230, 190, 220)])
@pytest.mark.parametrize("depth", [8, 32])
def test_bright_flat_colors_are_not_detected_as_clipped(make_dng, scene, color, depth):
    image = scene // 2
    image[60:120, 80:160] = color
    pixels = demosaic(make_dng(mosaic=simulate_mosaic(image, SENSOR)), depth=depth).pixels
    assert np.abs(pixels[75:105, 95:145] * (1.0 if depth == 8 else 255) - color).max() <= 1


def test_missing_balance_and_matrix_are_reported(make_dng):
    image = demosaic(make_dng(as_shot=None, camera_to_srgb=None), color="linear")
    means = image.pixels.mean(axis=(0, 1))
    assert np.ptp(means) < 0.02 * means.mean()
    assert "white balance" in image.notes[0]
    assert "matrix" in image.notes[1]


@pytest.mark.parametrize(("level", "expected"), [(0, 0), (512, 0), (16383, 65535)])
@pytest.mark.parametrize("options", [{}, {"wb": "auto", "exposure": "auto"}])
def test_black_and_white_frames(make_dng, scene, level, expected, options):
    blank = simulate_mosaic(scene, SENSOR)
    blank.samples[:] = level
    assert np.abs(demosaic(make_dng(mosaic=blank), **options).pixels.astype(int) - expected).max() <= 16


def test_camera_color_is_unbalanced_and_unclipped(make_dng):
    mosaic = Mosaic(sample_cfa(np.full((32, 32, 3), (900, 500, 250), np.uint16), "BGGR"), "BGGR", white=1000)
    path = make_dng(mosaic=mosaic, as_shot=(2, 1, 1.5), camera_to_srgb=np.eye(3), baseline_exposure=1)
    assert demosaic(path, color="camera", depth=32).pixels[9, 9] == pytest.approx((0.9, 0.5, 0.25), abs=1e-4)


def test_white_balance_modes(make_dng, scene):
    path = make_dng(mosaic=simulate_mosaic(scene // 2, SENSOR), daylight=(2.4, 1, 1.2))

    def render_pixels(wb):
        return demosaic(path, "malvar", wb=wb, depth=32, color="linear").pixels

    assert render_pixels("camera") == pytest.approx(render_pixels((4, 2, 2 / 0.65)), abs=1e-3)
    assert render_pixels("daylight") == pytest.approx(render_pixels((2.4, 1, 1.2)), abs=1e-3)
    assert render_pixels("none") == pytest.approx(render_pixels((1, 1, 1)))
    assert np.ptp(render_pixels("auto").mean(axis=(0, 1))) < 1e-3


def test_color_temperature_selects_the_white_balance(make_dng):
    gray = simulate_mosaic(np.full((32, 32, 3), 120, np.uint8), SENSOR)
    path = make_dng(mosaic=gray)
    tungsten, daylight, shade = (
        demosaic(path, "malvar", wb=wb, depth=8).pixels[16, 16].astype(int)
        for wb in ("3200K", "6500K", "9000k")
    )
    assert tungsten[2] > tungsten[0] + 30
    assert np.ptp(daylight) <= 4
    assert shade[0] > shade[2] + 10
    with pytest.raises(SettingError, match="color matrix"):
        demosaic(Mosaic(gray.samples, "RGGB"), "malvar", wb="5600K")
    with pytest.raises(SettingError, match="2000K to 25000K"):
        Settings(wb="56K")


def test_auto_exposure_clips_about_one_percent_and_reports_its_stops(scene):
    image = scene // 8
    image[:20] = scene[:20] // 2
    mosaic = simulate_mosaic(image, replace(SENSOR, underexposure_stops=1))
    result = demosaic(mosaic, "malvar", exposure="auto", depth=8)
    assert 0.002 < (result.pixels.max(axis=2) == 255).mean() < 0.05
    stops = float(result.notes[0].split()[-2])
    assert np.array_equal(result.pixels, demosaic(mosaic, "malvar", exposure=stops, depth=8).pixels)


@pytest.mark.parametrize("tone", ["none", "standard"])
def test_auto_exposure_keeps_a_low_contrast_scene_at_middle_gray(scene, tone):
    pixels = demosaic(
        simulate_mosaic(scene // 16 + 30, SENSOR), "malvar", exposure="auto", tone=tone, depth=8
    ).pixels
    assert np.median(pixels[..., 1]) == pytest.approx(118, abs=5)
