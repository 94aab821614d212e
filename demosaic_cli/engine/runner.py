"""A loaded model, with the device and numeric types that it runs in."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor

from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.engine.device import disable_tf32, move_to_device, resolve_dtype, supports_int8
from demosaic_cli.engine.ensemble import wrap_self_ensemble
from demosaic_cli.engine.weights import load_method
from demosaic_cli.engine.workers import register_fork_handler, synchronize_stream
from demosaic_cli.methods.base import ExecutionMode, Method, Passthrough
from demosaic_cli.methods.layers.conv import Conv
from demosaic_cli.methods.layers.quantized import QuantizedConv2d
from demosaic_cli.methods.packing import crop_center
from demosaic_cli.methods.registry import get_method_spec
from demosaic_cli.methods.spec import MethodSpec
from demosaic_cli.methods.temporal.base import AligningMethod

_PASSTHROUGH_SPEC = MethodSpec("passthrough", summary="", citation="", factory="base:Passthrough")


@dataclass(frozen=True, eq=False)
class ModelRunner:
    network: Method
    spec: MethodSpec
    device: torch.device
    mode: ExecutionMode
    ensemble: bool = False

    @property
    def halo(self) -> int:
        """The pixels of context on each side. The ensemble's reflections invalidate one period."""
        return self.spec.halo + self.ensemble * self.spec.alignment

    @cached_property
    def is_int8(self) -> bool:
        """Whether the network has layers that run in int8."""
        return self.mode.use_int8 and any(
            isinstance(layer, QuantizedConv2d) for layer in self.network.modules()
        )

    def run_tile(self, *inputs: Tensor) -> Tensor:
        """Map `inputs` (B, ..., H, W) to float32 (B, C, H - 2 * halo, W - 2 * halo).

        H and W are multiples of `spec.alignment`, and the CFA is in its canonical phase.
        """
        forward = partial(self.network, mode=self.mode)
        pattern = CANONICAL_PATTERNS[self.mode.cfa_families[0]]
        output = (wrap_self_ensemble(forward, pattern) if self.ensemble else forward)(*inputs)
        return crop_center(output, *(size - 2 * self.halo for size in inputs[0].shape[-2:]))

    def select_cfa(self, family: str) -> ModelRunner:
        """Return a runner of the same network for mosaics of the CFA `family`."""
        spec = self.spec.align_to_cfa(family)
        return replace(self, spec=spec, mode=replace(self.mode, halo=spec.halo, cfa_families=(family,)))

    def create_passthrough(self) -> ModelRunner:
        """Return a runner on the same device whose output is its input."""
        return replace(self, network=Passthrough(), spec=_PASSTHROUGH_SPEC, ensemble=False)

    def create_first_pass(self) -> ModelRunner:
        """Return the runner whose per-frame outputs this temporal model takes as its inputs."""
        if not (isinstance(self.network, AligningMethod) and self.spec.first_pass):
            return self.create_passthrough()
        spec = get_method_spec(self.spec.first_pass, self.spec.weight_format)
        return replace(
            self, network=self.network.first_pass, spec=spec, mode=replace(self.mode, halo=spec.halo)
        )


def load_runner(
    spec: MethodSpec, weights: Path | None, device: torch.device, precision: str, ensemble: bool = False
) -> ModelRunner:
    """Load `spec` with `weights`, or with its shipped weights. `precision` is one of `PRECISIONS`."""
    dtype = resolve_dtype(precision if spec.learned else "float32", device)
    mode = ExecutionMode(
        dtype, precision == "auto" and supports_int8(device), spec.halo, spec.cfa_families[:1]
    )
    register_fork_handler()
    with disable_tf32(torch.device("cpu")):
        network = move_to_device(load_method(spec, weights), device)
    for layer in network.modules():
        if isinstance(layer, Conv):
            layer.freeze_kernel(dtype)
    synchronize_stream(device)
    return ModelRunner(network, spec, device, mode, ensemble)
