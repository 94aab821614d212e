"""RRDBNet: algorithms 6 to 8 of Fischer's thesis."""

from torch import Tensor, nn

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.layers.conv import Conv, DetailConv, ResidualHead
from demosaic_cli.methods.layers.highpass import clamp_residual, split_frequencies
from demosaic_cli.methods.packing import crop_border, crop_center, pack_bayer, shuffle_pixels
from demosaic_cli.methods.rrdb_shape import RRDBShape

RESIDUAL_WEIGHT = 0.2


class DenseBlock(nn.Module):
    def __init__(self, shape: RRDBShape) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Conv(*widths, bias=True, negative_slope=0.2) for widths in shape.dense_layers
        )

    def forward(self, features: Tensor, crop_padding: bool) -> Tensor:
        """Transform `features`. If `crop_padding`, omit the border that zero padding has affected."""
        outputs = [features]
        for layer in self.layers:
            assert isinstance(layer, Conv)
            outputs.append(layer.convolve_concatenated(outputs))
        return _add_residual(features, crop_border(outputs[-1], crop_padding * len(self.layers)))


class ResidualInResidual(nn.ModuleList):
    def forward(self, features: Tensor, crop_padding: bool) -> Tensor:
        residual = features
        for block in self:
            residual = block(residual, crop_padding)
        return _add_residual(features, residual)


def _add_residual(features: Tensor, residual: Tensor) -> Tensor:
    return crop_center(features, *residual.shape[2:]).add(residual, alpha=RESIDUAL_WEIGHT)


class RRDBNet(Method):
    def __init__(self, shape: RRDBShape) -> None:
        super().__init__()
        self.shape = shape
        self.base = Bilinear()
        self.head = DetailConv(shape.outer)
        self.body = nn.ModuleList(
            ResidualInResidual(DenseBlock(shape) for _ in range(shape.blocks)) for _ in range(shape.groups)
        )
        self.tail = ResidualHead(shape.outer, bias=True)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed = pack_bayer(mosaic)
        features = self.head(packed).to(mode.dtype)
        for group in self.body:
            features = group(features, mode.halo > 0)
        correction = self.tail(features)
        packed = crop_center(packed, *(size + 2 for size in correction.shape[2:]))
        detail, _ = split_frequencies(packed)
        return shuffle_pixels(self.base.interpolate(packed).add_(clamp_residual(correction, detail)))
