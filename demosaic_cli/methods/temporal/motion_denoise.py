"""`motion-denoise`: `fast-denoise` on every frame, then a gated fusion of the aligned noisy samples."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.flow.dis import DenseFlow
from demosaic_cli.methods.layers.conv import Conv, ResidualHead, apply_box_blur
from demosaic_cli.methods.layers.residual import (
    BLOCK_3X3,
    BLOCK_3X3_1X1,
    CoarsePath,
    ResidualBlock,
    create_residual_blocks,
)
from demosaic_cli.methods.packing import create_missing_mask, shuffle_pixels, unshuffle_pixels
from demosaic_cli.methods.registry import get_method_spec
from demosaic_cli.methods.temporal.base import AligningMethod

WIDTH, FUSED_WIDTH = 32, 48


class DenoiserWithResidual(Method):
    """Outputs seven channels: denoised RGB, the sparse RGB residual and the noise standard deviation.

    The residual contains detail that fusion can recover when other frames contain it too.
    """

    def __init__(self) -> None:
        super().__init__()
        self.denoiser = get_method_spec("fast-denoise").build()

    def forward(self, noisy: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        rgb = self.denoiser(noisy, ExecutionMode(mode.dtype))
        return torch.cat([rgb, (noisy[:, :1] - rgb) * (1 - create_missing_mask(rgb)), noisy[:, 1:]], dim=1)


class MotionDenoiser(AligningMethod):
    channel_count = 7
    frozen_submodules: ClassVar = {"first_pass.denoiser": "fast-denoise"}

    def __init__(self) -> None:
        super().__init__()
        self.first_pass = DenoiserWithResidual()
        self.picture = Conv(24, WIDTH, bias=True)
        self.compare = Conv(36, WIDTH)
        self.judge = ResidualBlock(WIDTH, BLOCK_3X3_1X1)
        self.gate = Conv(WIDTH, WIDTH, 1, bias=True)
        self.value = Conv(36, WIDTH, 1)
        self.spread = Conv(3 * WIDTH, FUSED_WIDTH)
        self.coarse = CoarsePath(FUSED_WIDTH, 64, [BLOCK_3X3] * 2)
        self.fine = create_residual_blocks(FUSED_WIDTH, [BLOCK_3X3_1X1] * 2)
        self.tail = ResidualHead(FUSED_WIDTH, keeps_samples=False)

    def create_flow_estimator(self, target: Tensor, mode: ExecutionMode) -> DenseFlow:
        return DenseFlow(target)

    def forward(self, target: Tensor, context: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        rgb, residual, noise_std = target.split(3, dim=1)
        detail = rgb - apply_box_blur(rgb)
        # Frame differences consist of noise and of demosaicing error in fine detail.
        noise = apply_box_blur(residual.abs().sum(dim=1, keepdim=True) + noise_std) / 2
        scale = apply_box_blur(avg_pool2d(noise + 0.3 * detail.abs().mean(dim=1, keepdim=True), 2)) + 1e-6
        inverse_scale = nn.functional.interpolate(scale, scale_factor=2).reciprocal_()
        image_features = self.picture(
            unshuffle_pixels((torch.cat([2 * detail, residual], 1) * inverse_scale).to(mode.dtype))
        )

        warped, mask, warped_residual, _ = context.transpose(0, 1).split(3, dim=2)
        mask = mask.to(mode.dtype)
        coverage = mask.sum(dim=2, keepdim=True)
        difference = ((warped - rgb) * (inverse_scale / 2)).to(mode.dtype).tanh_() * (4 * coverage)
        samples = (
            (warped_residual * (inverse_scale / 4)).to(mode.dtype).tanh_() * 4 + difference * mask / 2
        ) * coverage
        packed = unshuffle_pixels(torch.cat([difference, 2 * samples, mask], dim=2).flatten(0, 1))
        features = self.compare(packed).unflatten(0, (len(warped), -1)).add_(image_features).flatten(0, 1)
        gates = self.gate(self.judge(features.relu_())).sigmoid_()
        gate_sum = _sum_over_frames(gates, len(warped))
        pooled = _sum_over_frames(self.value(packed, multiplier=gates), len(warped)) / (gate_sum + 1)
        fused = self.spread(torch.cat([pooled, image_features, image_features * gate_sum / 4], dim=1))
        return rgb + shuffle_pixels(self.tail(self.fine(self.coarse(fused))) * scale)


def _sum_over_frames(values: Tensor, frame_count: int) -> Tensor:
    """Sum `values` (frame_count * B, C, H, W) over the frames."""
    first, *rest = values.chunk(frame_count)
    return sum(rest, first)
