"""`motion`: `fast` on every frame, dense optical flow, and a gated fusion of the aligned frames."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode
from demosaic_cli.methods.flow.dis import DenseFlow
from demosaic_cli.methods.layers.conv import Conv
from demosaic_cli.methods.layers.frame_difference import (
    DIFFERENCE_CHANNELS,
    FRAME_CHANNELS,
    DifferenceEncoder,
    pack_parts,
)
from demosaic_cli.methods.layers.quantized import (
    QuantizedConv2d,
    QuantizedResidualBlock,
    apply_relu,
    prepare_activations,
)
from demosaic_cli.methods.layers.quantized_backbone import WIDTH, QuantizedBackbone
from demosaic_cli.methods.packing import crop_border, crop_center, shuffle_pixels
from demosaic_cli.methods.spatial.fast import FastNet
from demosaic_cli.methods.temporal.base import AligningMethod

# Scales each part of a frame's features to the range of the uint8 activations.
PART_GAINS = (0.5, 0.25, 0.5, 0.5)


class _DifferenceConv(Conv):
    """A convolution of the difference channels. Zero weights for the others are faster than slicing."""

    def compute_kernel(self) -> tuple[Tensor, Tensor | None]:
        return pad(self.weight, (0, 0, 0, 0, 0, FRAME_CHANNELS - DIFFERENCE_CHANNELS)), None


class _QuantizedDifferenceConv(QuantizedConv2d, _DifferenceConv):
    pass


class Motion(AligningMethod):
    """A fusion in which only frame differences reach the output; the image features control the gates.

    The output equals the first pass where the frames are identical or all gates are zero.
    """

    frozen_submodules: ClassVar = {"first_pass": "fast"}
    skips_static_regions = True

    def __init__(self) -> None:
        super().__init__()
        self.first_pass = FastNet()
        self.evidence = DifferenceEncoder(WIDTH)
        self.compare = QuantizedConv2d(FRAME_CHANNELS, WIDTH)
        self.judge = QuantizedResidualBlock(WIDTH, 1, bias=False)
        self.gate = QuantizedConv2d(WIDTH, WIDTH, 1, bias=True, quantize_output=False)
        self.value = _QuantizedDifferenceConv(DIFFERENCE_CHANNELS, WIDTH, 1, quantize_output=False)
        self.consensus = Conv(2 * WIDTH, WIDTH, 1, bias=True)
        self.spread = Conv(2 * WIDTH, WIDTH, 1)
        self.body = QuantizedBackbone(coarse_sizes=(2, 2), last_width=WIDTH, bias=False)

    def create_flow_estimator(self, target: Tensor, mode: ExecutionMode) -> DenseFlow:
        return DenseFlow(target)

    def _pack_activations(self, mode: ExecutionMode, parts: Sequence[Tensor]) -> Tensor:
        """Quantize `parts` before packing them, which then moves a quarter of the bytes."""
        return pack_parts(
            [
                prepare_activations(mode, self.training, part, gain)
                for part, gain in zip(parts, PART_GAINS, strict=True)
            ]
        )

    def forward(self, target: Tensor, context: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        pack = partial(self._pack_activations, mode)
        scale, image_features, frames = self.evidence(target, context, mode.dtype, pack)
        # The int8 path does not pad, so `compare` removes one packed pixel from each side.
        image_features = crop_border(image_features, mode.use_int8)
        target_features = prepare_activations(mode, self.training, image_features)
        gate_sum, pooled = torch.zeros_like(image_features), torch.zeros_like(image_features)
        for activations in frames:
            features = self.judge(apply_relu(self.compare(activations, residual=target_features.clone())))
            gates = self.gate(features, output_dtype=mode.dtype).sigmoid_()
            gate_sum += gates
            pooled.addcmul_(
                crop_border(self.value(activations, output_dtype=mode.dtype), mode.use_int8), gates
            )
        pooled = pooled / (gate_sum + 1)
        modulation = self.consensus.convolve_concatenated([gate_sum, image_features])
        fused = self.spread.convolve_concatenated([pooled, pooled * modulation])
        correction = self.body(prepare_activations(mode, self.training, fused))
        residual_rgb = shuffle_pixels(correction * crop_center(scale, *correction.shape[2:]))
        return crop_center(target, *residual_rgb.shape[2:]) + residual_rgb
