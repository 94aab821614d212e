"""RBPN: algorithm 13 of Fischer's thesis, on the back-projection modules of algorithms 9 to 11.

As in the thesis, the inputs are mosaics. For `rbpn2` the context is first warped by whole CFA cells.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode
from demosaic_cli.methods.flow.dis import CellFlow
from demosaic_cli.methods.layers.back_projection import (
    NEGATIVE_SLOPE,
    BackProjection,
    UpConv,
    create_down_conv,
)
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv, DetailConv
from demosaic_cli.methods.layers.highpass import BilinearBase
from demosaic_cli.methods.layers.residual import ResidualBlock
from demosaic_cli.methods.packing import pack_bayer
from demosaic_cli.methods.temporal.base import TemporalMethod


class SpatialNet(nn.Module):
    """DBPN with T = 2, from low-resolution features to high."""

    def __init__(self, low_width: int, high_width: int, entry_size: int) -> None:
        super().__init__()
        self.first = nn.Sequential(
            Conv(low_width, high_width, entry_size), BackProjection(high_width, upsample=True)
        )
        self.second = nn.Sequential(
            BackProjection(high_width, upsample=False), BackProjection(high_width, upsample=True)
        )
        self.merge = Conv(2 * high_width, high_width, 1)

    def forward(self, features: Tensor) -> Tensor:
        first = self.first(features)
        return self.merge(torch.cat([first, self.second(first)], dim=1))


def _create_resnet(width: int, depth: int) -> list[nn.Module]:
    return [ResidualBlock(width) for _ in range(depth // 2)]


class RBPN(TemporalMethod):
    """`low_width` and `high_width` are channel counts by resolution; `entry_size` kernels convert them."""

    def __init__(
        self, context: int, low_width: int, high_width: int, depth: int, residual_width: int, entry_size: int
    ) -> None:
        super().__init__()
        self.base = BilinearBase()
        self.target_features = DetailConv(low_width)
        # Their sum is the thesis's single convolution of a frame concatenated with the target.
        self.pair_target, self.pair_change = DetailConv(low_width), Conv(4, low_width, padding=0)
        self.spatial = SpatialNet(low_width, high_width, entry_size)
        self.multi_frame = nn.Sequential(
            Conv(low_width, high_width, entry_size),
            *_create_resnet(high_width, depth),
            UpConv(high_width, high_width),
        )
        self.residual = nn.Sequential(*_create_resnet(residual_width, depth))
        if residual_width != high_width:
            self.residual.insert(0, Conv(high_width, residual_width, 1)).append(
                Conv(residual_width, high_width, 1)
            )
        # The decoder's output is used by the next context frame, so one frame needs no decoder.
        if context > 1:
            self.decoder = nn.Sequential(
                create_down_conv(high_width, high_width),
                *_create_resnet(high_width, depth),
                Conv(high_width, low_width, entry_size),
            )
        self.tail = Conv(context * high_width, 3, bias=True)
        nn.init.zeros_(self.tail.weight)

    def forward(self, target: Tensor, context: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed = pack_bayer(target)
        features = leaky_relu_(self.target_features(packed), NEGATIVE_SLOPE).to(mode.dtype)
        pair_target = self.pair_target(packed).to(mode.dtype)
        outputs: list[Tensor] = []
        for frame in context.unbind(1):
            if outputs:
                features = self.decoder(outputs[-1]) * 0.25
            difference = ((pack_bayer(frame) - packed) * (DETAIL_GAIN / 2)).to(mode.dtype)
            spatial = self.spatial(features)
            outputs.append(
                spatial
                + self.residual(spatial - self.multi_frame(pair_target + self.pair_change(difference)))
            )
        correction = self.tail(torch.cat(outputs, dim=1)) / DETAIL_GAIN / 4
        return self.base.apply_correction(self.base(target), correction, packed)


class RBPN2(RBPN):
    def __init__(self) -> None:
        super().__init__(context=1, low_width=128, high_width=64, depth=14, residual_width=16, entry_size=1)

    def create_flow_estimator(self, target: Tensor, mode: ExecutionMode) -> CellFlow:
        return CellFlow(target)


class RBPN4(RBPN):
    def __init__(self) -> None:
        super().__init__(context=3, low_width=64, high_width=32, depth=6, residual_width=32, entry_size=3)
