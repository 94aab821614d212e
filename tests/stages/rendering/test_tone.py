"""Tone curves, fitted to a preview or fixed."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from demosaic_cli import Clip, Demosaicer, Settings, demosaic
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.color.spaces import SPACES
from demosaic_cli.errors import SettingError

JUST_NOTICEABLE_DIFFERENCE = 2.3
SATURATION_MATRIX = 1.15 * np.eye(3) - 0.05


def decode_srgb(encoded):
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def render_like_camera(image):
    """Return the uint8 sRGB `image` with more saturation and an S-shaped curve, which is unlike ours."""
    linear = (decode_srgb(image / 255) @ SATURATION_MATRIX).clip(0, 1)
    return np.rint(255 * np.sin(np.pi / 2 * linear**0.55)).astype(np.uint8)


def convert_to_lab(pixels):
    return cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2Lab)


def measure_difference(actual, expected):
    return np.linalg.norm(convert_to_lab(actual) - convert_to_lab(expected), axis=2).mean()


def measure_chroma(pixels):
    return np.linalg.norm(convert_to_lab(pixels)[..., 1:], axis=2).mean()


def create_mosaic(image, preview=None, pattern="RGGB", **profile):
    mosaic = simulate_mosaic(image, PROTOCOLS["sensor"], pattern)
    read_preview = None if preview is None else lambda: preview
    return replace(mosaic, profile=replace(mosaic.profile, preview=read_preview, **profile))


def render_pixels(mosaic, depth=8, model="malvar", **options):
    return demosaic(mosaic, model, depth=depth, **options).pixels


def distort_barrel(image):
    height, width = image.shape[:2]
    camera = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]], np.float64)
    return cv2.undistort(image, camera, np.array([-0.15, 0, 0, 0]))


@pytest.fixture(scope="module")
def image():
    """Smooth colors from black to near white, which any method demosaics exactly."""
    rng = np.random.default_rng(0)
    colors = rng.uniform(10, 200, (8, 12, 1)) * rng.uniform(0.7, 1.2, (8, 12, 3))
    return cv2.resize(colors.astype(np.uint8), (288, 192), interpolation=cv2.INTER_CUBIC)


@pytest.fixture(scope="module")
def mosaic(image):
    return create_mosaic(image, render_like_camera(image))


PREVIEW_TRANSFORMS = {
    "whole": lambda preview: preview,
    "square": lambda preview: preview[:, 48:-48],
    "wide": lambda preview: preview[15:-15],
    "off-center": lambda preview: preview[10:130, 100:280],
    "lens-corrected": distort_barrel,
    "tiny": lambda preview: cv2.resize(preview, (24, 16), interpolation=cv2.INTER_AREA),
    "letterboxed": lambda preview: np.pad(preview, ((12, 12), (0, 0), (0, 0))),
}


@pytest.mark.parametrize("transform", PREVIEW_TRANSFORMS)
def test_default_output_matches_the_camera(image, transform):
    expected = render_like_camera(image)
    mosaic = create_mosaic(image, PREVIEW_TRANSFORMS[transform](expected))
    assert measure_difference(render_pixels(mosaic, tone="none"), expected) > 8
    assert measure_difference(render_pixels(mosaic), expected) < JUST_NOTICEABLE_DIFFERENCE


@pytest.mark.parametrize("pattern", ["xtrans", "quad-rggb", "rgb"])
def test_other_sensors_match_the_camera(image, mosaic, pattern):
    expected = render_like_camera(image)
    if pattern == "rgb":
        samples = render_pixels(mosaic, 16, color="camera")
        other = replace(mosaic, samples=samples, pattern="RGB", black=0, white=65535)
    else:
        other = create_mosaic(image, expected, pattern)
    assert measure_difference(render_pixels(other, model="fast"), expected) < JUST_NOTICEABLE_DIFFERENCE


@pytest.mark.parametrize(("saturation", "toning"), [(0, 1), (0, (1, 0.9, 0.7)), (0.5, 1)])
def test_monochrome_or_muted_preview_keeps_the_color(image, saturation, toning):
    expected = render_like_camera(image)
    gray = cv2.cvtColor(expected, cv2.COLOR_RGB2GRAY)[..., None].astype(float)
    preview = ((gray + saturation * (expected - gray)) * toning).astype(np.uint8)
    pixels = render_pixels(create_mosaic(image, preview))
    assert measure_chroma(pixels) > 0.75 * measure_chroma(image)
    assert convert_to_lab(pixels)[..., 0].mean() == pytest.approx(
        convert_to_lab(preview)[..., 0].mean(), abs=2
    )


@pytest.mark.parametrize("kind", ["black", "gray", "unrelated"])
def test_unusable_preview_is_ignored(image, kind):
    noise = np.random.default_rng(1).integers(0, 256, (16, 24, 3), np.uint8)
    preview = {"black": 0 * noise, "gray": 0 * noise + 128, "unrelated": noise}[kind]
    result = demosaic(create_mosaic(image, preview), "malvar", tone="camera")
    assert np.array_equal(result.pixels, render_pixels(create_mosaic(image), 16))
    assert "no usable preview" in result.notes[0]


def test_small_subject_on_a_noisy_black_background_matches_the_camera(image):
    night = np.zeros_like(image)
    night[80:104, 130:154] = image[80:104, 130:154]
    expected = render_like_camera(night)
    mosaic = create_mosaic(night, expected)
    mosaic.samples[:] = np.random.default_rng(0).normal(mosaic.samples, 3)
    subject = np.s_[84:100, 134:150]
    assert (
        measure_difference(render_pixels(mosaic)[subject], expected[subject]) < 2 * JUST_NOTICEABLE_DIFFERENCE
    )


@pytest.mark.parametrize("shape", [(2, 2), (3, 50), (64, 64)])
def test_flat_frame_of_any_size_matches_its_preview(shape):
    mosaic = create_mosaic(np.full((*shape, 3), 90, np.uint8), np.full((12, 16, 3), 130, np.uint8))
    assert render_pixels(mosaic) == pytest.approx(130, abs=2)


def test_posterized_preview_does_not_band_a_sky():
    sky = (np.linspace(0.5, 1, 400)[:, None, None] * [110, 150, 210] * 257).astype(np.uint16).repeat(300, 1)
    preview = render_like_camera(sky / 257) // 24 * 24
    steps = np.diff(render_pixels(create_mosaic(sky, preview), 16)[8:-8:24, 150].astype(int), axis=0)
    assert steps.min() > 0
    assert (steps[1:] / steps[:-1]).max() < 1.3


@pytest.mark.parametrize(
    "options", [{"color": "linear"}, {"color": "camera"}, {"color": "acescct"}, {"depth": 32}]
)
def test_scene_referred_output_has_no_curve(image, mosaic, options):
    assert np.array_equal(render_pixels(mosaic, **options), render_pixels(create_mosaic(image), **options))


def test_exposure_and_white_balance_apply_on_top_of_the_curve(image, mosaic):
    darker = render_pixels(mosaic, exposure=-1, tone="none")
    assert (
        measure_difference(render_pixels(mosaic, exposure=-1), render_like_camera(darker))
        < JUST_NOTICEABLE_DIFFERENCE
    )
    default, warm = (render_pixels(mosaic, wb=wb).mean(axis=(0, 1)) for wb in ("camera", (2.6, 1, 1.2)))
    assert warm[0] > default[0] + 10
    assert warm[2] < default[2] - 10


def test_wide_gamut_output_looks_the_same(mosaic):
    srgb, p3 = (
        decode_srgb(render_pixels(mosaic, 16, color=color) / 65535) for color in ("srgb", "display-p3")
    )
    assert np.abs((p3 @ np.linalg.inv(SPACES["display-p3"].from_srgb).T).clip(0) - srgb).max() < 1e-3


def test_dng_tone_curve_is_used_without_a_preview(image):
    inputs = np.linspace(0, 1, 17)
    mosaic = create_mosaic(image, tone_curve=np.c_[inputs, inputs * (2 - inputs)])
    linear = render_pixels(mosaic, 32, color="linear").clip(0, 1)
    assert np.abs(decode_srgb(render_pixels(mosaic, 16) / 65535) - linear * (2 - linear)).max() < 2e-3


def test_standard_curve_is_monotonic_from_black_to_white():
    ramp = np.arange(256, dtype=np.uint8).repeat(4)[None, :, None].repeat(8, 0).repeat(3, 2)
    output = render_pixels(create_mosaic(ramp), 16, tone="standard")[4, 2::4, 1] / 257
    assert (np.diff(output) > 0).all()
    assert output[[0, 89, 255]] == pytest.approx([0, 124, 255], abs=2)


def test_clip_has_one_curve(image, mosaic):
    frames = [mosaic, create_mosaic(image, image), create_mosaic(image), create_mosaic(image, image)]
    first, *others = (result.pixels for result in Demosaicer("malvar").video(Clip.of(frames)))
    assert all(np.array_equal(first, other) for other in others)
    assert first.mean() > 257 * (image.mean() + 5)


def test_tiled_output_equals_untiled(mosaic):
    tiled, untiled = (render_pixels(mosaic, 16, tile=size, exposure=1).astype(int) for size in (48, 512))
    assert np.abs(tiled - untiled).max() <= 1


def test_tone_is_rejected_for_camera_color():
    with pytest.raises(SettingError, match="`tone`"):
        Settings(color="camera", tone="standard")
