"""The contract of every method, checked against its spec."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from demosaic_cli import CameraProfile, Mosaic, Noise, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.utils.resources import get_score_table_name, read_model_card
from tests.methods.card_scores import CARD_TOLERANCE_DB, measure_scene_psnr

pytestmark = pytest.mark.parametrize(
    ("model", "family"), [(name, family) for name, spec in METHODS.items() for family in spec.cfa_families]
)
UINT8_SETTINGS = Settings(depth=8)
CAMERA_FLOAT_SETTINGS = Settings(color="camera", depth=32)


def get_pattern(family, phase_index=0):
    """Return one of four phases of `family`. tests/methods/test_cfa_unet.py covers all the others."""
    return CANONICAL_PATTERNS[family].shift_origin(*[(0, 0), (2, 1), (1, 4), (3, 3)][phase_index])


def get_sensor_protocol(model):
    """Return a noisy protocol for a denoiser, which delegates clean input to its base model."""
    return PROTOCOLS["noisy" if METHODS[model].denoises else "sensor"]


def test_parameter_and_mac_counts_match_spec(model, family):
    spec = METHODS[model].align_to_cfa(family)
    size = 64 + -64 % spec.alignment
    method = spec.build()
    mosaic = torch.rand(1, 1 + spec.denoises, size, size)
    inputs = [torch.rand(1, method.channel_count, 64, 64) if spec.context else mosaic]
    if spec.context:
        inputs.append(torch.rand(1, spec.context, method.channel_count + 3 * bool(spec.first_pass), 64, 64))
    with FlopCounterMode(display=False) as counter:
        method(*inputs, ExecutionMode(cfa_families=(family,)))
        if spec.first_pass:
            method.first_pass(mosaic)
        for _ in range(spec.context * hasattr(method, "flow_net")):
            method.flow_net(*torch.rand(2, 1, 1, 64, 64))
    assert sum(parameter.numel() for parameter in method.parameters()) == spec.parameters
    assert counter.get_total_flops() / 2 / size**2 == pytest.approx(spec.macs, rel=0.02)
    assert spec.halo % spec.alignment == 0


def test_generated_scene_psnr_matches_card(model, family, load_demosaicer):
    for protocol, scores in read_model_card(model)[get_score_table_name(family)].items():
        psnr = measure_scene_psnr(load_demosaicer(model), protocol, get_pattern(family))
        assert psnr == pytest.approx(scores["generated"], abs=CARD_TOLERANCE_DB), protocol


@pytest.mark.parametrize("phase_index", [0, 2])
def test_tiled_equals_whole_frame_at_16_bits(model, family, phase_index, load_demosaicer, scene):
    """The tolerance is one 16-bit code, for float32 rounding."""
    mosaic = simulate_mosaic(scene[:119, :139], get_sensor_protocol(model), get_pattern(family, phase_index))
    tiled, whole = (
        load_demosaicer(model, tile=tile, precision="float32")(mosaic, Settings(depth=16)).pixels
        for tile in (72, 4096)
    )
    assert np.abs(tiled.astype(int) - whole).max() <= 1


def test_psnr_is_independent_of_pattern(model, family, load_demosaicer, scene):
    mosaics = (
        simulate_mosaic(scene, get_sensor_protocol(model), get_pattern(family, index)) for index in range(4)
    )
    scores = [
        compute_psnr(load_demosaicer(model)(mosaic, UINT8_SETTINGS).pixels, scene).psnr for mosaic in mosaics
    ]
    assert np.ptp(scores) < 0.3


def test_underexposure_preserves_psnr(model, family, load_demosaicer, scene):
    mosaics = (
        simulate_mosaic(scene, replace(PROTOCOLS["sensor"], underexposure_stops=stops), get_pattern(family))
        for stops in (0, 4)
    )
    if METHODS[model].denoises:
        # Scale the white level by 16 instead of the light, which would change the noise level.
        mosaic = simulate_mosaic(scene, get_sensor_protocol(model), get_pattern(family))
        profile = replace(mosaic.profile, baseline_exposure=mosaic.profile.baseline_exposure + 4)
        mosaics = (
            mosaic,
            replace(mosaic, white=mosaic.black + 16 * (mosaic.white - mosaic.black), profile=profile),
        )
    bright, dark = (
        compute_psnr(load_demosaicer(model)(mosaic, UINT8_SETTINGS).pixels, scene).psnr for mosaic in mosaics
    )
    assert bright - dark < 0.4


@pytest.mark.parametrize("shape", [(2, 2), (3, 2), (5, 7), (33, 18)])
@pytest.mark.parametrize("phase_index", range(4))
def test_flat_field_is_exact_including_borders(model, family, shape, phase_index, load_demosaicer):
    flat, pattern = np.full((*shape, 3), (200, 120, 40), np.uint8), get_pattern(family, phase_index)
    if len(np.unique(sample_cfa(flat, pattern))) < 3:
        # So small a window lacks a color, and only gray can be exact.
        flat[:] = 120
    assert np.array_equal(
        load_demosaicer(model)(Mosaic(sample_cfa(flat, pattern), pattern), UINT8_SETTINGS).pixels, flat
    )


def test_linear_ramp_has_no_banding(model, family, load_demosaicer):
    ramp = np.linspace(0.2, 0.24, 600)[None, :, None] * np.ones((16, 1, 3)) * (1, 0.9, 0.7)
    mosaic = Mosaic(
        sample_cfa(np.rint(ramp * 65535).astype(np.uint16), get_pattern(family)), get_pattern(family)
    )
    error = (load_demosaicer(model)(mosaic, CAMERA_FLOAT_SETTINGS).pixels - ramp)[:, 8:-8] * 65535
    # At this level, one step of bfloat16 would be 64 and one of 8 bits 257.
    assert np.abs(np.diff(error[:, ::2], axis=1)).max() < 16
    assert np.abs(error).max() < 32


def test_keeps_samples_matches_output_below_black_level(model, family, load_demosaicer):
    samples = np.random.default_rng(0).integers(480, 700, (40, 40)).astype(np.uint16)
    pixels = load_demosaicer(model)(
        Mosaic(
            samples,
            get_pattern(family, 1),
            black=512,
            white=4608,
            profile=CameraProfile(noise=Noise(0, 2e-4)),
        ),
        CAMERA_FLOAT_SETTINGS,
    ).pixels
    is_preserved = sample_cfa(pixels, get_pattern(family, 1)) == pytest.approx(
        (samples - 512.0) / 4096, abs=1e-6
    )
    assert is_preserved == METHODS[model].keeps_samples


def test_green_imbalance_causes_no_maze_artifacts(model, family, load_demosaicer, request):
    rgb = np.tile([[[0.3, 0.303, 0.3]], [[0.3, 0.297, 0.3]]], (24, 48, 1))
    samples, period = sample_cfa(rgb, get_pattern(family)), get_pattern(family).period[0]
    pixels = load_demosaicer(model)(Mosaic(samples, get_pattern(family)), CAMERA_FLOAT_SETTINGS).pixels
    assert np.abs(pixels - 0.3).max() < 0.0065
    if family == "xtrans":
        reason = "fast-cfa leaves a ripple of 6e-4 that repeats every 24 pixels"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert np.abs(pixels[period:, period:] - pixels[:-period, :-period]).max() < 3e-4


@pytest.mark.parametrize(
    "runner_options",
    [
        {"device": "cpu", "precision": "bfloat16"},
        pytest.param(
            {"device": "cuda"}, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
    ids=["bfloat16", "cuda"],
)
def test_agrees_with_float32_on_the_cpu(model, family, runner_options, load_demosaicer, scene):
    if (
        "precision" in runner_options
        and load_demosaicer(model).runner.mode.dtype != torch.bfloat16
        and not METHODS[model].recommended
    ):
        pytest.skip("emulated bfloat16 is slow")
    mosaic = simulate_mosaic(scene, get_sensor_protocol(model), get_pattern(family))
    expected, actual = (
        compute_psnr(load_demosaicer(model, **options)(mosaic, UINT8_SETTINGS).pixels, scene).psnr
        for options in ({"device": "cpu", "precision": "float32"}, runner_options)
    )
    assert actual == pytest.approx(expected, abs=0.05)
