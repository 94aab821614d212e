"""The non-CPU code path: on a simulated device, and on CUDA where there is a card."""

from collections import Counter, defaultdict
from functools import cache
from importlib.resources import files

import numpy as np
import pytest
import torch
import yaml

from demosaic_cli import Demosaicer, DemosaicError, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.engine import workers
from demosaic_cli.methods.registry import METHODS
from tests.engine.simulated_device import DEVICE, DeviceRecorder

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
TEMPORAL_MODELS = [name for name, spec in METHODS.items() if spec.context]


@cache
def read_mps_operators():
    """Return the operators that torch's dispatch table gives an MPS kernel or one for every backend."""
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = {
        entry["func"].partition("(")[0]: entry for entry in yaml.load(table.read_bytes(), yaml.CSafeLoader)
    }
    backends = defaultdict(set)
    for name, entry in entries.items():
        for source in filter(None, (entry, entries.get(entry.get("structured_delegate")))):
            backends[name] |= set(", ".join(source.get("dispatch", ())).split(", "))
    return {
        f"aten::{name}"
        for name, keys in backends.items()
        if {"MPS", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"} & keys
    }


@pytest.fixture
def run_on_device(monkeypatch):
    """Return a function that develops mosaics on the simulated device, and returns images and a recorder."""
    recorder, run_task = DeviceRecorder(), workers._run_task

    def run_on_device(model, mosaics, settings=None, **options):
        with monkeypatch.context() as patch:
            patch.setattr("demosaic_cli.pipeline.demosaicer.resolve_device", lambda name: DEVICE)
            patch.setattr(workers, "_run_task", lambda *args: recorder.activate()(run_task)(*args))
            with recorder.activate():
                demosaicer = Demosaicer(model, **options)
                renderers = demosaicer.create_renderers(mosaics, settings, None, None)
            recorder.uploads.clear()
            return [renderer.render_image().pixels for renderer in renderers], recorder

    return run_on_device


def simulate_mosaics(model, frames, pattern="GRBG"):
    protocol = PROTOCOLS["noisy" if METHODS[model].denoises else "sensor"]
    return [simulate_mosaic(frame, protocol, pattern, seed) for seed, frame in enumerate(frames)]


def assert_runs_on_mps(recorder):
    assert recorder.operators - read_mps_operators() == set()
    assert torch.float64 not in recorder.dtypes


def test_dispatch_table_distinguishes_operators():
    assert "aten::add.Tensor" in read_mps_operators()
    assert "aten::mkldnn_max_pool2d" not in read_mps_operators()


@pytest.mark.parametrize("model", METHODS)
def test_model_has_mps_kernels_and_matches_the_cpu(model, run_on_device, load_demosaicer):
    spec = METHODS[model]
    pattern = CANONICAL_PATTERNS[spec.cfa_families[-1]].shift_origin(0, 1)
    mosaics = simulate_mosaics(model, generate_clip(2 if spec.context else 1, 24, 32), pattern)
    images, recorder = run_on_device(model, mosaics)
    assert_runs_on_mps(recorder)
    (expected,) = load_demosaicer(model, device="cpu", precision="float32").video(mosaics, frames=[0])
    assert compute_psnr(images[0], expected.pixels).psnr > 65


@pytest.mark.parametrize("pattern", ["BGGR", "xtrans", "quad-rggb"])
def test_stages_have_mps_kernels_and_match_the_cpu(pattern, run_on_device, load_demosaicer, scene):
    (mosaic,) = simulate_mosaics("fast-denoise", [scene[:48, :60]], pattern)
    mosaic.samples[10:30, 10:30] = mosaic.white
    settings = Settings(exposure=-1, tone="standard", chromatic_aberration="auto", sharpen=1)
    (image,), recorder = run_on_device("fast", [mosaic], settings, denoise="auto")
    assert_runs_on_mps(recorder)
    expected = load_demosaicer("fast", device="cpu", precision="float32", denoise="auto")(mosaic, settings)
    assert compute_psnr(image, expected.pixels).psnr > 65


@pytest.mark.parametrize("model", ["motion", "motion-denoise", "rbpn2"])
def test_video_downloads_only_thumbnails_and_finished_frames(model, run_on_device):
    _, recorder = run_on_device(model, simulate_mosaics(model, generate_clip(4, 32, 48), "RGGB"))
    # The scalar tells whether the output is finite.
    assert Counter(recorder.downloads) == {(8, 12): 4, (32, 48, 3): 4, (): 4}
    assert Counter(recorder.uploads)[2, 8, 12] == 3, "one coarse flow for each pair of consecutive frames"


@requires_cuda
@pytest.mark.parametrize("model", ["fast", *TEMPORAL_MODELS])
def test_cuda_video_matches_the_cpu_and_is_deterministic(model):
    frames = generate_clip(6, 128, 192)
    mosaics, settings = simulate_mosaics(model, frames), Settings(depth=8)
    expected, actual, repeated = (
        [image.pixels for image in Demosaicer(model, tile=64, **options).video(mosaics, settings)]
        for options in ({"device": "cpu", "precision": "float32"}, {"device": "cuda"}, {"device": "cuda:0"})
    )
    expected_psnr, actual_psnr = (
        np.mean([compute_psnr(*pair).psnr for pair in zip(images, frames, strict=True)])
        for images in (expected, actual)
    )
    assert actual_psnr == pytest.approx(expected_psnr, abs=0.05)
    assert np.abs(np.array(actual, int) - repeated).max() <= 1


def test_missing_cuda_card_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(DemosaicError, match="cuda:0 to cuda:1, got 'cuda:2'"):
        Demosaicer("bilinear", device="cuda:2")
