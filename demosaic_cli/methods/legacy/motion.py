"""The `motion` of weight formats 1 and 2."""

from typing import ClassVar

import torch
from torch import Tensor

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode
from demosaic_cli.methods.flow.dis import DenseFlow
from demosaic_cli.methods.layers.conv import Conv, ResidualHead
from demosaic_cli.methods.layers.frame_difference import DIFFERENCE_CHANNELS, AlignmentEncoder
from demosaic_cli.methods.layers.residual import BLOCK_3X3, BLOCK_3X3_1X1, CoarsePath, create_residual_blocks
from demosaic_cli.methods.legacy.fast import BLOCK_1X1, FORMAT_2_BACKBONE, BackboneConfig, LegacyFastNet
from demosaic_cli.methods.packing import shuffle_pixels
from demosaic_cli.methods.temporal.base import AligningMethod

WIDTH = 32
# By weight format: the gate's block, the fusion layer's kernel size and the backbone.
ARCHITECTURES = {
    1: (BLOCK_3X3_1X1, 3, BackboneConfig(48, 64, [BLOCK_3X3], [BLOCK_3X3_1X1] * 2, tail=3)),
    2: (BLOCK_1X1._replace(expansion=1), 1, FORMAT_2_BACKBONE),
}


class LegacyMotion(AligningMethod):
    frozen_submodules: ClassVar = {"first_pass": "fast"}

    def __init__(self, weight_format: int) -> None:
        super().__init__()
        gate_block, fusion_kernel_size, backbone = ARCHITECTURES[weight_format]
        self.first_pass = LegacyFastNet(weight_format)
        self.evidence = AlignmentEncoder(WIDTH, gate_block)
        self.value = Conv(DIFFERENCE_CHANNELS, WIDTH, 1)
        self.gate = Conv(WIDTH, WIDTH, 1, bias=True)
        self.consensus = Conv(2 * WIDTH, WIDTH, 1, bias=True)
        self.spread = Conv(2 * WIDTH, backbone.width, fusion_kernel_size)
        self.coarse = CoarsePath(backbone.width, backbone.coarse_width, backbone.coarse)
        self.fine = create_residual_blocks(backbone.width, backbone.fine)
        self.tail = ResidualHead(backbone.width, backbone.tail)

    def create_flow_estimator(self, target: Tensor, mode: ExecutionMode) -> DenseFlow:
        return DenseFlow(target)

    def forward(self, target: Tensor, context: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        encoded = self.evidence(target, context, mode.dtype)
        gate_sum, pooled = torch.zeros_like(encoded.image_features), torch.zeros_like(encoded.image_features)
        for frame in encoded.frames:
            gates = self.gate(self.evidence.compute_gate_features(frame, encoded.image_features)).sigmoid_()
            gate_sum += gates
            pooled.addcmul_(self.value(frame[:, :DIFFERENCE_CHANNELS]), gates)
        pooled = pooled / (gate_sum + 1)
        modulation = self.consensus(torch.cat([gate_sum, encoded.image_features], dim=1))
        features = self.spread(torch.cat([pooled, pooled * modulation], dim=1))
        return target + shuffle_pixels(self.tail(self.fine(self.coarse(features))) * encoded.scale)
