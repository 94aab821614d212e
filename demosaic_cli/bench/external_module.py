"""Running another project's `nn.Module` in place of a registered model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from demosaic_cli.errors import SettingError
from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.spec import MethodSpec
from demosaic_cli.pipeline.demosaicer import Demosaicer

# Enough for five downsampling steps. It is also the width of the mirrored border.
ALIGNMENT = 32
# The receptive field is unknown, so images of up to about 8 megapixels are not tiled.
TILE_SIZE = 4096
PROBE_SIZE = 192


class ExternalMethod(Method):
    """Wraps a `module` that maps sRGB-encoded mosaics (B, 1, H, W) to RGB (B, 3, H, W)."""

    def __init__(self, name: str, module: nn.Module) -> None:
        super().__init__()
        self.name, self.module = name, module

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        with _translate_errors(self.name, f"failed on a mosaic of shape {tuple(mosaic.shape)}"):
            output = self.module(mosaic.contiguous())
        expected = (len(mosaic), 3, *mosaic.shape[2:])
        actual = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if actual != expected:
            raise SettingError(f"'{self.name}' must return a tensor of shape {expected}, got {actual}")
        # The stages work in place, and the module may return a view of its input or of a buffer.
        return output.to(torch.float32, copy=True)


class ExternalDemosaicer(Demosaicer):
    """The pipeline of a classical method, which is sRGB-encoded and in float32, around another module."""

    def __init__(self, name: str, family: str, **engine: Any) -> None:
        """Call the factory `name`, given as `package.module:factory`, for mosaics of the CFA `family`."""
        super().__init__("bilinear", **engine)
        with _translate_errors(name, "cannot be loaded"):
            module = resolve_name(name)()
        if not isinstance(module, nn.Module):
            raise SettingError(f"'{name}' must return a torch.nn.Module, got {type(module).__name__}")
        network = ExternalMethod(name, module).to(self.runner.device).eval()
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            network(torch.full((1, 1, PROBE_SIZE, PROBE_SIZE), 0.5, device=self.runner.device))
        self.spec = MethodSpec(
            name,
            summary="",
            citation="",
            factory=name,
            halo=ALIGNMENT,
            alignment=ALIGNMENT,
            tile=TILE_SIZE,
            macs=round(counter.get_total_flops() / 2 / PROBE_SIZE**2),
            parameters=sum(parameter.numel() for parameter in module.parameters()),
            cfa_families=(family,),
        )
        self.runner = self._runners[name] = replace(self.runner, network=network, spec=self.spec)


@contextmanager
def _translate_errors(name: str, context: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        raise SettingError(f"'{name}' {context}: {type(error).__name__}: {error}") from error
