"""The plain convolutional networks of Fischer's thesis: algorithms 4 and 5."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv, DetailConv
from demosaic_cli.methods.layers.highpass import BilinearBase
from demosaic_cli.methods.packing import expand_to_sparse_rgb, pack_bayer, shuffle_pixels

WIDTH, HIDDEN_LAYERS, NEGATIVE_SLOPE = 64, 13, 0.2


class BilinearBypass(Method):
    def __init__(self) -> None:
        super().__init__()
        self.base = BilinearBase(min_contrast=2e-4)
        self.head = DetailConv(WIDTH)
        hidden = [Conv(WIDTH, WIDTH, bias=True, negative_slope=NEGATIVE_SLOPE) for _ in range(HIDDEN_LAYERS)]
        for layer in hidden:
            # Without skip connections, a near-identity initialization converges much faster.
            layer.weight.data.mul_(0.25).add_(nn.init.dirac_(torch.empty_like(layer.weight)), alpha=0.95)
        self.body = nn.Sequential(*hidden, Conv(WIDTH, 12, bias=True, negative_slope=NEGATIVE_SLOPE))
        self.merge = Conv(6, WIDTH, bias=True, negative_slope=NEGATIVE_SLOPE)
        self.merge.weight.data[:, 3:] *= 0.1
        self.tail = Conv(WIDTH, 3, 1, bias=True)
        nn.init.zeros_(self.tail.weight)

    def create_skip_input(self, mosaic: Tensor, bilinear: Tensor) -> Tensor:
        return bilinear

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed, bilinear = pack_bayer(mosaic), self.base(mosaic)
        residual = shuffle_pixels(self.body(leaky_relu_(self.head(packed), NEGATIVE_SLOPE).to(mode.dtype)))
        concatenated = torch.cat([residual, self.create_skip_input(mosaic, bilinear).to(residual)], dim=1)
        return self.base.apply_correction(bilinear, self.tail(self.merge(concatenated)) / DETAIL_GAIN, packed)


class IdentityBypass(BilinearBypass):
    def create_skip_input(self, mosaic: Tensor, bilinear: Tensor) -> Tensor:
        return expand_to_sparse_rgb(mosaic)
