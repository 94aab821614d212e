"""Training with a custom RRDBNet shape or ResNet stem."""

import json
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from demosaic_cli.engine.weights import load_method, resolve_method_spec
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.methods.rrdb_shape import MAX_SHAPE, RRDBShape
from demosaic_cli.methods.spatial.squeeze import Stem
from demosaic_cli.train.expansion import expand_rrdbnet
from demosaic_cli.utils.resources import get_resource_path


def test_a_weight_file_alone_rebuilds_an_rrdbnet_of_any_shape(run_training, run_cli, make_dng):
    shape = ["--groups", 2, "--blocks", 1, "--depth", 3, "--outer", 10, "--inner", 6]
    run_training("-m", "rrdbnet", *shape, "--steps", 2, "-o", "w")
    run_training("--resume", "--steps", 3, "-o", "w")
    run_training("--weights", "w", "--steps", 1, "-o", "again")
    count = sum(tensor.numel() for tensor in load_file("again").values())
    assert (
        f"groups 2, blocks 1, depth 3, outer 10, inner 6, {count:,} parameters"
        in run_cli("models", "--weights", "again").stdout
    )
    run_cli("photo", make_dng(), "--weights", "again")
    assert "use --grow" in run_training("--weights", "w", "--outer", 12, "-o", "x", status=1).stderr
    assert "keeps its shape" in run_training("--resume", "--outer", 12, "-o", "w", status=1).stderr
    assert "only to RRDBNet" in run_training("-m", "fast", "--outer", 12, "-o", "x", status=1).stderr


@pytest.mark.parametrize("shape", [{"groups": 10**9}, {"depth": "5"}, {"colour": 1}, [1, 3]])
def test_invalid_shape_metadata_is_rejected(shape, run_cli):
    metadata = json.dumps({"format": 1, "model": "rrdbnet", "runs": [], "shape": shape})
    save_file({"a": torch.zeros(1)}, "w", {"demosaic": metadata})
    assert "damaged" in run_cli("models", "--weights", "w", status=1).stderr


def test_shape_larger_than_file_is_rejected_before_allocation(run_cli, make_dng):
    metadata = json.dumps({"format": 1, "model": "rrdbnet", "runs": [], "shape": MAX_SHAPE._asdict()})
    save_file({"a": torch.zeros(1)}, "w", {"demosaic": metadata})
    assert "too small" in run_cli("photo", make_dng(), "--weights", "w", status=1).stderr


def test_missing_shape_metadata_defaults_to_model_shape(run_cli):
    metadata = json.dumps({"format": 1, "model": "rrdbnet", "runs": []})
    save_file(load_file(get_resource_path("rrdbnet.safetensors")), "w", {"demosaic": metadata})
    assert load_method(resolve_method_spec(None, Path("w")), Path("w")).shape == RRDBShape(1, 3, 5, 32, 32)


def test_expanded_network_matches_source_network():
    small, large = (
        load_method(METHODS["rrdbnet"]),
        METHODS["rrdbnet"].replace_shape(RRDBShape(2, 4, 6, 40, 36)).build(),
    )
    expand_rrdbnet(small, large)
    mosaic = torch.rand(1, 1, 32, 32)
    assert torch.allclose(large(mosaic), small(mosaic), atol=1e-4)


@pytest.mark.parametrize(
    ("start", "expected_message"), [("fast", "needs two RRDBNets"), ("rrdbnet-large", "cannot grow")]
)
def test_expansion_requires_a_smaller_rrdbnet(start, expected_message, run_training):
    small = get_resource_path(f"{start}.safetensors")
    assert expected_message in run_training("-m", "rrdbnet", "--grow", small, "-o", "w", status=1).stderr


def test_stem_matches_source_resnet_and_stays_frozen(run_training):
    conv, norm = torch.nn.Conv2d(3, 64, 7, 2, 3, bias=False), torch.nn.BatchNorm2d(64).eval()
    for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
        values.uniform_(0.5, 2)
    save_file(torch.nn.ModuleDict({"conv1": conv, "bn1": norm}).state_dict(), "resnet.safetensors")
    run_training("-m", "autoencoder-resnet-squeeze", "--stem", "resnet.safetensors", "--steps", 3, "-o", "w")
    Path("resnet.safetensors").unlink()
    run_training("--weights", "w", "--steps", 1, "-o", "again")
    network = load_method(resolve_method_spec(None, Path("again")), Path("again"))
    stem, image = next(m for m in network.modules() if isinstance(m, Stem)), torch.rand(1, 3, 16, 16)
    assert torch.allclose(stem(image), norm(conv(image)).relu(), atol=0.01)


def test_stem_download_without_huggingface_hub_names_the_extra(run_training, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    result = run_training("-m", "resnet-squeeze", "--stem", "owner/model", "-o", "w", status=1)
    assert "pip install '.[train]'" in result.stderr


def test_invalid_stem_error_names_the_cause(run_training):
    for stem, expected_message in {
        "none.safetensors": "cannot load",
        get_resource_path("fast.safetensors"): "no ResNet stem",
    }.items():
        assert (
            expected_message
            in run_training("-m", "resnet-squeeze", "--stem", stem, "-o", "w", status=1).stderr
        )
    assert "no ResNet stem" in run_training("-m", "fast", "--stem", "a/b", "-o", "w", status=1).stderr


@pytest.mark.parametrize(
    "model",
    [
        name
        for name, spec in METHODS.items()
        if spec.learned and not (spec.context or spec.shares_weights_with)
    ],
)
def test_every_spatial_network_fine_tunes_from_shipped_weights(model, run_training):
    shipped = get_resource_path(f"{model}.safetensors")
    patch_size = 24 if "xtrans" in METHODS[model].cfa_families else 32
    run_training(
        "--weights", shipped, "--patch", patch_size, "--steps", 2, "--learning-rate", 0.02, "-o", "w"
    )
    before, after = load_file(shipped), load_file("w")
    assert any(not torch.equal(before[name], after[name]) for name in before)
