"""Interpolation of green from green samples alone, which chromatic aberration does not disturb."""

from functools import cache

import cv2
import numpy as np

from demosaic_cli.core.cfa import CfaPattern

GREEN_RADIUS = 3
_NEIGHBOR_DISTANCE = 2.9
_CORRELATION_LENGTH = 3


def interpolate_green(samples: np.ndarray, pattern: CfaPattern) -> np.ndarray:
    """Return green at every pixel of the float32 `samples` (H, W), valid `GREEN_RADIUS` inside the border."""
    green, (height, width) = samples.copy(), pattern.period
    for kernel, sites in _compute_kernels(pattern):
        filtered = cv2.filter2D(samples, -1, kernel)
        for y, x in sites:
            green[y::height, x::width] = filtered[y::height, x::width]
    return green


@cache
def _compute_kernels(pattern: CfaPattern) -> list[tuple[np.ndarray, list[tuple[int, int]]]]:
    """Return each distinct kriging kernel over the green neighbors in `pattern`, with its sites."""
    is_green = np.array(pattern.color_indices) == 1
    size = 2 * GREEN_RADIUS + 1
    offsets = np.indices((size, size)).reshape(2, -1).T - GREEN_RADIUS
    distances = np.linalg.norm(offsets[:, None] - offsets, axis=2)
    covariance = 1e4 + (1 + distances / _CORRELATION_LENGTH) * np.exp(-distances / _CORRELATION_LENGTH)
    center = len(offsets) // 2
    kernels: dict[bytes, tuple[np.ndarray, list[tuple[int, int]]]] = {}
    for y, x in np.argwhere(~is_green).tolist():
        is_used = is_green[*((offsets + np.array([y, x])) % pattern.period).T]
        is_used &= distances[center] <= _NEIGHBOR_DISTANCE
        kernel = np.zeros(len(offsets), np.float32)
        kernel[is_used] = np.linalg.solve(covariance[np.ix_(is_used, is_used)], covariance[center, is_used])
        kernels.setdefault(is_used.tobytes(), (kernel.reshape(size, size), []))[1].append((y, x))
    return list(kernels.values())
