"""Residual blocks and their configurations."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from demosaic_cli.methods.layers.conv import Conv
from demosaic_cli.methods.packing import crop_border, shuffle_pixels


class BlockConfig(NamedTuple):
    """The two kernel sizes, the activation and the hidden channel multiplier of a `ResidualBlock`."""

    first_size: int
    second_size: int
    negative_slope: float = 0
    expansion: int = 1


BLOCK_3X3, BLOCK_3X3_1X1 = BlockConfig(3, 3), BlockConfig(3, 1)


class ResidualBlock(nn.Sequential):
    def __init__(self, width: int, config: BlockConfig = BLOCK_3X3) -> None:
        hidden = width * config.expansion
        size = config.first_size
        # An even kernel's padding adds one row and column, which `last` removes.
        first = Conv(width, hidden, size, padding=size // 2, negative_slope=config.negative_slope)
        last = Conv(hidden, width, config.second_size)
        last.weight.data *= 0.3
        super().__init__(first, last)

    def forward(self, features: Tensor) -> Tensor:
        """Add the block's output to `features`, which inference may overwrite."""
        return self[1](self[0](features), residual=features)


def create_residual_blocks(width: int, configs: Sequence[BlockConfig]) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(width, config) for config in configs))


class CoarsePath(nn.Module):
    """A residual branch of blocks at half resolution, where a layer costs a quarter as much."""

    def __init__(self, width: int, coarse_width: int, configs: Sequence[BlockConfig]) -> None:
        super().__init__()
        self.down = Conv(width, coarse_width, 2, stride=2)
        self.blocks = create_residual_blocks(coarse_width, configs)
        self.up = Conv(coarse_width, 4 * width, 1)
        self.up.weight.data *= 0.3

    def forward(self, features: Tensor, crop_size: int = 0) -> Tensor:
        """Add the branch to `features`, omitting `crop_size` half-resolution pixels on each side."""
        coarse = crop_border(self.blocks(self.down(features)), crop_size)
        return shuffle_pixels(self.up(coarse)).add_(crop_border(features, 2 * crop_size))
