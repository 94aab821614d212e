"""Single-frame models as plain PyTorch modules."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import CANONICAL_PATTERNS, CfaPattern, parse_pattern
from demosaic_cli.engine.padding import pad_region
from demosaic_cli.engine.weights import load_method, resolve_method_spec
from demosaic_cli.errors import SettingError
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.packing import crop_center
from demosaic_cli.methods.registry import select_cfa_spec
from demosaic_cli.methods.spec import MethodSpec


class DemosaicModule(nn.Module):
    """Maps mosaics (B, 1, H, W) in `pattern` to RGB (B, 3, H, W) in the same encoding.

    The networks expect white-balanced, gamma-encoded values from 0 to 1. A denoiser takes a second
    channel with each sample's noise standard deviation.
    """

    def __init__(self, spec: MethodSpec, weights: Path | None, pattern: CfaPattern) -> None:
        super().__init__()
        assert pattern.family
        self.network, self.spec = load_method(spec, weights), spec.align_to_cfa(pattern.family)
        self.period, self.phase = pattern.period, pattern.phase
        self.mode = ExecutionMode(halo=self.spec.halo, cfa_families=(pattern.family,))

    def forward(self, mosaic: Tensor) -> Tensor:
        channel_count = 1 + self.spec.denoises
        if mosaic.ndim != 4 or mosaic.shape[1] != channel_count or not mosaic.is_floating_point():
            raise SettingError(
                f"`mosaic` must be floats of shape (B, {channel_count}, H, W),"
                f" got {mosaic.dtype} of shape {tuple(mosaic.shape)}"
            )
        area = Box(0, 0, *mosaic.shape[2:])
        aligned = area.align_to_grid(self.phase, self.spec.alignment)
        padded = pad_region(mosaic, aligned.expand_by(self.spec.halo), self.period)
        rgb = crop_center(self.network(padded, replace(self.mode, dtype=mosaic.dtype)), *aligned[2:])
        return rgb[..., *area.relative_to(aligned).slices].clone(memory_format=torch.contiguous_format)

    def train(self, mode: bool = True) -> DemosaicModule:
        """Keep the network in evaluation mode: its training mode only simulates int8 rounding."""
        super().train(mode)
        self.network.eval()
        return self


def load_module(
    name: str | None = None, *, pattern: str | None = None, weights: str | PathLike[str] | None = None
) -> nn.Module:
    """Load the single-frame model `name` as a `DemosaicModule` on the CPU, in float32.

    `pattern` defaults to RGGB, or to X-Trans for a model that cannot demosaic Bayer.
    """
    path = None if weights is None else Path(weights)
    spec = resolve_method_spec(name, path)
    if spec.context:
        raise SettingError(f"`name` must be a single-frame model, got the video model '{spec.name}'")
    cfa = parse_pattern(pattern) if pattern else CANONICAL_PATTERNS[spec.cfa_families[0]]
    assert cfa.family
    return DemosaicModule(select_cfa_spec(spec, cfa.family, path is not None), path, cfa).eval()
