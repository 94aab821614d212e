"""The network for any CFA: model selection, phases, the ensemble, weight files and training."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

from demosaic_cli import DemosaicError, Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.engine.weights import WeightsMetadata, read_weights_metadata, save_weights
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.methods.unet_shape import UNET_SIZES, UNetShape
from demosaic_cli.train.data.image_pool import TilePool
from demosaic_cli.train.data.mixed_batches import MixedBatches
from demosaic_cli.utils.resources import get_resource_path

SMALL = UNET_SIZES["small"]
FAMILIES = ["xtrans", "quad"]
UINT8_SETTINGS = Settings(depth=8)


@pytest.mark.parametrize("family", FAMILIES)
def test_fast_scores_alike_in_every_phase(family, load_demosaicer, scene):
    canonical, image = CANONICAL_PATTERNS[family], scene[:96, :96]
    patterns = {canonical.shift_origin(*offset) for offset in product(*map(range, canonical.period))}
    mosaics = (Mosaic(sample_cfa(image, pattern), pattern) for pattern in patterns)
    scores = [
        compute_psnr(load_demosaicer("fast")(mosaic, UINT8_SETTINGS).pixels, image).psnr for mosaic in mosaics
    ]
    assert min(scores) > 32
    assert np.ptp(scores) < 0.8


@pytest.mark.parametrize("family", FAMILIES)
def test_ensemble_and_denoising_improve_psnr(family, load_demosaicer, scene):
    image, pattern = scene, CANONICAL_PATTERNS[family].shift_origin(1, 2)

    def measure_psnr(protocol, **options):
        mosaic = simulate_mosaic(image, PROTOCOLS[protocol], pattern)
        return compute_psnr(load_demosaicer("fast", **options)(mosaic, UINT8_SETTINGS).pixels, image).psnr

    assert measure_psnr("sensor", ensemble=True) > measure_psnr("sensor")
    assert measure_psnr("noisy", denoise="auto") > measure_psnr("noisy") + 2


def test_unsupported_pattern_error_names_the_capable_models(load_demosaicer):
    mosaic = Mosaic(np.zeros((24, 24)), "xtrans")
    with pytest.raises(DemosaicError, match=r"'rrdbnet' cannot demosaic X-Trans sensors.*can: fast"):
        load_demosaicer("rrdbnet")(mosaic)
    with pytest.raises(DemosaicError, match="these 'fast' weights cannot"):
        load_demosaicer(weights=get_resource_path("fast.safetensors"))(mosaic)


def test_mixed_batch_equals_separate_batches():
    network, mosaics = METHODS["fast-cfa"].build(), torch.rand(6, 2, 24, 24)
    torch.nn.init.normal_(network.head.weight)
    mixed = network(mosaics, ExecutionMode(cfa_families=("xtrans", "xtrans", "quad")))
    for start, family in enumerate(["xtrans", "xtrans", "quad"]):
        expected = network(mosaics[start::3], ExecutionMode(cfa_families=(family,)))
        assert torch.allclose(mixed[start::3], expected, atol=1e-4)


def test_mixed_batches_hold_every_family_with_and_without_noise(scene):
    pool = TilePool(torch.from_numpy(scene[None, :108, :108].copy()), torch.ones(1))
    source = MixedBatches(pool, METHODS["fast-cfa"].recipe, torch.device("cpu"), 0, SMALL.cfa_families)
    batch = source.sample_batch(8)
    (inputs,) = batch.inputs
    assert (inputs[:, 1].amax((1, 2)) > 0).tolist() == [True] * 3 + [False] * 6
    for index, family in enumerate(["xtrans", "xtrans", "quad"], start=6):
        expected = sample_cfa(batch.ground_truth[index].permute(1, 2, 0).numpy(), CANONICAL_PATTERNS[family])
        assert np.array_equal(inputs[index, 0], expected)


def test_weight_file_sets_the_size_and_serves_denoising(run_training, load_demosaicer, scene):
    shape = UNetShape((8, 8, 16), (1, 0, 1), (1, 1, 0), ("quad",))
    network = METHODS["fast-cfa"].replace_shape(shape).build()
    save_weights(network, WeightsMetadata("fast-cfa", [], shape, 4), Path("initial"))
    run_training("--weights", "initial", "--steps", 2, "--patch", 24, "-o", "w")
    run_training("--resume", "--steps", 3, "--patch", 24, "-o", "w")
    assert read_weights_metadata(Path("w")).shape == shape
    demosaicer = load_demosaicer(weights=Path("w").absolute(), denoise="auto")
    assert demosaicer.spec.parameters == sum(parameter.numel() for parameter in network.parameters())
    assert "noise" in demosaicer(simulate_mosaic(scene, PROTOCOLS["noisy"], "quad-rggb")).notes[0]


def test_size_option_trains_a_larger_network_for_bayer_too(run_training, load_demosaicer, scene):
    run_training("-m", "fast-cfa", "--size", "medium", "--steps", 1, "--patch", 24, "-o", "w")
    demosaicer, image = load_demosaicer(weights=Path("w").absolute()), scene[:32, :32]
    assert (
        sum(value.numel() for value in demosaicer.runner.network.parameters()) == demosaicer.spec.parameters
    )
    assert compute_psnr(demosaicer(Mosaic(sample_cfa(image, "RGGB"), "RGGB")).pixels, image).psnr > 20
    assert "CfaUNet" in run_training("-m", "fast", "--size", "large", "-o", "x", status=1).stderr


@pytest.mark.parametrize("change", [{"widths": (8, 8)}, {"widths": (7, 8, 8)}, {"cfa_families": ("cmy",)}])
def test_invalid_shape_is_a_damaged_file(change, run_cli):
    save_weights(
        torch.nn.Linear(1, 1), WeightsMetadata("fast-cfa", [], SMALL._replace(**change), 4), Path("w")
    )
    assert "damaged" in run_cli("models", "--weights", "w", status=1).stderr
