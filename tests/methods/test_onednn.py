"""Inference uses private torch operators in one module only, and runs without them."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import demosaic_cli
from demosaic_cli import Clip, Demosaicer
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.methods.layers import onednn

PRIVATE_TORCH_NAME = re.compile(
    r"\btorch(\.\w+)*\.(ops\b|_(?!_))|from torch\S* import .*\b(ops\b|_\w)|getattr\(torch\S*, ._"
)


@pytest.mark.parametrize("model", ["fast", "motion", "best", "rrdbnet"])
def test_missing_private_operators_select_float_path(model, load_demosaicer, monkeypatch, request):
    clip = Clip.of([simulate_mosaic(frame, PROTOCOLS["sensor"]) for frame in generate_clip(2, 32, 32)])
    (expected,) = load_demosaicer(model, device="cpu", precision="float32").video(clip, frames=[0])

    for namespace in ("mkldnn", "onednn"):
        monkeypatch.setattr(torch.ops, namespace, SimpleNamespace())
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    onednn._has_operators.cache_clear()
    request.addfinalizer(onednn._has_operators.cache_clear)
    demosaicer = Demosaicer(model, device="cpu")
    (actual,) = demosaicer.video(clip, frames=[0])

    assert not demosaicer.runner.mode.use_int8
    assert demosaicer.runner.mode.dtype == torch.float32
    assert np.abs(actual.pixels.astype(int) - expected.pixels).max() <= 1


def test_only_onednn_module_uses_private_operators():
    package = Path(demosaic_cli.__file__).parent
    paths = [*package.glob("methods/**/*.py"), *package.glob("engine/**/*.py")]
    matches = [path for path in paths if PRIVATE_TORCH_NAME.search(path.read_text(encoding="utf-8"))]
    assert matches == [Path(onednn.__file__)]
