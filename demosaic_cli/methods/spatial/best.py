"""`best`: a two-scale network of gated blocks."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.layers.conv import Conv, ResidualHead
from demosaic_cli.methods.layers.gated import SCENE_WIDTH, GatedBlocks
from demosaic_cli.methods.layers.highpass import (
    DetailFeatures,
    clamp_residual,
    split_frequencies,
    sum_channels,
)
from demosaic_cli.methods.packing import crop_border, pack_bayer, shuffle_pixels

FINE_WIDTH, COARSE_WIDTH = 48, 80


class BestNet(Method):
    bias_lr_scale = 0.2

    def __init__(self) -> None:
        super().__init__()
        self.base = Bilinear()
        self.head = DetailFeatures(FINE_WIDTH)
        self.scene = Conv(8, SCENE_WIDTH, bias=True, negative_slope=0)
        self.before = GatedBlocks(FINE_WIDTH, 2)
        self.down = Conv(FINE_WIDTH, COARSE_WIDTH, 2, stride=2)
        self.coarse = GatedBlocks(COARSE_WIDTH, 5)
        self.up = Conv(COARSE_WIDTH, 4 * FINE_WIDTH, 1)
        self.up.weight.data *= 0.3
        self.after = GatedBlocks(FINE_WIDTH, 4)
        self.tail = ResidualHead(FINE_WIDTH)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed = pack_bayer(mosaic)
        detail, mean = split_frequencies(packed, mode.dtype)
        samples = crop_border(packed, 1).to(mode.dtype)
        hue = 8 * samples / sum_channels(mean.abs(), 4).add_(4e-4) - 2
        scene = self.scene(torch.cat([hue.clamp(-8, 8), (2 * samples - 1).clamp(-1, 1)], dim=1))
        features = self.before(self.head(detail, mean), scene)
        coarse = self.coarse(self.down(features), avg_pool2d(scene, 2))
        # The remaining layers have a receptive radius of 10 pixels, so most of the halo is cropped.
        crop_size = max(0, mode.halo - 10) // 4
        features, scene, detail, packed = (
            crop_border(values, 2 * crop_size) for values in (features, scene, detail, packed)
        )
        features = shuffle_pixels(self.up(crop_border(coarse, crop_size))).add_(features)
        features = self.after(features, scene.contiguous(memory_format=torch.channels_last))
        return shuffle_pixels(self.base.interpolate(packed).add_(clamp_residual(self.tail(features), detail)))
