"""Convolution layers that the networks share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_, pad

from demosaic_cli.methods.layers import onednn
from demosaic_cli.methods.packing import create_packed_missing_mask

# The approximate amplitude ratio of signal to detail. Networks multiply their input detail by it
# and divide their correction by it, so that bfloat16's 8 significant bits represent the detail.
DETAIL_GAIN = 8.0
# The `negative_slope` that makes a leaky ReLU the absolute value, which has no inactive units.
ABS_SLOPE = -1.0

Kernel = tuple[Tensor, Tensor | None]
"""A weight and a bias."""


class Conv(nn.Conv2d):
    """A convolution in its input's dtype, then a leaky ReLU if `negative_slope` is given.

    The default `padding` preserves the size for an odd `kernel_size`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        *,
        stride: int = 1,
        padding: int | None = None,
        bias: bool = False,
        negative_slope: float | None = None,
        init_gain: float = 1.0,
    ) -> None:
        padding = (kernel_size - 1) // 2 if padding is None else padding
        super().__init__(in_channels, out_channels, kernel_size, stride, padding, bias=bias)
        self.negative_slope = negative_slope
        self._frozen_kernels: dict[torch.dtype, Kernel] = {}
        nn.init.kaiming_normal_(
            self.weight, nonlinearity="linear" if negative_slope in (None, ABS_SLOPE) else "relu"
        )
        self.weight.data *= init_gain
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def compute_kernel(self) -> Kernel:
        """Return the effective float32 weight and bias."""
        return self.weight, self.bias

    @torch.no_grad()
    def freeze_kernel(self, dtype: torch.dtype) -> None:
        """Precompute the kernel for inputs of `dtype`. The parameters must not change or move afterward."""
        self._frozen_kernels = {dtype: self._get_kernel(dtype)}

    def _get_kernel(self, dtype: torch.dtype) -> Kernel:
        if dtype in self._frozen_kernels:
            return self._frozen_kernels[dtype]
        weight, bias = self.compute_kernel()
        return weight.to(dtype), None if bias is None else bias.to(dtype)

    def forward(
        self, features: Tensor, residual: Tensor | None = None, multiplier: Tensor | None = None
    ) -> Tensor:
        """Convolve `features`, then add `residual`, which may be overwritten, or multiply by `multiplier`.

        Both require `negative_slope` to be None.
        """
        return self._convolve(
            features, *self._get_kernel(features.dtype), self.negative_slope, residual, multiplier
        )

    def convolve_concatenated(self, parts: Sequence[Tensor]) -> Tensor:
        """Convolve the channel-wise concatenation of `parts`, without copying them if sums are fused."""
        if not onednn.can_fuse(parts[0]):
            return self(torch.cat(list(parts), dim=1))
        (weight, bias), total = self._get_kernel(parts[0].dtype), None
        for part, part_weight in zip(
            parts, weight.split([part.shape[1] for part in parts], dim=1), strict=True
        ):
            total = self._convolve(part, part_weight, bias if total is None else None, None, total, None)
        assert total is not None
        return _apply_activation(total, self.negative_slope)

    def _convolve(
        self,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        negative_slope: float | None,
        residual: Tensor | None,
        multiplier: Tensor | None,
    ) -> Tensor:
        if onednn.can_fuse(features):
            return onednn.convolve_fused(self, features, weight, bias, negative_slope, residual, multiplier)
        result = self._conv_forward(features, weight, bias)
        if residual is not None:
            return result.add_(residual)
        return _apply_activation(result, negative_slope) if multiplier is None else result * multiplier


def _apply_activation(result: Tensor, negative_slope: float | None) -> Tensor:
    if negative_slope == ABS_SLOPE:
        return result.abs()
    if negative_slope is None:
        return result
    return leaky_relu_(result, negative_slope) if negative_slope else result.relu_()


class DetailConv(Conv):
    """An unpadded first layer on `pack_bayer` output, parametrized to amplify detail over the mean."""

    def __init__(self, out_channels: int) -> None:
        super().__init__(4, out_channels, padding=0, bias=True)

    def compute_kernel(self) -> Kernel:
        level = self.weight.mean(dim=(1, 2, 3), keepdim=True)
        color = self.weight.mean(dim=(2, 3), keepdim=True)
        return DETAIL_GAIN * (self.weight - color) + 2 * (color - level) + level / 2, self.bias


class ResidualHead(Conv):
    """The last layer, which outputs the packed correction (B, 12, h, w) to the linear base."""

    gain: Tensor

    def __init__(
        self, in_channels: int, kernel_size: int = 3, *, bias: bool = False, keeps_samples: bool = True
    ) -> None:
        super().__init__(in_channels, 12, kernel_size, bias=bias)
        nn.init.zeros_(self.weight)
        channel_mask = create_packed_missing_mask() if keeps_samples else torch.ones(12)
        self.register_buffer("gain", channel_mask / DETAIL_GAIN, persistent=False)

    def compute_kernel(self) -> Kernel:
        return self.weight * self.gain.view(-1, 1, 1, 1), None if self.bias is None else self.bias * self.gain


def apply_box_blur(values: Tensor) -> Tensor:
    """Return the 3×3 mean of `values` (B, C, H, W), with replicated borders."""
    rows = pad(values, (1, 1, 1, 1), mode="replicate")
    rows = rows[..., :-2, :] + rows[..., 1:-1, :] + rows[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
