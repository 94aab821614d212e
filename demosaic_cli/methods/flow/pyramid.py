"""A reduced PWC-Net: coarse-to-fine flow from cost volumes, with one decoder for all levels."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, grid_sample, interpolate, pad

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.layers.conv import Conv, apply_box_blur
from demosaic_cli.methods.layers.residual import ResidualBlock

LEVELS = 5
MIN_LEVEL_SIZE = 12
SEARCH_RADIUS = 2
FEATURE_CHANNELS = 6


def warp_tensor(values: Tensor, flow: Tensor) -> Tensor:
    """Sample `values` (B, C, H, W) at the x and y pixel offsets in `flow` (B, 2, H, W)."""
    height, width = flow.shape[2:]
    x = (flow[:, 0] + torch.arange(width, device=flow.device)) * (2 / (width - 1)) - 1
    y = (flow[:, 1] + torch.arange(height, device=flow.device)[:, None]) * (2 / (height - 1)) - 1
    return grid_sample(values, torch.stack([x, y], dim=3), "bicubic", "border", align_corners=True)


class PyramidFlow(Method):
    def __init__(self) -> None:
        super().__init__()
        self.features = Conv(1, FEATURE_CHANNELS, 4, stride=2)
        costs = (2 * SEARCH_RADIUS + 1) ** 2
        self.decoder = nn.Sequential(
            Conv(costs + 7, 32, bias=True), ResidualBlock(32), ResidualBlock(32), last := Conv(32, 2)
        )
        nn.init.zeros_(last.weight)

    def forward(self, target: Tensor, frame: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> list[Tensor]:
        """Return the flow from `target` to `frame` (B, 1, H, W) per level, in its pixels, finest last."""
        pyramid = [torch.cat([target, frame], dim=1)]
        while len(pyramid) < LEVELS and min(pyramid[-1].shape[2:]) >= 2 * MIN_LEVEL_SIZE:
            pyramid.append(interpolate(pyramid[-1], scale_factor=0.5, mode="bilinear", antialias=True))
        flows = [torch.zeros_like(pyramid[-1])]
        for pair in reversed(pyramid):
            flow = 2 * interpolate(flows[-1].detach(), pair.shape[2:], mode="bilinear")
            flows.append(self._refine_flow(pair[:, :1], warp_tensor(pair[:, 1:], flow), flow, mode))
        return flows[1:]

    def _refine_flow(self, target: Tensor, warped: Tensor, flow: Tensor, mode: ExecutionMode) -> Tensor:
        pair = torch.cat([target, warped])
        target_features, warped_features = self.features(pair - apply_box_blur(apply_box_blur(pair))).chunk(2)
        level = avg_pool2d(target, 2).abs()
        contrast = (
            apply_box_blur((target_features.abs() + warped_features.abs()).mean(dim=1, keepdim=True))
            + 0.002 * level
            + 1e-5
        )
        target_features, warped_features = (
            target_features / contrast,
            pad(warped_features / contrast, [SEARCH_RADIUS] * 4),
        )
        height, width = target_features.shape[2:]
        offsets = range(2 * SEARCH_RADIUS + 1)
        costs = [
            (target_features - warped_features[..., y : y + height, x : x + width]).abs().mean(dim=1)
            for y in offsets
            for x in offsets
        ]
        coarse = avg_pool2d(flow, 2)
        flow_detail = (coarse - apply_box_blur(coarse)).clamp(-2, 2)
        inputs = [
            torch.stack(costs, dim=1) - 1,
            target_features[:, :4],
            flow_detail,
            4 * contrast / (level + 4 * contrast),
        ]
        update = self.decoder(torch.cat(inputs, dim=1).to(mode.dtype, memory_format=torch.channels_last))
        return interpolate(coarse + update, flow.shape[2:], mode="bilinear")


@dataclass(frozen=True)
class PairwiseFlow:
    """The flows from the frame with `luma` (1, H, W), each estimated by `network` on its own."""

    network: PyramidFlow
    luma: Tensor
    mode: ExecutionMode

    def estimate_flows(self, neighbors: Mapping[int, PairwiseFlow]) -> dict[int, Tensor]:
        return {
            offset: self.network(self.luma[None], frame.luma[None], self.mode)[-1][0].contiguous()
            for offset, frame in neighbors.items()
        }
