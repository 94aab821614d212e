"""The two-scale backbone of `fast` and `motion`."""

from collections.abc import Sequence

from torch import Tensor, nn

from demosaic_cli.methods.layers.quantized import (
    QuantizedBlock,
    QuantizedConv2d,
    QuantizedResidualBlock,
    QuantizedResidualHead,
)
from demosaic_cli.methods.packing import crop_center, shuffle_pixels

WIDTH, COARSE_WIDTH = 32, 48


class QuantizedBackbone(nn.Module):
    """Maps features (B, WIDTH, h, w) to a packed correction. Without `bias`, zero maps to zero."""

    def __init__(
        self,
        coarse_sizes: Sequence[int],
        last_width: int,
        bias: bool,
        coarse_width: int = COARSE_WIDTH,
        fine_sizes: Sequence[int] = (2, 1),
    ) -> None:
        """Create one residual block for each kernel size, 1 or 2, in `coarse_sizes` and `fine_sizes`."""
        super().__init__()
        self.receptive_radius = 2 * coarse_sizes.count(2) + fine_sizes.count(2) + 1
        """The packed pixels that the int8 path removes from each side."""
        self.down = QuantizedConv2d(WIDTH, coarse_width, 2, stride=2, bias=bias)
        self.coarse = nn.Sequential(
            *(QuantizedResidualBlock(coarse_width, size, bias, 2 // size) for size in coarse_sizes)
        )
        self.up = QuantizedConv2d(coarse_width, 4 * WIDTH, 1, bias=bias)
        # The coarse path has a low amplitude, so it is quantized at half the step size.
        self.skip = QuantizedConv2d(WIDTH, WIDTH, 1, residual_gain=0.5)
        self.fine = nn.Sequential(
            *(QuantizedResidualBlock(WIDTH, size, bias, 2 // size) for size in fine_sizes)
        )
        self.last = QuantizedBlock(WIDTH, QuantizedResidualHead(last_width, 2, negate_weights=True), bias)
        self.tail = QuantizedResidualHead(WIDTH, 1, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        coarse = shuffle_pixels(self.up(self.coarse(self.down(features))))
        features = self.fine(self.skip(crop_center(features, *coarse.shape[2:]), residual=coarse))
        correction = self.last(features)
        return correction.add_(crop_center(self.tail(features), *correction.shape[2:]))
