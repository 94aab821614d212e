"""The up and down modules of DBPN and RBPN: algorithms 10 and 11 of Fischer's thesis."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv_transpose2d, leaky_relu_

from demosaic_cli.methods.layers.conv import Conv

NEGATIVE_SLOPE = 0.2


class UpConv(nn.Module):
    """A transposed 4×4 convolution that doubles the size."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(in_channels, out_channels, 4, 4) / (4 * in_channels) ** 0.5)

    def forward(self, features: Tensor) -> Tensor:
        return leaky_relu_(
            conv_transpose2d(features, self.weight.to(features.dtype), None, 2, 1), NEGATIVE_SLOPE
        )


def create_down_conv(in_channels: int, out_channels: int) -> Conv:
    return Conv(in_channels, out_channels, 4, stride=2, negative_slope=NEGATIVE_SLOPE)


class BackProjection(nn.Module):
    """A projection to the other resolution, corrected by the error of its back-projection."""

    def __init__(self, width: int, upsample: bool) -> None:
        super().__init__()
        project, back_project = (UpConv, create_down_conv) if upsample else (create_down_conv, UpConv)
        self.there, self.back, self.correct = (
            project(width, width),
            back_project(width, width),
            project(width, width),
        )
        self.correct.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        projected = self.there(features)
        return projected + self.correct(self.back(projected) - features)
