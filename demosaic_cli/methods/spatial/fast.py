"""`fast` and `tiny`: a small two-scale network on detail that is normalized by its local amplitude."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool1d, max_pool2d

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import LearnedFilter
from demosaic_cli.methods.layers.highpass import split_frequencies
from demosaic_cli.methods.layers.quantized import QuantizedConv2d, QuantizedResidualBlock, prepare_activations
from demosaic_cli.methods.layers.quantized_backbone import WIDTH, QuantizedBackbone
from demosaic_cli.methods.packing import (
    convert_to_channels_last,
    crop_border,
    crop_center,
    pack_bayer,
    shuffle_pixels,
    unshuffle_pixels,
)

# The size, in packed pixels, of the max pooling that estimates the local amplitude.
POOL_SIZE = 4
# Prevents ringing in flat regions next to a high-contrast edge.
MAX_SCALE_TO_DETAIL_RATIO = 16
# Maps the peak detail of a gray region close to the limit of the uint8 range.
INPUT_GAIN = 6.4


class FastNet(Method):
    """Normalization keeps activations in the uint8 range and makes the network exposure-invariant."""

    bias_lr_scale = 0.3

    def __init__(self, is_tiny: bool = False) -> None:
        super().__init__()
        # A learned base reduces the correction, and so its quantization error.
        self.base = LearnedFilter()
        self.head = QuantizedConv2d(12, WIDTH, bias=True)
        if is_tiny:
            self.first: nn.Module = nn.Identity()
            self.body = QuantizedBackbone((2, 2), last_width=32, bias=True, coarse_width=32, fine_sizes=())
        else:
            self.first = QuantizedResidualBlock(WIDTH, 1, bias=True, expansion=2)
            self.body = QuantizedBackbone((2, 2, 2, 1), last_width=48, bias=True)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        height, width = (size // 2 - mode.halo for size in mosaic.shape[2:])
        # With a halo, the outermost pooling windows replace the padding.
        packed = crop_border(unshuffle_pixels(mosaic), POOL_SIZE - 1) if mode.halo else pack_bayer(mosaic)
        # Reductions across channels are several times as fast in channels-first memory.
        detail, mean = split_frequencies(packed.contiguous(), packed.dtype)
        magnitudes = detail.abs()
        local_amplitude = _compute_local_amplitude(magnitudes)
        # An even radius keeps the downsampling phase. The head consumes 1 more in int8, and pads in floats.
        body_radius = self.body.receptive_radius + self.body.receptive_radius % 2
        receptive_radius = body_radius + (1 if mode.use_int8 else 2) if mode.halo else 0
        cropped = (
            crop_center(values, height + 2 * receptive_radius, width + 2 * receptive_radius)
            for values in (detail, mean, local_amplitude)
        )
        features = self.first(self.head(self._encode_input(mode, *cropped)))
        correction = crop_center(self.body(features), height, width)
        bound = magnitudes.sum(1, keepdim=True).mul_(MAX_SCALE_TO_DETAIL_RATIO)
        normalization_scale = crop_center(torch.minimum(local_amplitude, bound), height, width)
        base = self.base.interpolate(crop_center(packed, height + 2, width + 2))
        return shuffle_pixels(base.addcmul_(correction, normalization_scale))

    def _encode_input(
        self, mode: ExecutionMode, detail: Tensor, mean: Tensor, local_amplitude: Tensor
    ) -> Tensor:
        """Return `detail / local_amplitude` times each color's fraction of `mean`: (B, 12, h, w)."""
        gain = INPUT_GAIN / mean.abs().sum(1, keepdim=True).add_(1e-4).mul_(local_amplitude)
        color_gains = torch.cat([mean[:, :2], mean[:, 3:]], dim=1).mul_(gain)
        return convert_to_channels_last(
            prepare_activations(mode, self.training, detail[:, None], color_gains[:, :, None]).flatten(1, 2)
        )


def _compute_local_amplitude(magnitudes: Tensor) -> Tensor:
    """Return a smooth, approximate upper bound (B, 1, h, w) of `magnitudes` (B, 4, h, w)."""
    rows = magnitudes.amax(1).unflatten(1, (-1, POOL_SIZE)).amax(2)
    peaks = max_pool2d(max_pool1d(rows, POOL_SIZE)[:, None], 3, 1, 1)
    smooth = avg_pool2d(peaks, 3, 1, 1, count_include_pad=False).add_(1e-6)
    return interpolate(smooth, scale_factor=POOL_SIZE, mode="bilinear")
