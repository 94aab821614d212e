"""Position-dependent linear filters from the samples of any CFA family to half-resolution features."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, one_hot, pad, pixel_shuffle, pixel_unshuffle

from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv
from demosaic_cli.methods.packing import shuffle_pixels

# By CFA family: the radius and sigma, in pixels, of the window over which the local mean is fitted.
MEAN_WINDOWS = {"bayer": (2, 0.9), "xtrans": (3, 1.1), "quad": (4, 1.4)}


def create_cfa_mask(family: str) -> Tensor:
    """Return the canonical period of `family` as a one-hot mask (1, 3, period, period)."""
    return (
        one_hot(torch.tensor(CANONICAL_PATTERNS[family].color_indices), 3)
        .permute(2, 0, 1)[None]
        .float()
        .contiguous()
    )


def _create_mean_kernel(family: str) -> Tensor:
    """Return the local-mean filter of each color and phase, as a kernel (3 * period², period², 3, 3).

    Each filter is a Gaussian-weighted plane fit, so constants and linear ramps are reproduced exactly.
    """
    (radius, sigma), mask = MEAN_WINDOWS[family], create_cfa_mask(family)[0].double()
    period = mask.shape[1]
    offsets = torch.arange(3 * period).double() - period
    kernels = []
    for color_mask, row, column in product(mask.repeat(1, 3, 3), range(period), range(period)):
        dy, dx = torch.meshgrid(offsets - row, offsets - column, indexing="ij")
        in_window = torch.maximum(dy.abs(), dx.abs()) <= radius
        weights = (color_mask * in_window * (-(dy**2 + dx**2) / (2 * sigma**2)).exp()).flatten()
        basis = torch.stack([torch.ones_like(dy), dy, dx]).flatten(1)
        kernels.append(torch.linalg.solve((basis * weights) @ basis.T, basis * weights)[0].view_as(dy))
    return pixel_unshuffle(torch.stack(kernels)[:, None], period).float()


class StemOutput(NamedTuple):
    local_means: Tensor
    """float32 (B, 3C, H, W): the RGB local mean of each input channel."""
    mask: Tensor
    detail: Tensor
    """float32 (B, 1, H, W): the samples minus their local mean, times `DETAIL_GAIN`."""
    features: Tensor
    linear_residual: Tensor
    phase_embedding: Tensor


class CfaStem(nn.Module):
    mask: Tensor
    mean_kernel: Tensor

    def __init__(self, family: str, width: int) -> None:
        super().__init__()
        self.register_buffer("mask", create_cfa_mask(family), persistent=False)
        self.register_buffer("mean_kernel", _create_mean_kernel(family), persistent=False)
        self.period = period = self.mask.shape[2]
        cell_count = period // 2
        self.features = Conv(period**2, cell_count**2 * width)
        self.linear = Conv(period**2, cell_count**2 * 16, init_gain=0.0)
        self.embedding = nn.Parameter(torch.zeros(width // 2 * cell_count**2))
        # Each output is initialized from the 6×6 pixels around its own 2×2 cell.
        is_near = (torch.arange(3 * period) - period - 0.5 - 2 * torch.arange(cell_count)[:, None]).abs() < 3
        support = (is_near[:, None, :, None] & is_near[None, :, None, :]).flatten(0, 1)[:, None].float()
        self.features.weight.data *= pixel_unshuffle(support, period).repeat_interleave(width, 0) * cell_count

    def forward(self, mosaic: Tensor, dtype: torch.dtype) -> StemOutput:
        """Analyze `mosaic` (B, C, H, W), whose H and W are multiples of the period."""
        batch_size, _, height, width = mosaic.shape
        period, cell_count = self.period, self.period // 2
        repeats = batch_size, 1, height // period, width // period
        mask = self.mask.contiguous().repeat(repeats)
        packed = pad(
            pixel_unshuffle(mosaic.reshape(-1, 1, height, width), period), (1, 1, 1, 1), mode="replicate"
        )
        local_means = pixel_shuffle(conv2d(packed, self.mean_kernel).contiguous(), period)
        local_means = local_means.reshape(batch_size, -1, height, width)
        detail = DETAIL_GAIN * (mosaic[:, :1] - (local_means[:, :3] * mask).sum(1, keepdim=True))
        packed = pixel_unshuffle(detail, period).to(dtype).contiguous(memory_format=torch.channels_last)
        embedding = self.embedding.view(1, -1, cell_count, cell_count).to(dtype).permute(0, 2, 3, 1)
        return StemOutput(
            local_means,
            mask,
            detail,
            shuffle_pixels(self.features(packed), cell_count),
            shuffle_pixels(self.linear(packed), cell_count),
            embedding.repeat(batch_size, *repeats[2:], 1).permute(0, 3, 1, 2),
        )
