"""`fast-denoise`: a three-scale network that denoises as it demosaics."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv, ResidualHead, apply_box_blur
from demosaic_cli.methods.layers.highpass import clamp_residual, split_frequencies, sum_channels
from demosaic_cli.methods.layers.residual import BLOCK_3X3, BLOCK_3X3_1X1, create_residual_blocks
from demosaic_cli.methods.packing import crop_border, pack_bayer, shuffle_pixels, unshuffle_pixels

WIDTH, LEVELS = 32, ((64, 2), (96, 2))

BlockFactory = Callable[[int, int], nn.Module]
"""Creates a sequence of blocks, given their width and count."""


def _create_3x3_blocks(width: int, count: int) -> nn.Module:
    return create_residual_blocks(width, [BLOCK_3X3] * count)


class PyramidLevel(nn.Module):
    """A half-resolution branch on the features and on that resolution's frequency band of the image.

    Chroma noise is mostly low-frequency. `levels` holds a width and a block count for this resolution and
    each coarser one. `maps` are downsampled too, and passed to the blocks.
    """

    def __init__(
        self, outer_width: int, levels: Sequence[tuple[int, int]], create_blocks: BlockFactory
    ) -> None:
        super().__init__()
        (width, count), *coarser_levels = levels
        self.down, self.band = Conv(outer_width, width, 2, stride=2), Conv(4, width)
        self.before = create_blocks(width, count // 2)
        self.inner = PyramidLevel(width, coarser_levels, create_blocks) if coarser_levels else None
        self.after = create_blocks(width, count - count // 2)
        self.up = Conv(width, 4 * outer_width, 1)
        self.up.weight.data *= 0.3

    def forward(self, features: Tensor, samples: Tensor, *maps: Tensor) -> Tensor:
        samples, *pooled_maps = (avg_pool2d(values, 2) for values in (samples, *maps))
        bandpass = (DETAIL_GAIN * (samples - apply_box_blur(samples))).to(
            features, memory_format=torch.channels_last
        )
        coarse = self.before(self.band(bandpass, residual=self.down(features)), *pooled_maps)
        if self.inner:
            coarse = self.inner(coarse, samples, *pooled_maps)
        return shuffle_pixels(self.up(self.after(coarse, *pooled_maps))).add_(features)


class JointMethod(Method):
    """Joint denoising and demosaicing. The second input channel is the noise standard deviation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.base = Bilinear()
        self.head, self.hue, self.noise = Conv(4, width), Conv(4, width, 1), Conv(8, width, 1)
        self.hue.weight.data.add_(1)
        self.noise.weight.data *= 0.3
        self.tail = ResidualHead(width, keeps_samples=False)

    def run_backbone(
        self, features: Tensor, samples: Tensor, offset_mean: Tensor, noise_std: Tensor
    ) -> Tensor:
        """Transform `features`. `offset_mean` is the local mean plus `noise_std / 2`."""
        raise NotImplementedError

    def forward(self, noisy: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed = pack_bayer(noisy[:, :1])
        detail, mean = split_frequencies(packed, mode.dtype)
        noise_std = (DETAIL_GAIN * unshuffle_pixels(noisy[:, 1:])).to(mode.dtype)
        offset_mean = mean + noise_std / 2
        hue = self.hue(offset_mean / sum_channels(offset_mean.abs(), 4).add_(1e-4))
        # The mean is informative about noise only near black, where the signal cannot be negative.
        noise = torch.cat([noise_std, torch.minimum(2 * mean, noise_std)], dim=1)
        features = self.noise(noise, residual=self.head(detail, multiplier=hue))
        correction = self.tail(self.run_backbone(features, crop_border(packed, 1), offset_mean, noise_std))
        return shuffle_pixels(self.base.interpolate(packed).add_(clamp_residual(correction, detail)))


class Denoiser(JointMethod):
    """A bias-free denoiser of residual blocks."""

    def __init__(self) -> None:
        super().__init__(WIDTH)
        self.octave = PyramidLevel(WIDTH, LEVELS, _create_3x3_blocks)
        self.fine = create_residual_blocks(WIDTH, [BLOCK_3X3_1X1] * 2)

    def run_backbone(
        self, features: Tensor, samples: Tensor, offset_mean: Tensor, noise_std: Tensor
    ) -> Tensor:
        return self.fine(self.octave(features, samples))
