"""Single-frame models as plain PyTorch modules."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from demosaic_cli import DemosaicError, Mosaic, Settings, load_module
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.core.cfa import parse_pattern
from demosaic_cli.methods.registry import METHODS

MODELS = [name for name, spec in METHODS.items() if not spec.context]


def create_batch(model, height=6, width=10):
    return 0.2 + torch.rand(2, 1 + METHODS[model].denoises, height, width) / 2


@pytest.mark.parametrize("model", MODELS)
def test_gradients_reach_the_input_and_the_weights(model):
    module, batch = load_module(model).train(), create_batch(model)[:1].requires_grad_()
    rgb = module(batch)
    assert rgb.shape == (1, 3, 6, 10)
    rgb.square().sum().backward()
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    assert all(gradient.isfinite().all() for gradient in [batch.grad, *gradients])
    assert batch.grad.any()
    assert any(gradient.any() for gradient in gradients) == METHODS[model].learned


@pytest.mark.parametrize("model", ["fast", "malvar"])
def test_input_gradient_matches_finite_differences(model):
    torch.manual_seed(0)
    batch = create_batch(model)[:1].double().requires_grad_()
    assert torch.autograd.gradcheck(load_module(model).double(), batch, eps=1e-8, atol=1e-4, fast_mode=True)


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG", "xtrans"])
def test_output_equals_the_pipeline(pattern, scene, load_demosaicer):
    samples = sample_cfa(scene[:34, :46], parse_pattern(pattern))
    demosaicer = load_demosaicer("fast", device="cpu", precision="float32")
    expected = demosaicer(Mosaic(samples, pattern), Settings(depth=16)).pixels / 65535
    with torch.no_grad():
        actual = load_module("fast", pattern=pattern)(torch.from_numpy(samples / np.float32(255))[None, None])
    assert np.abs(actual[0].permute(1, 2, 0).clamp(0, 1).numpy() - expected).max() < 1e-4


def test_inference_follows_changed_weights():
    module, batch = load_module("tiny"), create_batch("tiny")
    with torch.inference_mode():
        original = module(batch)
    module.network.body.tail.weight.data *= 2
    expected = module(batch)
    with torch.inference_mode():
        torch.testing.assert_close(module(batch), expected)
    assert not torch.allclose(original, expected)


@pytest.mark.parametrize(
    ("model", "grad_mode"),
    [
        ("fast", nullcontext),
        ("tiny", torch.inference_mode),
        ("fast-denoise", torch.inference_mode),
        ("fast-cfa", torch.no_grad),
        ("rrdbnet", torch.inference_mode),
        ("best", torch.no_grad),
    ],
)
def test_export_uses_public_operators(model, grad_mode):
    module, batch = load_module(model), create_batch(model)
    with grad_mode():
        program = torch.export.export(module, (batch,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    assert {getattr(node.target, "namespace", "aten") for node in program.graph.nodes} == {"aten"}
    larger_batch = torch.cat([batch, create_batch(model)[:1]])
    with torch.no_grad():
        torch.testing.assert_close(program.module()(larger_batch), module(larger_batch))


def test_video_model_and_wrong_shape_are_errors():
    with pytest.raises(DemosaicError, match="single-frame model, got the video model 'motion'"):
        load_module("motion")
    with pytest.raises(DemosaicError, match=r"\(B, 1, H, W\), got torch.float32 of shape \(8, 8\)"):
        load_module("bilinear")(torch.rand(8, 8))
