"""MMNet, the majorization-minimization network: algorithm 2 of Fischer's thesis."""

import torch
from torch import Tensor, nn

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, ResidualHead
from demosaic_cli.methods.layers.highpass import DetailFeatures, clamp_residual, split_frequencies
from demosaic_cli.methods.layers.residual import ResidualBlock
from demosaic_cli.methods.packing import pack_bayer, shuffle_pixels

ITERATIONS, WIDTH, BLOCKS = 3, 48, 2


class MMNet(Method):
    """One denoiser, applied `ITERATIONS` times. Estimates are stored as differences from bilinear.

    The denoiser preserves measured samples, so every estimate already equals (I - M) u + y.
    """

    bias_lr_scale = 1.0

    def __init__(self) -> None:
        super().__init__()
        self.base = Bilinear()
        self.head = DetailFeatures(WIDTH, in_channels=12)
        self.denoiser = nn.Sequential(*(ResidualBlock(WIDTH) for _ in range(BLOCKS)), ResidualHead(WIDTH))
        self.extrapolation = nn.Parameter(torch.tensor([i / (i + 3) for i in range(ITERATIONS)]))
        self.log_step = nn.Parameter(torch.zeros(ITERATIONS))

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        packed = pack_bayer(mosaic)
        base, (detail, mean) = self.base.interpolate(packed), split_frequencies(packed)
        centered = base - mean[:, [0, 1, 3] * 4]
        previous = estimate = torch.zeros_like(base)
        for weight, step in zip(self.extrapolation, self.log_step.exp(), strict=True):
            extrapolated = estimate + weight * (estimate - previous)
            noisy = (DETAIL_GAIN * (centered + extrapolated)).to(
                mode.dtype, memory_format=torch.channels_last
            )
            update = self.denoiser(self.head(noisy, mean.to(mode.dtype)))
            previous, estimate = estimate, clamp_residual(extrapolated + step * update, detail)
        return shuffle_pixels(base + estimate)
