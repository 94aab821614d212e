"""`--denoise` and noise estimation."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from demosaic_cli import Clip, Demosaicer, DemosaicError, Mosaic, Settings, read_raw
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import READ_NOISE, SHOT_NOISE, sample_cfa, simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip, generate_scene
from demosaic_cli.core.cfa import BAYER_PATTERNS, NAMED_PATTERNS
from demosaic_cli.core.profile import CameraProfile, Noise
from demosaic_cli.estimation.noise import estimate_noise
from demosaic_cli.io.readers.raw.tiff_tags import NOISE_PROFILE_TAG
from demosaic_cli.utils.resources import get_resource_path

UINT8_SETTINGS = Settings(depth=8)
NOISY = PROTOCOLS["noisy"]
SHIFTED_PATTERNS = [
    NAMED_PATTERNS[name].shift_origin(*origin)
    for name in ("xtrans", "quad-rggb")
    for origin in ((0, 0), (1, 3))
]


def generate_noisy_steps(variance=1.0, pattern="RGGB"):
    levels = np.geomspace(0.004, 0.6, 8).repeat(48)[None, :, None] * np.ones((256, 1, 3)) * (0.5, 1, 0.65)
    signal = sample_cfa(levels, pattern)
    noise_std = np.sqrt(variance * (SHOT_NOISE * signal + READ_NOISE**2))
    return Mosaic(np.random.default_rng(0).normal(signal, noise_std), pattern)


@pytest.mark.parametrize("pattern", [*BAYER_PATTERNS, *SHIFTED_PATTERNS])
@pytest.mark.parametrize("variance", [0.01, 1, 4])
def test_estimate_recovers_shot_and_read_noise(variance, pattern):
    shot, read = estimate_noise([generate_noisy_steps(variance, pattern)]).noise
    for level in (0.005, 0.05, 0.5):
        assert shot * level + read == pytest.approx(variance * (SHOT_NOISE * level + READ_NOISE**2), rel=0.25)


def test_estimate_ignores_constant_and_clipped_regions():
    mosaic = generate_noisy_steps()
    mosaic.samples[:60], mosaic.samples[-60:] = 1, 0
    assert estimate_noise([mosaic]).noise.shot == pytest.approx(SHOT_NOISE, rel=0.2)


def test_estimate_allows_for_clipping_at_black():
    levels = np.array([0.002, 0.004, 0.008, 0.015]).repeat(96) * np.ones((256, 1))
    samples = np.random.default_rng(0).normal(levels, 0.01).clip(0)
    shot, read = estimate_noise([Mosaic(samples, "RGGB")]).noise
    assert np.sqrt(0.008 * shot + read) == pytest.approx(0.01, rel=0.2)


def test_estimate_excludes_fine_texture():
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(1, 0.3, (256, 384)), (0, 0), 0.7)
    signal = sample_cfa(texture[..., None] * (0.1, 0.2, 0.13), "RGGB")
    green_variance = np.var(signal[::2, 1::2] - signal[1::2, ::2]) / 2
    shot, read = estimate_noise([Mosaic(signal, "RGGB")]).noise
    assert 0.2 * shot + read < green_variance / 6


@pytest.mark.parametrize("model", ["fast", "best"])
@pytest.mark.parametrize("variance", [0.25, 1, 4])
def test_denoising_improves_psnr_at_every_noise_level(variance, model, load_demosaicer, scene):
    # Upscale, so that noise dominates the demosaicing error.
    scene = cv2.resize(scene, None, fx=2, fy=2)
    mosaic = simulate_mosaic(scene, replace(NOISY, noise_scale=variance))
    plain, denoised = (
        load_demosaicer(model, denoise=denoise)(mosaic, UINT8_SETTINGS).pixels for denoise in (None, "auto")
    )
    assert compute_psnr(denoised, scene).psnr > compute_psnr(plain, scene).psnr + 2


@pytest.mark.parametrize("model", ["fast", "best"])
def test_deep_shadows_stay_neutral(model, load_demosaicer, scene):
    image = scene.copy()
    image[:, :128] = 16
    shadow = load_demosaicer(model, denoise="auto")(simulate_mosaic(image, NOISY), UINT8_SETTINGS).pixels[
        :, :112
    ]
    assert shadow.mean(axis=(0, 1)) == pytest.approx([16] * 3, abs=2.5)


@pytest.mark.parametrize("model", ["fast", "best", "motion"])
def test_clean_input_bypasses_the_denoiser(model, load_demosaicer, scene):
    mosaic = simulate_mosaic(cv2.resize(scene, None, fx=2, fy=2), PROTOCOLS["sensor"])
    plain, denoised = (load_demosaicer(model, denoise=denoise)(mosaic) for denoise in (None, "auto"))
    assert np.array_equal(plain.pixels, denoised.pixels)
    assert "too faint" in denoised.notes[-1]


@pytest.mark.parametrize("is_clipped", [False, True])
@pytest.mark.parametrize(
    ("model", "pattern"),
    [("fast", "GRBG"), ("fast", "quad-bggr"), ("fast", "xtrans"), ("best", "RGGB"), ("motion", "RGGB")],
)
def test_mean_color_is_kept_at_every_strength(model, pattern, is_clipped, load_demosaicer):
    noise, colors = Noise(1e-4, 6e-4**2), np.array([[0.0015, 0.003, 0.001], [0.1, 0.2, 0.07]])
    signal = sample_cfa(colors.repeat([144, 48], axis=0) * np.ones((144, 1, 1)), pattern)
    samples = np.random.default_rng(0).normal(signal, np.sqrt(noise.shot * signal + noise.read))
    profile = CameraProfile(as_shot=(2.5, 1, 2), noise=noise)
    mosaic = Mosaic(samples.clip(0) if is_clipped else samples, pattern, profile=profile)
    color_indices = sample_cfa(np.ones((*samples.shape, 1)) * (0, 1, 2), pattern)
    for strength in (0.5, 1, 4):
        pixels = load_demosaicer(model, denoise=strength)(mosaic, Settings("camera", 32)).pixels
        for region in (np.s_[:, :132], np.s_[:, 156:]):
            expected = [mosaic.samples[region][color_indices[region] == color].mean() for color in range(3)]
            assert pixels[region].mean(axis=(0, 1)) == pytest.approx(expected, rel=0.03), strength


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans", "quad-rggb"])
def test_mean_color_of_shadows_above_black_is_kept(pattern, load_demosaicer):
    mosaic = simulate_mosaic(np.full((240, 240, 3), 40, np.uint8), NOISY, pattern)
    signal = (mosaic.samples - float(mosaic.black)) / (mosaic.white - mosaic.black)
    color_indices = sample_cfa(np.ones((240, 240, 1)) * (0, 1, 2), pattern)
    expected = [signal[color_indices == color].mean() for color in range(3)]
    pixels = load_demosaicer("fast", denoise="auto")(mosaic, Settings("camera", 32)).pixels
    assert pixels.mean(axis=(0, 1)) == pytest.approx(expected, rel=0.03)


def test_tiles_equal_the_whole_frame_at_another_strength(load_demosaicer, scene):
    mosaic = simulate_mosaic(scene[:131, :150], NOISY, "GBRG")
    whole, tiled = (
        load_demosaicer("fast", denoise=2, precision="float32", tile=tile)(mosaic).pixels
        for tile in (None, 80)
    )
    assert np.abs(whole.astype(int) - tiled).max() <= 2


def test_noise_is_judged_at_the_output_exposure(load_demosaicer):
    mosaic = generate_noisy_steps(variance=0.01)
    notes = [load_demosaicer("fast", denoise=1)(mosaic, Settings(exposure=stops)).notes for stops in (0, 4)]
    assert ["too faint" in " ".join(lines) for lines in notes] == [True, False]


def test_shadow_noise_in_a_mostly_bright_frame_is_removed(load_demosaicer):
    levels = np.array([0.01, 0.8]).repeat([64, 128]) * np.ones((128, 1))
    mosaic = Mosaic(np.random.default_rng(0).normal(levels, 0.005), "RGGB")
    plain, denoised = (
        load_demosaicer("fast", denoise=strength)(mosaic).pixels[:, :56] for strength in (0, 1)
    )
    assert denoised.std() < plain.std() / 3


@pytest.mark.parametrize("protocol", ["srgb", "sensor"])
def test_small_textured_frames_are_not_denoised(protocol, load_demosaicer):
    for seed in range(3):
        mosaic = simulate_mosaic(generate_scene(96, 96, seed), PROTOCOLS[protocol])
        assert "too faint" in load_demosaicer("fast", denoise=1)(mosaic).notes[-1]


def test_rgb_frames_get_a_note(load_demosaicer, scene):
    assert "noise removed" in " ".join(load_demosaicer("fast", denoise=1)(Mosaic(scene, "RGB")).notes)


def test_residual_noise_decreases_with_strength(load_demosaicer):
    images = (
        load_demosaicer("fast", denoise=strength)(generate_noisy_steps()).pixels for strength in (0, 0.5, 1)
    )
    residual_stds = [pixels[:, 250:280].std(axis=(0, 1)).mean() for pixels in images]
    assert residual_stds[0] > 1.2 * residual_stds[1] > 1.44 * residual_stds[2]


def test_motion_outperforms_fast_without_ghosting_at_a_scene_cut(load_demosaicer):
    frames = generate_clip(4) + generate_clip(1, seed=1)
    clip = Clip.of([simulate_mosaic(frame, NOISY, seed=seed) for seed, frame in enumerate(frames)])
    motion, fast = (
        np.array(
            [compute_psnr(image.pixels, frame).psnr for image, frame in zip(images, frames, strict=True)]
        )
        for images in (
            load_demosaicer(model, denoise="auto").video(clip, UINT8_SETTINGS) for model in ("motion", "fast")
        )
    )
    assert (motion - fast)[:4].mean() > 0.7
    assert (motion - fast)[4] > -0.2


def test_recorded_noise_profile_overrides_the_estimate(run_cli, make_dng, scene):
    mosaic = simulate_mosaic(scene, NOISY)
    profiles = {"recorded": (0.003, 1e-4) * 3, "zeros": (0, 0)}
    for name, values in profiles.items():
        make_dng(f"{name}.dng", mosaic, [(NOISE_PROFILE_TAG, "d", len(values), values)])
    assert read_raw("recorded.dng").profile.noise == pytest.approx((0.003, 1e-4))
    assert "0.003 x + 0.01^2, as recorded" in run_cli("photo", "recorded.dng", "--denoise", "auto").stderr
    assert "estimated" in run_cli("photo", "zeros.dng", "--denoise", "auto").stderr


def test_denoise_applies_to_dng_video_and_bench(run_cli, make_dng, scene):
    make_dng("clip/0.dng", simulate_mosaic(np.full_like(scene, 120), NOISY))
    run_cli("photo", "clip/0.dng", "-o", "plain.dng")
    run_cli("photo", "clip/0.dng", "-o", "clean.dng", "--denoise", "auto")
    plain, clean = (tifffile.imread(name) for name in ("plain.dng", "clean.dng"))
    assert all(clean.std(axis=(0, 1)) < plain.std(axis=(0, 1)) / 4)
    assert clean.mean(axis=(0, 1)) == pytest.approx(plain.mean(axis=(0, 1)), rel=0.01)
    assert "motion-denoise" in run_cli("video", "clip", "-o", "out.mp4", "--denoise", "auto").stderr
    cv2.imwrite("a.png", scene)
    run_cli("bench", "a.png", "--protocol", "noisy", "--denoise", "auto", "--json", "scores.json")
    results = json.loads(Path("scores.json").read_text())["results"]
    assert [result["model"] for result in results][:2] == ["fast-denoise", "rrdbnet"]


def test_invalid_denoise_options_name_the_cause(run_cli, make_dng):
    assert (
        "cannot denoise" in run_cli("photo", make_dng(), "-m", "malvar", "--denoise", "auto", status=1).stderr
    )
    shipped = get_resource_path("fast.safetensors")
    assert (
        "train 'fast-denoise'"
        in run_cli("photo", "IMG.dng", "--weights", shipped, "--denoise", 1, status=1).stderr
    )
    for strength in ("-1", "nan", "9", "lots"):
        assert "neither auto" in run_cli("photo", "IMG.dng", "--denoise", strength, status=2).stderr
    with pytest.raises(DemosaicError, match="always denoises"):
        Demosaicer("fast-denoise", denoise=0)
