"""The contract of temporal methods."""

from statistics import fmean

import numpy as np
import pytest

from demosaic_cli import Clip, Demosaicer, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.engine.alignment import get_context_indices
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.utils.resources import read_model_card

TEMPORAL_MODELS = [name for name, spec in METHODS.items() if spec.context]
UINT8_SETTINGS = Settings(depth=8)


def simulate_clip(frames, protocol="srgb", pattern="RGGB"):
    return Clip.of(
        [simulate_mosaic(frame, PROTOCOLS[protocol], pattern, seed) for seed, frame in enumerate(frames)]
    )


def measure_frame_psnrs(demosaicer, frames, **options):
    images = demosaicer.video(simulate_clip(frames, **options), UINT8_SETTINGS)
    return np.array(
        [compute_psnr(image.pixels, frame).psnr for image, frame in zip(images, frames, strict=True)]
    )


@pytest.mark.parametrize(
    ("target", "length", "expected"),
    [(5, 9, [4, 6, 3]), (0, 9, [1, 2, 3]), (8, 9, [7, 6, 5]), (0, 2, [1, 0, 0]), (0, 1, [0, 0, 0])],
)
def test_context_is_the_nearest_frames(target, length, expected):
    assert get_context_indices(target, length, 3) == expected


@pytest.mark.parametrize("model", TEMPORAL_MODELS)
def test_clip_psnr_matches_card_and_exceeds_single_frame(model, load_demosaicer):
    frames, protocol = generate_clip(), "noisy" if METHODS[model].denoises else "srgb"
    temporal_psnr = measure_frame_psnrs(load_demosaicer(model), frames, protocol=protocol).mean()
    assert temporal_psnr == pytest.approx(read_model_card(model)["psnr"][protocol]["generated-clip"], abs=0.1)
    assert (
        temporal_psnr
        > fmean(
            measure_frame_psnrs(load_demosaicer(model), [frame], protocol=protocol)[0] for frame in frames
        )
        + 0.3
    )


@pytest.mark.parametrize("model", TEMPORAL_MODELS)
def test_frame_subset_equals_full_clip_output(model, load_demosaicer):
    clip = simulate_clip(generate_clip(8, 33, 47), "sensor", "GBRG")
    whole = [image.pixels for image in load_demosaicer(model).video(clip, Settings(wb="auto"))]
    part = [
        image.pixels for image in load_demosaicer(model).video(clip, Settings(wb="auto"), frames=[0, 5, 6])
    ]
    assert np.array_equal(part, [whole[0], whole[5], whole[6]])


@pytest.mark.parametrize("model", TEMPORAL_MODELS)
def test_tiling_and_pattern_preserve_psnr(model, load_demosaicer):
    frames = generate_clip(4, 95, 127)
    whole = measure_frame_psnrs(load_demosaicer(model), frames).mean()
    assert measure_frame_psnrs(load_demosaicer(model, tile=64), frames).mean() == pytest.approx(
        whole, abs=0.05
    )
    assert measure_frame_psnrs(load_demosaicer(model), frames, pattern="BGGR").mean() == pytest.approx(
        whole, abs=0.4
    )


@pytest.mark.parametrize("protocol", ["srgb", "sensor"])
@pytest.mark.parametrize(
    "frames",
    [
        lambda: generate_clip(3) + generate_clip(3, seed=1),
        lambda: [generate_clip(1, seed=seed)[0] for seed in range(4)],
        lambda: generate_clip(4, speed=(30.3, 40.4)),
        lambda: generate_clip(1) * 3,
        lambda: generate_clip(1),
    ],
    ids=["cut", "all cuts", "50 pixels", "static", "one frame"],
)
def test_motion_has_no_ghosting_in_any_frame(frames, protocol, load_demosaicer):
    motion, fast = (
        measure_frame_psnrs(load_demosaicer(model), frames(), protocol=protocol)
        for model in ("motion", "fast")
    )
    assert (motion - fast).min() > -0.2


def test_frames_are_read_lazily(load_demosaicer):
    mosaic, read_indices = simulate_mosaic(generate_clip(1, 16, 16)[0], PROTOCOLS["srgb"]), []
    long_clip = Clip(
        10_000, lambda indices: (read_indices.append(index) or mosaic for index in indices), [mosaic]
    )
    frames = load_demosaicer("motion").video(long_clip)
    for _ in range(10):
        next(frames)
    # Two frames of context, and the frame that is aligned ahead.
    assert read_indices == list(range(13))


def test_motion_gains_from_a_large_displacement(load_demosaicer):
    frames = generate_clip(5, 128, 192, speed=(9.3, 20.4))
    motion, fast = (measure_frame_psnrs(load_demosaicer(model), frames)[2] for model in ("motion", "fast"))
    assert motion > fast + 2.5


def test_fusion_is_skipped_where_nothing_moves(load_demosaicer):
    background, frames = generate_clip(1, 64, 384, seed=1)[0], generate_clip(3, 64, 64)
    rng = np.random.default_rng(0)
    frames = [
        np.hstack([frame, background + rng.integers(0, 2, background.shape, np.uint8)]) for frame in frames
    ]
    options = {"device": "cpu", "precision": "float32"}
    demosaicer, fusion_calls = Demosaicer("motion", tile=64, **options), []
    demosaicer.runner.network.register_forward_pre_hook(lambda *_: fusion_calls.append(None))
    tiled, whole, fast = (
        next(each.video(simulate_clip(frames), frames=[1])).pixels.astype(int)
        for each in (demosaicer, load_demosaicer("motion", **options), load_demosaicer("fast", **options))
    )
    assert 1 <= len(fusion_calls) <= 3
    assert np.abs(tiled - whole).max() <= 1
    assert np.abs(tiled - fast)[:, 192:].max() <= 1 < np.abs(tiled - fast)[:, :64].max()


def test_rbpn2_gains_from_a_fast_pan(load_demosaicer):
    frames = generate_clip(3, speed=(4.6, 10.9))
    single_frame_psnr = fmean(measure_frame_psnrs(load_demosaicer("rbpn2"), [frame])[0] for frame in frames)
    assert measure_frame_psnrs(load_demosaicer("rbpn2"), frames).mean() > single_frame_psnr + 0.3
