"""The output contract of `ModelRunner`."""

import pytest
import torch

from demosaic_cli.engine.runner import load_runner
from demosaic_cli.methods.registry import METHODS

CPU = torch.device("cpu")


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize(
    ("model", "channel_count"), [("malvar", 1), ("fast", 1), ("rrdbnet", 1), ("fast-denoise", 2)]
)
def test_output_is_float32_rgb_without_the_halo(model, channel_count, ensemble):
    runner = load_runner(METHODS[model], None, CPU, "auto", ensemble)
    alignment = runner.spec.alignment
    height = 2 * runner.halo + 2 * alignment + -2 * runner.halo % alignment
    width = height + alignment
    with torch.inference_mode():
        output = runner.run_tile(torch.rand(1, channel_count, height, width))
    assert output.shape == (1, 3, height - 2 * runner.halo, width - 2 * runner.halo)
    assert output.dtype == torch.float32


def test_passthrough_returns_its_input():
    runner = load_runner(METHODS["malvar"], None, CPU, "auto", ensemble=True).create_passthrough()
    rgb = torch.rand(1, 3, 6, 8)
    assert torch.equal(runner.run_tile(rgb), rgb)
