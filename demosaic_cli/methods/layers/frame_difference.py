"""Features of the differences between a target frame and its aligned context frames."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from demosaic_cli.methods.layers.conv import Conv, apply_box_blur
from demosaic_cli.methods.layers.residual import BlockConfig, ResidualBlock
from demosaic_cli.methods.packing import unshuffle_pixels

FRAME_CHANNELS, DIFFERENCE_CHANNELS = 32, 24


class DifferenceFeatures(NamedTuple):
    """The output of `DifferenceEncoder`, at half resolution."""

    scale: Tensor
    """The local amplitude of the target's detail, by which the differences are divided."""
    image_features: Tensor
    """Features of the target."""
    frames: Iterator[Tensor]
    """`FRAME_CHANNELS` per context frame, computed lazily for cache locality. The first
    `DIFFERENCE_CHANNELS` are the frame minus the target, then that difference times the sampling mask."""


def pack_parts(parts: Sequence[Tensor]) -> Tensor:
    """Concatenate `parts` (B, C, H, W), and pack them into half resolution."""
    return unshuffle_pixels(torch.cat(list(parts), dim=1))


class DifferenceEncoder(nn.Module):
    """Differences, divided by the local detail amplitude and then bounded.

    They are exposure-invariant, and saturate at scene cuts and flow errors.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.picture = nn.Sequential(
            Conv(16, width, bias=True, negative_slope=0), Conv(width, width, 1, bias=True)
        )

    def forward(
        self,
        target: Tensor,
        context: Tensor,
        dtype: torch.dtype,
        pack: Callable[[Sequence[Tensor]], Tensor] = pack_parts,
    ) -> DifferenceFeatures:
        """Encode `target` (B, 3, H, W) and `context` (B, N, 6, H, W). `pack` joins a frame's four parts."""
        mean = apply_box_blur(_downsample_2x(target))
        detail, level = target - _upsample_2x(mean), _sum_colors(mean.abs()) / 3
        scale = apply_box_blur(_downsample_2x(_sum_colors(detail.abs()))) / 3 + 0.01 * level + 1e-4
        inverse_scale = _upsample_2x(scale).reciprocal_()
        hue = mean / (level + 1e-4) - 1
        scene = torch.cat([2 * hue, 2 * scale / (level + scale)], dim=1)
        target_inputs = (
            unshuffle_pixels((detail * inverse_scale).to(dtype)),
            scene.to(dtype, memory_format=torch.channels_last),
        )
        image_features = self.picture(torch.cat(target_inputs, dim=1))
        gain = 2 * inverse_scale

        def compare_frame(frame: Tensor) -> Tensor:
            warped, mask = frame[:, :3], frame[:, 3:].to(dtype)
            # Equals tanh(x / 2) / 2, and is three times as fast.
            bounded = (warped - target).mul_(gain).sigmoid_().sub_(0.5)
            difference = bounded.to(dtype).mul_(8 * _sum_colors(mask))
            mismatch = _sum_colors(difference.abs()).div_(3)
            red, _, blue = mask.split(1, dim=1)
            return pack((difference, (difference * mask).mul_(2), (3 * red).sub_(blue), mismatch))

        return DifferenceFeatures(scale, image_features, map(compare_frame, context.unbind(1)))


class AlignmentEncoder(DifferenceEncoder):
    def __init__(self, width: int, block_config: BlockConfig) -> None:
        super().__init__(width)
        self.compare = Conv(FRAME_CHANNELS, width)
        self.judge = ResidualBlock(width, block_config)

    def compute_gate_features(self, frame: Tensor, image_features: Tensor) -> Tensor:
        """Return the features from which the weight of `frame`, one of `frames`, is computed."""
        return self.judge(self.compare(frame).add_(image_features).relu_())


def _sum_colors(values: Tensor) -> Tensor:
    """Sum `values` (..., 3, H, W) over the colors, several times as fast as `Tensor.sum`."""
    red, green, blue = values.split(1, dim=-3)
    return (red + green).add_(blue)


def _downsample_2x(values: Tensor) -> Tensor:
    rows = values[..., ::2, :] + values[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def _upsample_2x(values: Tensor) -> Tensor:
    return interpolate(values, scale_factor=2)
