"""The interface of every demosaicing method."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class ExecutionMode:
    """How one call of a method computes. The default is float32 with an output as large as the input."""

    dtype: torch.dtype = torch.float32
    """The type of a network's hidden layers. Samples and the linear base stay in float32."""
    use_int8: bool = False
    """Whether quantized layers run in int8 instead. They do not pad, so this requires `halo`."""
    halo: int = 0
    """The pixels on each side that the caller discards. A method may omit up to that many itself."""
    cfa_families: tuple[str, ...] = ("bayer",)
    """The CFA family of each mosaic in the batch. The sequence repeats along the batch."""


DEFAULT_MODE = ExecutionMode()


class Method(nn.Module):
    """`forward(mosaic, mode)` maps float32 mosaics (B, 1, H, W) to float32 RGB (B, 3, H', W').

    Mosaics are in their family's canonical phase, which is RGGB for Bayer.
    The output is centered on the input, and lacks at most `mode.halo` pixels on each side. It is
    unreliable within the halo that the method's spec declares; `ModelRunner` crops that off.
    """

    bias_lr_scale = 0.02
    """The learning rate multiplier for biases, which otherwise exceed low-amplitude detail."""
    frozen_submodules: ClassVar[dict[str, str]] = {}
    """Submodules that are not trained, each with the name of the shipped weights that hold it."""


class Passthrough(Method):
    def forward(self, samples: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        return samples
