"""Hidden layers in 8-bit integers, which `fast` and `motion` use on x86 processors."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from demosaic_cli import Clip, Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.engine.device import supports_int8
from demosaic_cli.methods.layers.quantized import (
    INVERSE_SCALE,
    ZERO_POINT,
    QuantizedResidualBlock,
    apply_fake_quantization,
    quantize_activations,
)
from demosaic_cli.methods.packing import crop_center

pytestmark = pytest.mark.skipif(not supports_int8(torch.device("cpu")), reason="not x86 with AVX2")
CAMERA_FLOAT_SETTINGS = Settings(color="camera", depth=32)


@pytest.mark.parametrize("size", [1, 2])
def test_int8_block_matches_fake_quantization(size):
    torch.manual_seed(0)
    block = QuantizedResidualBlock(32, size, bias=True)
    for layer in block:
        torch.nn.init.normal_(layer.bias, std=0.2)
    features = apply_fake_quantization((torch.randn(1, 32, 20, 24) / 3).to(memory_format=torch.channels_last))
    with torch.inference_mode():
        actual = (block(quantize_activations(features * INVERSE_SCALE)).float() - ZERO_POINT) / INVERSE_SCALE
    error = (actual - crop_center(block(features), *actual.shape[2:])).abs()
    assert error.max() <= 1 / INVERSE_SCALE
    assert (error > 0).float().mean() < 0.02


def test_bench_lists_int8_models(run_cli, scene):
    cv2.imwrite("a.png", scene[:64, :64])
    command = "bench", "a.png", "-m", "fast", "-m", "rrdbnet", "--device", "cpu"
    assert "8-bit integers: fast." in run_cli(*command).stdout
    assert "integers" not in run_cli(*command, "--precision", "float32").stdout


MAX_ACTIVATION_SCRIPT = """
import torch
from demosaic_cli.methods.layers.quantized import QuantizedResidualHead

layer = QuantizedResidualHead(32, 2, keeps_samples=False)
torch.nn.init.ones_(layer.weight)
with torch.inference_mode():
    features = torch.full((1, 32, 8, 8), 255, dtype=torch.uint8).to(memory_format=torch.channels_last)
    print(layer(features).mean().item())
"""


def test_sums_do_not_overflow_without_vnni():
    avx2_environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    actual = subprocess.check_output([sys.executable, "-c", MAX_ACTIVATION_SCRIPT], env=avx2_environment)
    assert float(actual) == pytest.approx(32 * 4 * 127 / INVERSE_SCALE / 8, rel=0.01)


@pytest.mark.parametrize("protocol", ["srgb", "sensor"])
@pytest.mark.parametrize("model", ["fast", "motion"])
def test_int8_psnr_is_close_to_float32(model, protocol, load_demosaicer):
    frames = generate_clip()
    clip = Clip.of([simulate_mosaic(frame, PROTOCOLS[protocol]) for frame in frames])

    def measure_psnr(precision):
        images = load_demosaicer(model, device="cpu", precision=precision).video(clip, Settings(depth=8))
        return np.mean(
            [compute_psnr(image.pixels, frame).psnr for image, frame in zip(images, frames, strict=True)]
        )

    assert 0 < abs(measure_psnr("auto") - measure_psnr("float32")) < 0.05


@pytest.mark.parametrize("model", ["fast", "motion"])
def test_int8_tiled_equals_whole_frame_at_16_bits(model, load_demosaicer, scene):
    mosaic = simulate_mosaic(scene[:119, :139], PROTOCOLS["sensor"], "GBRG")
    tiled, whole = (
        load_demosaicer(model, tile=tile, device="cpu")(mosaic, Settings(depth=16)).pixels
        for tile in (72, 4096)
    )
    assert np.abs(tiled.astype(int) - whole).max() <= 1


def test_int8_preserves_low_contrast_next_to_high_contrast(load_demosaicer, scene):
    low_contrast = 0.2 + scene / 255 / 500
    ground_truth = np.hstack([scene / 255, low_contrast])

    def measure_error(precision):
        pixels = load_demosaicer("fast", device="cpu", precision=precision)(
            Mosaic(sample_cfa(ground_truth, "RGGB"), "RGGB"), CAMERA_FLOAT_SETTINGS
        ).pixels
        return (pixels - ground_truth)[:, 64 - low_contrast.shape[1] :].std()

    assert measure_error("auto") < 1.02 * measure_error("float32")


def test_motion_equals_fast_on_static_clip(load_demosaicer, scene):
    mosaic = simulate_mosaic(scene, PROTOCOLS["sensor"])
    (image,) = load_demosaicer("motion").video(Clip.of([mosaic] * 3), frames=[1])
    assert np.array_equal(image.pixels, load_demosaicer("fast")(mosaic).pixels)
