"""Decomposition of packed samples into a local mean and high-frequency detail."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pixel_shuffle, pixel_unshuffle

from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv
from demosaic_cli.methods.packing import create_missing_mask, crop_border


def split_frequencies(packed: Tensor, dtype: torch.dtype = torch.float32) -> tuple[Tensor, Tensor]:
    """Split `packed` (B, 4, h + 2, w + 2) into detail and local mean, each (B, 4, h, w) in `dtype`.

    The detail is multiplied by `DETAIL_GAIN`, and is zero on flat fields and linear ramps.
    """
    rows = packed[..., :-2, :].lerp(packed[..., 2:, :], 0.5).lerp_(packed[..., 1:-1, :], 0.5)
    mean = rows[..., :-2].lerp(rows[..., 2:], 0.5).lerp_(rows[..., 1:-1], 0.5)
    # The greens share a mean, because only their difference detects stripes at the Nyquist frequency.
    mean[:, 1] = mean[:, 2] = (mean[:, 1] + mean[:, 2]).mul_(0.5)
    return (crop_border(packed, 1) - mean).mul_(DETAIL_GAIN).to(dtype), mean.to(dtype)


def sum_channels(values: Tensor, copy_count: int) -> Tensor:
    """Sum `values` (B, 4, h, w) over channels. A CPU returns `copy_count` copies, to avoid a broadcast."""
    if not values.is_cpu:
        return values.sum(1, keepdim=True)
    return conv2d(values, values.new_ones(copy_count, 4, 1, 1))


class DetailFeatures(nn.Module):
    """Features of the detail in a mosaic, scaled by the local hue.

    They are proportional to the detail, so a network without biases on top of them leaves flat
    fields and ramps exactly to the bilinear base, and does not depend on exposure.
    """

    def __init__(self, width: int, in_channels: int = 4) -> None:
        super().__init__()
        self.detail = Conv(in_channels, width)
        self.hue = Conv(4, width, 1)
        self.hue.weight.data.mul_(2).add_(1)

    def forward(self, detail: Tensor, mean: Tensor) -> Tensor:
        return self.hue(mean / sum_channels(mean.abs(), 4).add_(1e-4), multiplier=self.detail(detail))


def clamp_residual(correction: Tensor, detail: Tensor) -> Tensor:
    """Clamp the packed `correction` to the summed magnitude of `detail` at each position.

    The bound is active only in flat regions, where it prevents ringing from adjacent edges.
    """
    bound = sum_channels(detail.to(correction.dtype).abs(), correction.shape[1])
    return torch.minimum(torch.maximum(correction, -bound), bound)


class BilinearBase(Bilinear):
    """The bilinear base of networks whose last layer runs at full resolution.

    Corrections are attenuated below `min_contrast`, for networks that are inexact on flat fields.
    """

    def __init__(self, min_contrast: float = 0.0) -> None:
        super().__init__()
        self.min_contrast = min_contrast

    def apply_correction(self, bilinear: Tensor, correction: Tensor, packed: Tensor) -> Tensor:
        """Add the clamped `correction` (B, 3, H, W) to the missing colors of `bilinear`."""
        packed_correction = pixel_unshuffle(correction * create_missing_mask(bilinear), 2)
        detail, mean = split_frequencies(packed)
        if self.min_contrast:
            level = sum_channels(mean.abs(), 1) + 1e-4
            contrast = (sum_channels(detail.abs(), 1) / (DETAIL_GAIN * self.min_contrast * level)).square()
            packed_correction = packed_correction * (contrast / (contrast + 1))
        return bilinear + pixel_shuffle(clamp_residual(packed_correction, detail), 2)
