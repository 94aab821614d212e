"""The classifier of red against blue sites. Does not import torch, so that `info` starts quickly."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import cv2
import numpy as np
from safetensors.numpy import load_file

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.estimation.statistics import sample_cells
from demosaic_cli.utils.resources import get_resource_path

THUMBNAIL_SIZE, GRID_SIZE = 48, 16
ODD_FEATURE_COUNT = 13
"""The number of leading features that change sign when red and blue are swapped. The others are invariant."""
_RGB_TO_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-0.5, 1, -0.5]], np.float32)
_MAX_PEDESTAL = 0.07


def score_red_blue(frame: Mosaic) -> float:
    """Return a score that is positive if the pattern of `frame` has red and blue in the right order.

    Sums the log odds of the whole frame and of its quadrants, which is more reliable than the former alone.
    """
    cells = sample_cells(frame)
    quadrants = [
        part for half in np.array_split(cells, 2, axis=1) for part in np.array_split(half, 2, axis=2)
    ]
    features = [extract_features(view, frame.transfer == "srgb") for view in (cells, *quadrants) if view.size]
    return float(compute_logits(np.stack(features), _load_weights()).sum())


@cache
def _load_weights() -> dict[str, np.ndarray]:
    weights = load_file(get_resource_path("red-blue.safetensors"))
    return {name: value.astype(np.float32) for name, value in weights.items()}


def extract_features(cells: np.ndarray, is_encoded: bool) -> np.ndarray:
    """Return features (`GRID_SIZE`², C) of the RGB `cells` (3, h, w), which are sRGB if `is_encoded`."""
    rgb = cv2.resize(cv2.merge(list(cells)), (THUMBNAIL_SIZE,) * 2, interpolation=cv2.INTER_AREA).clip(0, 1)
    rgb = rgb**2.2 if is_encoded else _subtract_pedestal(rgb)
    peak = max(float(rgb.max()), 1e-6)
    rgb = rgb / peak + 1e-3
    mean = np.array(cv2.mean(rgb)[:3], np.float32)
    # Each image has luma, red minus blue, and green minus magenta. Chroma ratios do not depend on shading.
    stored, balanced, ratios = (
        cv2.transform(values, _RGB_TO_OPPONENT)
        for values in (np.sqrt(rgb), np.sqrt(rgb * (mean.mean() / mean)), np.log(rgb + 0.01 * mean))
    )
    detail = ratios - cv2.blur(ratios, (5, 5))
    moments = _pool(cv2.merge([detail * detail[..., :1], detail[..., 1:] * detail[..., 1:2]]))
    stored, balanced, ratios = map(_pool, (stored, balanced, ratios))
    contrast = ratios - cv2.blur(ratios, (7, 7))
    # Shadows are bluer than sunlit surfaces, and highlights have the color of the illuminant.
    slopes = moments[..., 1:3] / (moments[..., :1] + 0.002)
    weights = stored[..., :1] ** 6
    highlight = (ratios * weights).sum(axis=(0, 1)) / weights.sum()
    chromas = [
        6 * stored[..., 1:],
        12 * balanced[..., 1:],
        2 * ratios[..., 1:],
        4 * (ratios - highlight)[..., 1:],
        8 * contrast[..., 1:],
        4 * slopes,
        4 * slopes.mean(axis=(0, 1)),
        3 * highlight[1:],
        3 * np.log(mean) @ _RGB_TO_OPPONENT[1:].T,
        *(_compute_hue(values[..., 1:]) for values in (ratios, ratios - highlight, contrast)),
    ]
    columns = [
        *(chroma[..., 0] for chroma in chromas),
        2 * moments[..., 4] / (moments[..., 3] + 2e-4),
        *(chroma[..., 1] for chroma in chromas),
        4 * stored[..., 0] - 2,
        3 * contrast[..., 0],
        np.log(moments[..., 0] + 1e-4) / 2 + 2,
        np.log(moments[..., 3] + 1e-4) / 2 + 3,
        np.linspace(-1, 1, GRID_SIZE)[:, None],
        2 * is_encoded - 1,
        is_encoded * np.log(peak),
    ]
    features = np.empty((len(columns), GRID_SIZE, GRID_SIZE), np.float32)
    for feature, column in zip(features, columns, strict=True):
        feature[:] = column
    return np.arcsinh(features.reshape(len(columns), -1).T)


def _subtract_pedestal(rgb: np.ndarray) -> np.ndarray:
    """Subtract from the linear `rgb` (h, w, 3) a small minimum that all channels share, as a pedestal is."""
    floors = [channel.min() for channel in cv2.split(rgb)]
    return rgb - 0.95 * min(floors) if max(floors) < min(1.25 * min(floors), _MAX_PEDESTAL) else rgb


def _compute_hue(chroma: np.ndarray) -> np.ndarray:
    """Return the direction of each vector in `chroma` (h, w, 2), fading to zero near gray."""
    return 2 * chroma / (np.hypot(chroma[..., :1], chroma[..., 1:]) + 0.03)


def _pool(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (GRID_SIZE, GRID_SIZE), interpolation=cv2.INTER_AREA)


def compute_logits(features: Any, weights: Mapping[str, Any]) -> Any:
    """Return the log odds that red and blue are not swapped, for `features` (..., positions, C).

    `features` and `weights` are either all arrays or all tensors. Swapping the two colors negates the result.
    """
    first = weights["first.weight"].T
    odd = features[..., :ODD_FEATURE_COUNT] @ first[:ODD_FEATURE_COUNT]
    even = features[..., ODD_FEATURE_COUNT:] @ first[ODD_FEATURE_COUNT:] + weights["first.bias"]
    return _score_hypothesis(even + odd, weights) - _score_hypothesis(even - odd, weights)


def _score_hypothesis(activations: Any, weights: Mapping[str, Any]) -> Any:
    """Apply the remaining layers to the first one's `activations` (..., positions, C)."""
    hidden = (activations.clip(min=0) @ weights["second.weight"].T + weights["second.bias"]).clip(min=0)
    pooled = (hidden.mean(-2) @ weights["third.weight"].T + weights["third.bias"]).clip(min=0)
    return pooled @ weights["score.weight"][0]
