import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
import torch
from safetensors.torch import load_file, save_file

from demosaic_cli.engine.weights import read_weights_metadata
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.methods.spec import Recipe
from demosaic_cli.train.data.batches import Batch, PhotoBatches
from demosaic_cli.train.data.camera_simulation import CameraSimulator
from demosaic_cli.train.data.image_pool import TilePool
from demosaic_cli.train.distillation import DistillationBatches
from demosaic_cli.train.soap import Soap
from demosaic_cli.train.trainer import Trainer
from demosaic_cli.utils.resources import get_resource_path
from tests.helpers import generate_footage, run_ffmpeg


def have_equal_weights(first, second):
    first, second = load_file(first), load_file(second)
    return all(torch.equal(first[name], second[name]) for name in first)


def test_trained_weights_outperform_bilinear_and_load_in_other_commands(run_training, run_cli, make_dng):
    assert "validation" in run_training("-m", "fast", "--steps", 120, "-o", "mine.safetensors").stderr
    run_cli(
        "bench", "photos/0.png", "-m", "bilinear", "--weights", "mine.safetensors", "--json", "scores.json"
    )
    trained, bilinear = json.loads(Path("scores.json").read_text())["results"]
    assert trained["psnr"] > bilinear["psnr"] + 2
    run_cli("photo", make_dng(), "--weights", "mine.safetensors", "-o", "mine.tiff")
    run_cli("photo", "IMG.dng")
    assert Path("mine.tiff").read_bytes() != Path("IMG-fast.tiff").read_bytes()
    assert "steps 120" in run_cli("models", "--weights", "mine.safetensors").stdout
    assert (
        "holds weights for 'fast'"
        in run_cli("photo", "IMG.dng", "-m", "rrdbnet", "--weights", "mine.safetensors", status=1).stderr
    )


def test_seed_determines_weights(run_training):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        run_training("--steps", 3, "--seed", seed, "-o", name)
    assert have_equal_weights("a", "b")
    assert not have_equal_weights("a", "c")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("optimizer", ["soap", "muon"])
def test_cuda_graph_training_matches_eager_training(optimizer, run_training):
    options = ["--steps", 150, "--optimizer", optimizer, "--device", "cuda"]
    run_training(*options, "--compile", "-o", "replayed")
    run_training(*options, "-o", "plain")
    replayed, plain = (
        read_weights_metadata(Path(name)).runs[0]["validation_psnr"] for name in ("replayed", "plain")
    )
    assert replayed == pytest.approx(plain, abs=0.3)


