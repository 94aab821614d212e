"""MFD-Net: algorithm 12 of Fischer's thesis. Each output sample is a softmax-weighted mean of frames.

In the thesis the softmax saturates on the target. To prevent that, weights here are per color, and the
warped sampling mask marks the colors that a context frame measured.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode
from demosaic_cli.methods.flow.pyramid import PairwiseFlow, PyramidFlow
from demosaic_cli.methods.layers.conv import Conv
from demosaic_cli.methods.layers.frame_difference import AlignmentEncoder
from demosaic_cli.methods.layers.residual import BLOCK_3X3_1X1, ResidualBlock
from demosaic_cli.methods.packing import create_missing_mask, shuffle_pixels
from demosaic_cli.methods.registry import get_method_spec
from demosaic_cli.methods.temporal.base import AligningMethod, FlowEstimator

WIDTH = 32


class MFDNet(AligningMethod):
    frozen_submodules: ClassVar = {"first_pass": "fast", "flow_net": "flow"}

    def __init__(self, weight_format: int, first_pass: str = "fast") -> None:
        super().__init__()
        self.first_pass = get_method_spec(first_pass, weight_format).build()
        self.flow_net = PyramidFlow()
        self.evidence = AlignmentEncoder(WIDTH, BLOCK_3X3_1X1)
        self.logits = nn.Sequential(ResidualBlock(WIDTH, BLOCK_3X3_1X1), last := Conv(WIDTH, 12, bias=True))
        # Training starts from uniform weights, where the softmax has its largest gradient.
        nn.init.zeros_(last.weight)

    def create_flow_estimator(self, target: Tensor, mode: ExecutionMode) -> FlowEstimator:
        return PairwiseFlow(self.flow_net, target, mode)

    def forward(self, target: Tensor, context: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        _, image_features, frames = self.evidence(target, context, mode.dtype)
        logits = torch.stack(
            [
                shuffle_pixels(
                    self.logits(self.evidence.compute_gate_features(frame, image_features))
                ).float()
                for frame in frames
            ]
        )
        warped, mask = context.transpose(0, 1).split(3, dim=2)
        # The softmax, with the target's logit fixed at zero. A frame has zero weight outside its borders
        # and at the target's measured samples.
        exp_logits = logits.clamp(max=8).exp() * mask.sum(dim=2, keepdim=True)
        return target + create_missing_mask(target) * (exp_logits * (warped - target)).sum(0) / (
            1 + exp_logits.sum(0)
        )


class MFDNetBilinear(MFDNet):
    frozen_submodules: ClassVar = {"flow_net": "flow"}

    def __init__(self) -> None:
        super().__init__(1, "bilinear")
