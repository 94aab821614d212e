"""Transfer functions on tensors. All preserve negative values, since noise extends below black."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor

from demosaic_cli.color.spaces import SRGB_CURVE, LogCurve, PowerCurve

# The root curve is linear below this signal level, so that its slope at black is finite.
ROOT_TOE = 2.0**-14
_SRGB_TOE = SRGB_CURVE.toe


class TransferFunction(NamedTuple):
    """A pair of functions from linear light to encoded values, and back."""

    encode: Callable[[Tensor], Tensor]
    decode: Callable[[Tensor], Tensor]


def _apply_power_in_place(values: Tensor, exponent: float) -> Tensor:
    """Raise the positive `values` to `exponent`, twice as fast as `pow`."""
    return values.log_().mul_(exponent / math.log(2)).exp2_()


def _encode_srgb(linear: Tensor) -> Tensor:
    # log1p is twice as fast as log, and above the toe it is exact enough for 16 bits.
    exponent = (linear - 1).clamp_(min=_SRGB_TOE - 1).log1p_().mul_(1 / 2.4 / math.log(2))
    # Each branch is the greater one outside its domain, and `clamp` is faster than `where`.
    return (exponent.add_(math.log2(1.055)).exp2_() - 0.055).clamp_(max=linear * 12.92)


def _decode_srgb(encoded: Tensor) -> Tensor:
    power = _apply_power_in_place((encoded.clamp(min=_SRGB_TOE * 12.92) + 0.055).div_(1.055), 2.4)
    return power + encoded.sub(_SRGB_TOE * 12.92).clamp_(max=0).div_(12.92)


def _apply_signed_power(values: Tensor, exponent: float) -> Tensor:
    return _apply_power_in_place(values.abs().clamp_(min=1e-30), exponent).copysign_(values)


def _create_segmented_curve(
    upper: TransferFunction, toe: float, encoded_toe: float, slope: float
) -> TransferFunction:
    """Return `upper` above the point (`toe`, `encoded_toe`), continued below it by a line of `slope`."""
    return TransferFunction(
        lambda linear: upper.encode(linear.clamp(min=toe)) + (linear - toe).clamp_(max=0).mul_(slope),
        lambda encoded: (
            upper.decode(encoded.clamp(min=encoded_toe)) + (encoded - encoded_toe).clamp_(max=0).div_(slope)
        ),
    )


def create_transfer_function(curve: PowerCurve | LogCurve) -> TransferFunction:
    """Return the functions that encode and decode with a color space's `curve`."""
    if curve == SRGB_CURVE:
        return SRGB
    if isinstance(curve, LogCurve):
        stops, offset, toe = curve
        logarithm = TransferFunction(
            lambda linear: linear.log2_().add_(offset).div_(stops),
            lambda encoded: encoded.mul_(stops).sub_(offset).exp2_(),
        )
        tangent_slope = 1 / (stops * toe * math.log(2))
        return _create_segmented_curve(logarithm, toe, (math.log2(toe) + offset) / stops, tangent_slope)
    gamma, offset, slope, toe = curve
    if not toe:
        return TransferFunction(
            partial(_apply_signed_power, exponent=1 / gamma), partial(_apply_signed_power, exponent=gamma)
        )
    power = TransferFunction(
        lambda linear: _apply_power_in_place(linear, 1 / gamma).mul(1 + offset).sub_(offset),
        lambda encoded: _apply_power_in_place(encoded.add_(offset).div_(1 + offset), gamma),
    )
    return _create_segmented_curve(power, toe, toe * slope, slope)


def create_root_curve(toe: float | Tensor) -> TransferFunction:
    """Return a signed square-root transfer function that is linear below the signal level `toe`."""
    return TransferFunction(
        lambda linear: linear / linear.abs().add_(toe).sqrt_().add(toe**0.5),
        lambda encoded: encoded.abs().add_(2 * toe**0.5).mul_(encoded),
    )


SRGB = TransferFunction(_encode_srgb, _decode_srgb)
# The networks' encoding of linear samples. A power law maps an exposure change to a constant factor.
ROOT = create_root_curve(ROOT_TOE)
