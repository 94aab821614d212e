"""The color of clipped highlights, extrapolated from the bright pixels around them."""

import cv2
import numpy as np

CLIP_START, CLIP_END = 0.96, 0.99
"""The fractions of the saturation level between which a sample goes from valid to clipped."""

# A pixel's weight is its brightness to this power, so that dark objects beside a highlight do not tint it.
_BRIGHTNESS_EXPONENT = 10
# The weights of the next coarser level of the pyramid, and of neutral at its top.
_COARSE_WEIGHT = 0.2
_NEUTRAL_WEIGHT = 0.005
# At an edge of this contrast, where a cell's samples show different objects, the weight is halved.
_EDGE_CONTRAST = 0.07


def estimate_color_differences(levels: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Return red - green, green - blue and blue - red (3, h, w) of `colors`, also where they are clipped.

    Args:
        levels: Camera RGB (3, h, w), with saturation at 1.
        colors: The same pixels, white-balanced.
    """
    is_valid = levels < CLIP_START
    brightness = levels.max(axis=0).clip(0.01, 1) ** _BRIGHTNESS_EXPONENT
    edges = cv2.morphologyEx(colors.sum(axis=0) / 3, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    weights = brightness / (1 + (edges / _EDGE_CONTRAST) ** 2) * (is_valid & np.roll(is_valid, -1, axis=0))
    differences = weights * (colors - np.roll(colors, -1, axis=0))
    return np.stack(list(map(_inpaint_values, differences, weights, strict=True)))


def _inpaint_values(weighted_values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `weighted_values` / `weights` (h, w), filled in by push-pull where the weights are small."""
    if max(weights.shape) <= 2:
        return weighted_values / (weights + _NEUTRAL_WEIGHT)
    coarse = _inpaint_values(cv2.pyrDown(weighted_values), cv2.pyrDown(weights))
    prior = cv2.pyrUp(coarse, dstsize=weights.shape[::-1])
    return (weighted_values + _COARSE_WEIGHT * prior) / (weights + _COARSE_WEIGHT)
