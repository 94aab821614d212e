"""DBPN with T = 2: algorithm 9 of Fischer's thesis."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.layers.back_projection import NEGATIVE_SLOPE, BackProjection
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv, DetailConv
from demosaic_cli.methods.layers.highpass import BilinearBase
from demosaic_cli.methods.packing import pack_bayer

ENTRY_WIDTH, WIDTH = 256, 48


class DBPN(Method):
    def __init__(self) -> None:
        super().__init__()
        self.base = BilinearBase()
        self.head = DetailConv(ENTRY_WIDTH)
        self.first = nn.Sequential(
            Conv(ENTRY_WIDTH, WIDTH, negative_slope=NEGATIVE_SLOPE), BackProjection(WIDTH, upsample=True)
        )
        self.second = nn.Sequential(
            BackProjection(WIDTH, upsample=False), BackProjection(WIDTH, upsample=True)
        )
        # Their sum is the thesis's single convolution of the features and the bilinear image.
        self.merge, self.merge_bilinear = Conv(2 * WIDTH, WIDTH), Conv(3, WIDTH, bias=True)
        self.merge_bilinear.weight.data *= 0.1
        self.tail = Conv(WIDTH, 3, bias=True)
        nn.init.zeros_(self.tail.weight)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed, bilinear = pack_bayer(mosaic), self.base(mosaic)
        first = self.first(leaky_relu_(self.head(packed), NEGATIVE_SLOPE).to(mode.dtype))
        features = torch.cat([first, self.second(first)], dim=1)
        merged = self.merge(features, residual=self.merge_bilinear(bilinear.to(mode.dtype)))
        return self.base.apply_correction(
            bilinear, self.tail(leaky_relu_(merged, NEGATIVE_SLOPE)) / DETAIL_GAIN / 4, packed
        )