@pytest.mark.parametrize("optimizer", ["soap", "muon"])
def test_an_interrupted_run_resumes_to_the_same_weights(optimizer, run_training, monkeypatch):
    run_training("--steps", 8, "--optimizer", optimizer, "-o", "uninterrupted")
    step = Trainer._run_step

    def interrupt_halfway(trainer):
        if trainer.state.step == 4:
            raise KeyboardInterrupt
        step(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_run_step", interrupt_halfway)
        run_training("--steps", 8, "--optimizer", optimizer, "-o", "interrupted", status=1)
    assert not have_equal_weights("uninterrupted", "interrupted")
    run_training("--resume", "-o", "interrupted")
    assert have_equal_weights("uninterrupted", "interrupted")


@pytest.mark.parametrize(("loss", "optimizer"), [("l1", "adam"), ("l2", "amsgrad")])
def test_loss_and_optimizer_options_are_recorded(run_training, loss, optimizer):
    run_training(
        "-m",
        "rrdbnet",
        "--loss",
        loss,
        "--optimizer",
        optimizer,
        "--no-augment",
        "--minutes",
        0.003,
        "-o",
        "w",
    )
    (record,) = read_weights_metadata(Path("w")).runs
    assert (record["loss"], record["optimizer"], record["augment"]) == (loss, optimizer, False)
    assert load_file("w")["tail.weight"].any()


def test_fine_tuning_preserves_run_history(run_training):
    shipped = get_resource_path("rrdbnet.safetensors")
    run_training("--weights", shipped, "--steps", 1, "--learning-rate", 1e-6, "-o", "w")
    assert read_weights_metadata(Path("w")).runs[:-1] == read_weights_metadata(shipped).runs
    assert torch.allclose(load_file("w")["tail.weight"], load_file(shipped)["tail.weight"], atol=1e-3)


@pytest.mark.parametrize("model", ["motion", "motion-denoise", "rbpn2", "mfdnet"])
def test_video_models_train_on_frame_directories_videos_and_stills(run_cli, model):
    for directory, frames in {
        "data/clip": generate_footage(4, 96, 96),
        "data/still": generate_footage(1, 96, 96),
    }.items():
        Path(directory).mkdir(parents=True)
        for index, frame in enumerate(frames):
            cv2.imwrite(f"{directory}/{index}.png", frame)
    run_ffmpeg("-f", "lavfi", "-i", "testsrc=d=0.2:s=240x240", "data/film.mp4")
    options = ["-m", model, "--validation", "data/film.mp4", "--patch", 16, "--batch", 2, "-o", "w"]
    assert "1 clips and 1 stills" in run_cli("train", "data", *options, "--steps", 4).stderr
    assert "step 6" in run_cli("train", "data", *options, "--steps", 6, "--resume").stderr
    trained, shipped = load_file("w"), load_file(get_resource_path(f"{model}.safetensors"))
    for name, value in trained.items():
        assert torch.equal(value, shipped[name]) == name.startswith(("first_pass.", "flow_net.")), name
    assert "4 images" in run_cli("bench", "data/clip", "--weights", "w").stdout


def test_invalid_jobs_are_rejected_before_training(run_training, run_cli):
    Path("w").write_text("existing")
    assert "already exists" in run_training("-o", "w", status=1).stderr
    assert "is an input" in run_training("-o", "photos/0.png", "--overwrite", status=1).stderr
    assert "no checkpoint" in run_training("-o", "w", "--resume", status=1).stderr
    assert "none of the training photos" in run_training("-o", "x", "--patch", 400, status=1).stderr
    assert Path("w").read_text() == "existing"


def test_shape_mismatch_error_names_the_tensor(run_cli, make_dng):
    metadata = {"demosaic": json.dumps({"format": 3, "model": "fast", "runs": []})}
    save_file(
        load_file(get_resource_path("fast.safetensors")) | {"head.weight": torch.zeros(3)}, "w", metadata
    )
    assert "head.weight is (3,)" in run_cli("photo", make_dng(), "--weights", "w", status=1).stderr


@pytest.mark.parametrize(("symmetries", "count"), [(True, 8), (False, 1)])
def test_symmetries_yield_all_dihedral_transforms(symmetries, count):
    pool = TilePool(torch.arange(48, dtype=torch.uint8).view(1, 4, 4, 3), torch.ones(1))
    recipe = Recipe(1, batch=200, patch=4, symmetries=symmetries, augment=False)
    assert (
        len(PhotoBatches(pool, recipe, torch.device("cpu"), 0).sample_batch(200).ground_truth.unique(dim=0))
        == count
    )


def test_lens_blur_preserves_energy():
    point = torch.zeros(20, 3, 7, 7)
    point[..., 3, 3] = 1
    blurred = CameraSimulator(METHODS["fast"].recipe, torch.device("cpu"), 0).apply_lens_blur(point)
    assert blurred.min() >= 0 and blurred[..., 3, 3].mean() < 0.8
    assert torch.allclose(blurred.sum(dim=(2, 3)), torch.ones(20, 3))


def test_soap_outperforms_adam_on_ill_conditioned_problem():
    torch.manual_seed(0)
    mixing = torch.logspace(0, -2, 12)[:, None] * torch.linalg.qr(torch.randn(12, 12)).Q
    ground_truth = 0.1 * torch.randn(3, 12)

    def compute_fit_error(optimizer_class):
        weight = torch.zeros(3, 12, requires_grad=True)
        optimizer = optimizer_class([weight])
        for step in range(600):
            optimizer.param_groups[0]["lr"] = 0.005 * (1 - step / 600)
            optimizer.zero_grad()
            (torch.randn(4, 12) @ mixing @ (weight - ground_truth).T).norm().backward()
            optimizer.step()
        return (weight - ground_truth).norm().item()

    assert compute_fit_error(Soap) < compute_fit_error(torch.optim.Adam) / 3


def test_overshoot_of_clipped_ground_truth_is_discounted():
    ground_truth = torch.tensor([0.0, 0.5, 1.0]).view(1, 3, 1, 1)
    batch = Batch((), ground_truth, torch.empty(0, 3, 3))
    assert batch.compute_error(ground_truth + 0.1).flatten().tolist() == pytest.approx(
        [0.1, 0.1, 0.025], abs=1e-6
    )
    assert batch.compute_error(ground_truth - 0.1).flatten().tolist() == pytest.approx(
        [-0.025, -0.1, -0.1], abs=1e-6
    )


def test_compile_reports_missing_compiler(run_training, tmp_path):
    command = [sys.executable, "-m", "demosaic_cli", "train", "photos", "--compile", "--device", "cpu"]
    environment = {"CXX": str(tmp_path / "absent"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run(
        [*command, "--patch", "32", "-o", "w"], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "--compile failed" in result.stderr and "compiler" in result.stderr


def test_film_grain_affects_some_patches_and_is_independent_per_channel():
    gray = torch.full((100, 3, 32, 32), 0.5)
    grain = CameraSimulator(METHODS["fast"].recipe, torch.device("cpu"), 0).add_film_grain(gray) - gray
    assert 5 < grain.flatten(1).any(dim=1).sum() < 40
    assert torch.corrcoef(grain.transpose(0, 1).flatten(1)).triu(1).abs().max() < 0.05


def test_distillation_targets_teacher_output_and_rejects_temporal_models(run_training, scene):
    pool = TilePool(torch.from_numpy(scene[None, :96, :96].copy()), torch.ones(1))
    plain, distilled = (
        source_class(
            pool, replace(METHODS["fast"].recipe, augment=False), torch.device("cpu"), 0
        ).sample_batch(8)
        for source_class in (PhotoBatches, DistillationBatches)
    )
    assert torch.equal(plain.inputs[0], distilled.inputs[0])
    assert 0 < (plain.ground_truth - distilled.ground_truth).abs().mean() < 0.02
    run_training("-m", "fast", "--distil", "--steps", 1, "-o", "w")
    assert read_weights_metadata(Path("w")).runs[-1]["distil"]
    assert "cannot be distilled" in run_training("-m", "motion", "--distil", "-o", "x", status=1).stderr


def test_teacher_accepts_any_single_frame_weights(run_training, scene):
    run_training("-m", "fast", "--steps", 1, "-o", "untrained")
    pool = TilePool(torch.from_numpy(scene[None, :96, :96].copy()), torch.ones(1))
    recipe = replace(METHODS["fast"].recipe, teacher="untrained", augment=False)
    batch = DistillationBatches(pool, recipe, torch.device("cpu"), 0).sample_batch(8)
    assert (batch.ground_truth - Bilinear()(*batch.inputs)).abs().mean() < 1e-3
    run_training("-m", "fast", "--teacher", "untrained", "--steps", 1, "-o", "w")
    assert read_weights_metadata(Path("w")).runs[-1]["teacher"] == "untrained"
    assert "absent" in run_training("-m", "fast", "--teacher", "absent", "-o", "x", status=1).stderr
    assert (
        "'motion'"
        in run_training("--teacher", get_resource_path("motion.safetensors"), "-o", "x", status=1).stderr
    )
