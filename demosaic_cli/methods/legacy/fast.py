"""The bias-free `fast` of weight formats 1 and 2, which `pattern-blind` also uses."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.layers.conv import ABS_SLOPE, ResidualHead
from demosaic_cli.methods.layers.highpass import DetailFeatures, clamp_residual, split_frequencies
from demosaic_cli.methods.layers.residual import (
    BLOCK_3X3,
    BLOCK_3X3_1X1,
    BlockConfig,
    CoarsePath,
    create_residual_blocks,
)
from demosaic_cli.methods.packing import crop_border, pack_bayer, shuffle_pixels

BLOCK_2X2, BLOCK_1X1 = BlockConfig(2, 2, ABS_SLOPE), BlockConfig(1, 1, ABS_SLOPE, expansion=2)


class BackboneConfig(NamedTuple):
    """The channel counts and blocks of both resolutions, and the kernel size of the last layer."""

    width: int
    coarse_width: int
    coarse: Sequence[BlockConfig]
    fine: Sequence[BlockConfig]
    tail: int


FORMAT_2_BACKBONE = BackboneConfig(32, 48, [BLOCK_2X2] * 3, [BLOCK_2X2, BLOCK_1X1, BLOCK_2X2], tail=1)
# By weight format: the initial blocks and the backbone.
ARCHITECTURES = {
    1: ([], BackboneConfig(32, 48, [BLOCK_3X3] * 2, [BLOCK_3X3_1X1] * 2, tail=3)),
    2: ([BLOCK_1X1], FORMAT_2_BACKBONE),
}


class LegacyFastNet(Method):
    def __init__(self, weight_format: int) -> None:
        super().__init__()
        first, backbone = ARCHITECTURES[weight_format]
        self.base = Bilinear()
        self.head = DetailFeatures(backbone.width)
        self.first = create_residual_blocks(backbone.width, first)
        self.coarse = CoarsePath(backbone.width, backbone.coarse_width, backbone.coarse)
        self.fine = create_residual_blocks(backbone.width, backbone.fine)
        self.tail = ResidualHead(backbone.width, backbone.tail)
        self.fine_radius = 2 * (sum(config.first_size > 1 for config in backbone.fine) + backbone.tail // 2)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed = pack_bayer(mosaic)
        detail, mean = split_frequencies(packed, mode.dtype)
        # The layers after the coarse path have a small receptive field, so most of the halo is cropped.
        crop_size = max(0, mode.halo - self.fine_radius) // 4
        correction = self.tail(self.fine(self.coarse(self.first(self.head(detail, mean)), crop_size)))
        correction = clamp_residual(correction, crop_border(detail, 2 * crop_size))
        return shuffle_pixels(self.base.interpolate(crop_border(packed, 2 * crop_size)).add_(correction))
