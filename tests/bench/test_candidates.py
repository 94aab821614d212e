import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from demosaic_cli.bench.candidates import ModelCandidate
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.color.curves import SRGB
from demosaic_cli.methods.registry import METHODS

MODULE_SOURCE = """
import torch

def create_bilinear():
    from demosaic_cli.methods.classical.linear import Bilinear
    return Bilinear()

def create_convolution():
    return torch.nn.Conv2d(1, 3, 5, padding=2)

def create_gray():
    return torch.nn.Identity()

def create_packed():
    return torch.nn.Conv2d(4, 3, 1)

def create_number():
    return 1
"""


@pytest.fixture
def run_bench(run_cli, scene, monkeypatch):
    """Return a function that runs `bench` on one image, and returns its results or its error."""
    cv2.imwrite("image.png", scene[:95, :121])
    Path("their_models.py").write_text(MODULE_SOURCE)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run_bench(*options, status=0):
        result = run_cli(
            "bench", "image.png", *options, "--json", "scores.json", "--overwrite", status=status
        )
        return result.stderr if status else json.loads(Path("scores.json").read_text())["results"]

    return run_bench


@pytest.mark.parametrize(("pattern", "family"), [("xtrans", "xtrans"), ("quad-gbrg", "quad")])
def test_other_patterns_report_the_network_that_ran(run_bench, pattern, family):
    (result,) = run_bench("--pattern", pattern, "--protocol", "sensor")
    spec = METHODS["fast-cfa"].align_to_cfa(family)
    assert (result["model"], result["parameters"], result["macs_per_pixel"]) == (
        spec.name,
        spec.parameters,
        spec.macs,
    )
    assert result["psnr"] > 29
    (result,) = run_bench(
        "--pattern", pattern, "--protocol", "noisy", "-m", "fast", "-m", "fast-cfa", "--denoise", 1
    )
    assert result["model"] == "fast-cfa-denoise"
    assert "these models can: fast" in run_bench("--pattern", pattern, "-m", "malvar", status=1)
    assert "cannot demosaic" in run_bench("--pattern", pattern, "-m", "libraw-ahd", status=1)


def test_libraw_demosaics_a_small_xtrans_image(run_bench):
    (result,) = run_bench("--pattern", "xtrans", "--protocol", "sensor", "-m", "libraw-markesteijn")
    assert result["psnr"] > 28


@pytest.mark.parametrize("protocol", ["sensor", "noisy"])
def test_rendering_stages_do_not_affect_scores(load_demosaicer, scene, protocol):
    image = scene.copy()
    image[40:90, 40:90], image[100:150, 100:150] = 255, (0, 255, 255)
    mosaic = simulate_mosaic(image, PROTOCOLS[protocol])
    demosaicer = load_demosaicer("bilinear")
    (actual,) = ModelCandidate(demosaicer, "bayer").reconstruct_frames([mosaic], []).images
    # Levels, balance, clipping, interpolation of sRGB-encoded values and the matrix, and nothing else.
    mask = np.eye(3)[np.tile(mosaic.cfa.color_indices, (96, 128))]
    linear = (mosaic.samples[..., None] - 512.0) / (16383 - 512) * mosaic.profile.as_shot
    encoded = SRGB.encode(torch.from_numpy(linear.clip(max=1))).numpy() * mask
    kernel = np.outer([1, 2, 1], [1, 2, 1])
    interpolated = np.where(mask, encoded, cv2.filter2D(encoded, -1, kernel) / cv2.filter2D(mask, -1, kernel))
    linear = SRGB.decode(torch.from_numpy(interpolated)).numpy() @ mosaic.profile.camera_to_srgb.T
    expected = SRGB.encode(torch.from_numpy(linear * 2**mosaic.profile.baseline_exposure)).numpy() * 255
    assert np.abs(actual - expected.clip(0, 255)).max() < 0.6


@pytest.mark.parametrize(("protocol", "pattern"), [("srgb", "RGGB"), ("sensor", "GBRG")])
def test_an_external_module_is_scored_like_a_registered_model(run_bench, protocol, pattern):
    models = ("-m", "bilinear", "-m", "their_models:create_bilinear", "-m", "their_models:create_convolution")
    ours, theirs, convolution = run_bench(*models, "--protocol", protocol, "--pattern", pattern)
    assert theirs["psnr"] == pytest.approx(ours["psnr"], abs=0.001)
    assert (convolution["parameters"], convolution["macs_per_pixel"]) == (78, 75)
    assert convolution["megapixels_per_second"] > 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent_models:create", "No module named 'absent_models'"),
        ("their_models:absent", "has no attribute 'absent'"),
        ("their_models:create_number", "must return a torch.nn.Module, got int"),
        ("their_models:create_gray", "must return a tensor of shape (1, 3, 192, 192), got (1, 1, 192, 192)"),
        ("their_models:create_packed", "failed on a mosaic of shape (1, 1, 192, 192): RuntimeError"),
    ],
)
def test_an_invalid_external_module_gets_one_error_line(run_bench, name, cause):
    (line,) = run_bench("-m", name, status=1).splitlines()
    assert cause in line
