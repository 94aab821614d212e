"""Worker threads and numeric types."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from demosaic_cli import Demosaicer
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.engine.device import resolve_dtype

FORK_SCRIPT = """
import multiprocessing
import numpy as np
import torch
import demosaic_cli as api

def get_max_level(value):
    torch.ones(10**6).add_(1)  # Large enough for OpenMP.
    mosaics = [api.Mosaic(np.full((64, 64), value, np.uint8), "RGGB")] * 2
    images = api.Demosaicer("motion", device="cpu").video(mosaics, api.Settings(depth=8))
    return max(image.pixels.max() for image in [*images, api.demosaic(mosaics[0], depth=8, device="cpu")])

torch.set_num_threads(2)
get_max_level(10)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(get_max_level, [20]).get(60), torch.get_num_threads())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_forked_process_runs_a_model_after_its_parent():
    assert subprocess.check_output([sys.executable, "-c", FORK_SCRIPT], text=True) == "20 2\n"


@pytest.mark.parametrize("precision", ["ieee", "tf32", "bf16"])
def test_fp32_precision_setting_is_overridden_and_restored(precision, scene, monkeypatch):
    mosaic, observed = simulate_mosaic(scene[:32, :32], PROTOCOLS["sensor"]), set()
    operators = torch.backends.mkldnn.conv, torch.backends.mkldnn.matmul
    expected = Demosaicer(device="cpu", precision="float32")(mosaic).pixels
    with monkeypatch.context() as patch:
        patch.setattr(torch.backends, "fp32_precision", precision)
        demosaicer = Demosaicer(device="cpu", precision="float32")
        demosaicer.runner.network.register_forward_pre_hook(
            lambda *_: observed.update(operator.fp32_precision for operator in operators)
        )
        assert np.array_equal(demosaicer(mosaic).pixels, expected)
        assert observed == {"ieee"}
        assert {operator.fp32_precision for operator in operators} == {precision}
    assert {operator.fp32_precision for operator in operators} == {"none"}


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_precision_requires_native_bfloat16(native, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert resolve_dtype("auto", torch.device("cpu")) == expected
