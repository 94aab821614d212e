"""Weight files in legacy formats. The expected scores are from their model cards."""

from pathlib import Path
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

from demosaic_cli import Clip, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.engine.weights import read_weights_metadata
from demosaic_cli.methods.registry import LEGACY_SPECS

EXPECTED_PSNR = {
    1: {"fast": 35.99, "pattern-blind": 35.81, "motion": 40.34, "mfdnet": 39.19},
    2: {"fast": 36.61, "motion": 40.63, "mfdnet": 39.61},
}


def get_legacy_weights_path(model, weight_format):
    return Path(__file__).parents[1].joinpath(f"format{weight_format}") / f"{model}.safetensors"


@pytest.mark.parametrize(
    ("model", "weight_format"), [(spec.name, spec.weight_format) for spec in LEGACY_SPECS]
)
def test_legacy_weights_reproduce_their_scores(model, weight_format, load_demosaicer, scene):
    demosaicer = load_demosaicer(weights=get_legacy_weights_path(model, weight_format))
    frames = generate_clip() if demosaicer.spec.context else [scene]
    images = demosaicer.video(
        Clip.of([simulate_mosaic(frame, PROTOCOLS["srgb"]) for frame in frames]), Settings(depth=8)
    )
    psnr = fmean(compute_psnr(image.pixels, frame).psnr for image, frame in zip(images, frames, strict=True))
    assert psnr == pytest.approx(EXPECTED_PSNR[weight_format][model], abs=0.06)
    assert (
        sum(value.numel() for value in demosaicer.runner.network.parameters()) == demosaicer.spec.parameters
    )


def test_fine_tuning_format_1_preserves_architecture_and_frozen_submodules(run_training):
    source = get_legacy_weights_path("pattern-blind", 1)
    run_training("--weights", source, "--steps", 1, "--patch", 64, "-o", "w")
    run_training("--resume", "--steps", 2, "--patch", 64, "-o", "w")
    assert read_weights_metadata(Path("w")).weight_format == 1
    trained = load_file("w")
    for name, value in load_file(source).items():
        assert torch.equal(value, trained[name]) == name.startswith("reader."), name


def test_fine_tuning_format_2_preserves_architecture(run_training):
    run_training("--weights", get_legacy_weights_path("fast", 2), "--steps", 1, "-o", "w")
    assert read_weights_metadata(Path("w")).weight_format == 2
    assert load_file("w").keys() == load_file(get_legacy_weights_path("fast", 2)).keys()


def test_new_runs_use_the_current_format_of_their_model(run_training):
    for model, expected in {"tiny": 4, "fast": 3, "pattern-blind": 2, "rrdbnet": 1}.items():
        run_training("-m", model, "--steps", 1, "--no-augment", "-o", model)
        assert read_weights_metadata(Path(model)).weight_format == expected
