"""The private torch operators of inference. Without them, layers run on public float operators."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from demosaic_cli.methods.packing import is_cpu_inference

# Padding, dilation and groups of the int8 convolutions.
_INT8_GEOMETRY = (0, 0), (1, 1), 1
# Int8 weights are laid out for an input of this size. A much smaller one reorders them on each call.
_TYPICAL_INPUT_SIZE = 256


@cache
def _has_operators(namespace: str, *names: str) -> bool:
    operators = getattr(torch.ops, namespace)
    return torch.backends.mkldnn.is_available() and all(hasattr(operators, name) for name in names)


def has_native_bfloat16() -> bool:
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def has_int8_convolution() -> bool:
    has_avx2 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return has_avx2 and _has_operators("onednn", "qconv_prepack", "qconv2d_pointwise")


def can_fuse(features: Tensor) -> bool:
    """Return whether `convolve_fused` applies to `features`. It saves a pass, but has no gradient."""
    return (
        is_cpu_inference(features)
        and _has_operators(
            "mkldnn", "_convolution_pointwise", "_convolution_pointwise_", "_is_mkldnn_bf16_supported"
        )
        and (features.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def convolve_fused(
    layer: nn.Conv2d,
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    negative_slope: float | None,
    residual: Tensor | None,
    multiplier: Tensor | None,
) -> Tensor:
    """Convolve with the geometry of `layer`, then add into `residual`, multiply or apply a leaky ReLU."""
    kernel = weight, bias, layer.padding, layer.stride, layer.dilation, layer.groups
    operators = torch.ops.mkldnn
    if residual is not None:
        return operators._convolution_pointwise_.binary(residual, features, *kernel, "add", 1, None, [], None)
    if multiplier is not None:
        return operators._convolution_pointwise.binary(
            features, multiplier, *kernel, "mul", None, None, [], None
        )
    activation = "none" if negative_slope is None else "leaky_relu" if negative_slope else "relu"
    return operators._convolution_pointwise(
        features, *kernel, activation, [negative_slope] * bool(negative_slope), ""
    )


class Int8Kernel(NamedTuple):
    weight: Tensor
    scales: Tensor
    zero_points: Tensor
    stride: tuple[int, ...]


def pack_int8_kernel(weight: Tensor, scales: Tensor, stride: tuple[int, ...]) -> Int8Kernel:
    """Lay out the int8 `weight` for `convolve_int8`. `scales` has one factor per output channel."""
    shape = 1, weight.shape[1], _TYPICAL_INPUT_SIZE, _TYPICAL_INPUT_SIZE
    packed = torch.ops.onednn.qconv_prepack(weight, scales, 1.0, 0, stride, *_INT8_GEOMETRY, shape)
    return Int8Kernel(packed, scales, torch.zeros_like(scales).long(), stride)


def convolve_int8(
    features: Tensor,
    kernel: Int8Kernel,
    bias: Tensor,
    output_dtype: torch.dtype | None,
    residual: Tensor | None = None,
    residual_gain: float = 1.0,
) -> Tensor:
    """Convolve uint8 `features` without padding, into `output_dtype` or, for None, into uint8.

    `residual` is multiplied by `residual_gain`, added, and overwritten with the result.
    """
    inputs, options = (features, 1.0, 0, *kernel[:3]), (kernel.stride, *_INT8_GEOMETRY, 1.0, 0, output_dtype)
    operator = torch.ops.onednn.qconv2d_pointwise
    if residual is None:
        return operator.default(*inputs, bias, *options, "none", [], "")
    return operator.binary(*inputs, residual, bias, *options, residual_gain, 0, "sum", None, None, [], None)
