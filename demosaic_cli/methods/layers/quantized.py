"""Layers with 8-bit activations, which x86 processors convolve two to four times as fast as floats.

Float inputs are padded as usual. uint8 inputs are not, so the output is smaller than the input.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.layers import onednn
from demosaic_cli.methods.layers.conv import ABS_SLOPE, Conv, ResidualHead
from demosaic_cli.methods.packing import crop_center

# A uint8 activation is ZERO_POINT + INVERSE_SCALE * value.
ZERO_POINT, INVERSE_SCALE = 128, 64


def quantize_activations(scaled_features: Tensor) -> Tensor:
    """Convert `scaled_features`, the values times `INVERSE_SCALE`, to uint8. Overwrites the argument."""
    # Round first: bfloat16 cannot represent fractions near ZERO_POINT. The int16 step doubles the speed.
    return scaled_features.round_().clamp_(-ZERO_POINT, 255 - ZERO_POINT).short().byte().add_(ZERO_POINT)


def apply_relu(features: Tensor) -> Tensor:
    return features.clamp_(min=ZERO_POINT) if features.dtype == torch.uint8 else features.relu()


def apply_fake_quantization(features: Tensor) -> Tensor:
    """Clamp and round float `features` to the uint8 grid, with a straight-through gradient."""
    features = _clamp_to_range(features)
    return features + ((features * INVERSE_SCALE).round() / INVERSE_SCALE - features).detach()


def _clamp_to_range(features: Tensor) -> Tensor:
    return features.clamp(-ZERO_POINT / INVERSE_SCALE, (255 - ZERO_POINT) / INVERSE_SCALE)


def prepare_activations(
    mode: ExecutionMode, is_training: bool, features: Tensor, gain: Tensor | float = 1.0
) -> Tensor:
    """Multiply `features` by `gain` and convert them to the input type of `QuantizedConv2d`.

    Returns uint8 if `mode.use_int8`, else `mode.dtype`, clamped to the same range and rounded if
    `is_training`.
    """
    if mode.use_int8:
        return quantize_activations(features * (gain * INVERSE_SCALE))
    return (apply_fake_quantization if is_training else _clamp_to_range)(features * gain).to(mode.dtype)


class QuantizedConv2d(Conv):
    """A `Conv` whose weights are rounded to int8 in every mode. Its only activation is the absolute value."""

    def __init__(
        self,
        *args: Any,
        quantize_output: bool = True,
        negate_weights: bool = False,
        residual_gain: float = 1.0,
        **kwargs: Any,
    ) -> None:
        """Pass `args` and `kwargs` to the float layer.

        Args:
            quantize_output: Whether uint8 input gives uint8 output.
            negate_weights: Whether the input is an absolute value, which uint8 stores negated.
            residual_gain: The multiplier of `residual` in `forward`.
        """
        super().__init__(*args, **kwargs)
        self.quantize_output, self.negate_weights = quantize_output, negate_weights
        self.residual_gain = residual_gain

    def compute_kernel(self) -> tuple[Tensor, Tensor | None]:
        weight, bias = super().compute_kernel()
        integers, scales = _quantize_weights(weight.detach())
        return weight + (integers * scales - weight).detach(), bias

    def forward(  # type: ignore[override]
        self, features: Tensor, residual: Tensor | None = None, output_dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Convolve `features` and add `residual`, which is center-cropped if `features` are uint8.

        `output_dtype` applies when `features` are uint8 and `quantize_output` is false.
        """
        if features.dtype == torch.uint8:
            return self._convolve_int8(features, residual, None if self.quantize_output else output_dtype)
        if residual is not None and self.residual_gain != 1:
            residual = residual * self.residual_gain
        result = super().forward(features, residual)
        return apply_fake_quantization(result) if self.training and self.quantize_output else result

    @cached_property
    def _packed_kernel(self) -> tuple[onednn.Int8Kernel, Tensor, Tensor]:
        """The oneDNN kernel, the bias without a residual, and the bias with one.

        `ZERO_POINT` is folded into the biases, which is faster than passing it to the operator.
        """
        weight, bias = super().compute_kernel()
        integers, scales = _quantize_weights(-weight if self.negate_weights else weight)
        zero_response = ZERO_POINT * integers.sum(dim=(1, 2, 3)) * scales.flatten()
        offset = (0 if bias is None else INVERSE_SCALE * bias) - zero_response
        gain, zero_point = (1.0, ZERO_POINT) if self.quantize_output else (1 / INVERSE_SCALE, 0)
        kernel = onednn.pack_int8_kernel(integers.char(), gain * scales.flatten(), self.stride)
        int8_bias = gain * offset + zero_point
        return kernel, int8_bias, int8_bias - zero_point * self.residual_gain

    def _convolve_int8(
        self, features: Tensor, residual: Tensor | None, output_dtype: torch.dtype | None
    ) -> Tensor:
        kernel, bias, residual_bias = self._packed_kernel
        if residual is not None:
            height, width = (size - self.kernel_size[0] + 1 for size in features.shape[2:])
            residual = crop_center(residual, height, width).contiguous(memory_format=torch.channels_last)
            return onednn.convolve_int8(
                features, kernel, residual_bias, output_dtype, residual, self.residual_gain
            )
        result = onednn.convolve_int8(features, kernel, bias, output_dtype)
        if self.negative_slope == ABS_SLOPE:
            # Reinterpreted as int8, ZERO_POINT + x has the magnitude ZERO_POINT - |x|.
            result.view(torch.int8).abs_()
        return result


def _quantize_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return `weight` as integers in [-127, 127], and the scale of each output channel."""
    # Without VNNI, the products of each two input channels are added in 16 bits, and must not overflow.
    pairs = weight[:, ::2] + weight[:, 1::2]
    scales = torch.cat([weight, pairs], dim=1).abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
    return (weight / scales).round(), scales


class QuantizedResidualHead(QuantizedConv2d, ResidualHead):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, quantize_output=False, **kwargs)


class QuantizedBlock(nn.Sequential):
    """A convolution with an absolute value, then `second`, which must have `negate_weights` set."""

    def __init__(self, in_channels: int, second: QuantizedConv2d, bias: bool) -> None:
        kernel_size = second.kernel_size[0]
        # For floats, an even kernel's padding adds one row and column, which `second` removes.
        first = QuantizedConv2d(
            in_channels,
            second.in_channels,
            kernel_size,
            padding=kernel_size // 2,
            bias=bias,
            negative_slope=ABS_SLOPE,
        )
        second.weight.data *= 0.3
        super().__init__(first, second)


class QuantizedResidualBlock(QuantizedBlock):
    def __init__(self, width: int, kernel_size: int, bias: bool, expansion: int = 1) -> None:
        second = QuantizedConv2d(expansion * width, width, kernel_size, bias=bias, negate_weights=True)
        super().__init__(width, second, bias)

    def forward(self, features: Tensor) -> Tensor:
        """Add the block's output to `features`, which inference may overwrite."""
        return self[1](self[0](features), residual=features)
