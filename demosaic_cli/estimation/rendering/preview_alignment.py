"""Registration of an embedded preview with the image that it shows."""

from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
import torch

from demosaic_cli.color.curves import SRGB
from demosaic_cli.core.box import Box

_SEARCH_SIZE = 144
_SAMPLE_SIZE = 96
# The preview's size as a fraction of the largest that fits: lens correction, then crops and digital zoom.
_CROP_SCALES = (1, 0.985, 0.97, 0.955, 0.94, *(0.92 * 0.96**step for step in range(23)))
_MIN_CORRELATION = 0.6
_ECC_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-4
_MAX_REFINEMENT = 0.04
# The standard deviation, as a fraction of the mean, under which an image has nothing to register.
_FLAT_CONTRAST = 0.03


class ColorPairs(NamedTuple):
    """The colors of the same regions in an image and in its preview."""

    scene: np.ndarray
    """Scene-linear sRGB (count, 3)."""
    display: np.ndarray
    """Display-linear sRGB (count, 3)."""
    weights: np.ndarray
    """From 0 to 1, and low at edges, where a misalignment matters."""


def match_preview(image: np.ndarray, aspect: float, preview: np.ndarray) -> ColorPairs | None:
    """Pair the colors of `image` with those of `preview`. Return None if it is blank or shows something else.

    Args:
        image: Scene-linear sRGB (h, w, 3) in float32.
        aspect: The displayed width of `image` divided by its height.
        preview: uint8 sRGB (H, W, 3). It may be cropped, or padded with black bars.
    """
    preview = _trim_black_bars(preview, aspect)
    if min(preview.shape[:2]) < 4 or preview.max() < 16 or preview.min() > 250:
        return None
    display = cv2.LUT(np.ascontiguousarray(preview), SRGB.decode(torch.linspace(0, 1, 256)).numpy())
    image = _resize_image(image, _SEARCH_SIZE, aspect)
    aligned = _align_image(image, _resize_image(display, _SEARCH_SIZE, preview.shape[1] / preview.shape[0]))
    if aligned is None:
        return None
    size = min(_SAMPLE_SIZE, max(preview.shape[:2]))
    scene, display = (
        _resize_image(pixels, size, preview.shape[1] / preview.shape[0]) for pixels in (aligned, display)
    )
    edges = cv2.morphologyEx(_compute_lightness(display), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return ColorPairs(scene.reshape(-1, 3), display.reshape(-1, 3), 1 / (1 + (edges.ravel() / 0.15) ** 2))


def _trim_black_bars(preview: np.ndarray, aspect: float) -> np.ndarray:
    """Remove the black bars, if any, that pad `preview` from `aspect` to another aspect ratio."""
    height, width = preview.shape[:2]
    rows, columns = (
        max(0, round(excess / 2)) for excess in (height - width / aspect, width - height * aspect)
    )
    trimmed = preview[rows : height - rows, columns : width - columns]
    bar_size = preview.size - trimmed.size
    bar_sum = int(preview.sum()) - int(trimmed.sum()) if bar_size else 0
    return trimmed if bar_sum < bar_size * min(20, trimmed.mean() / 2 if trimmed.size else 0) else preview


def _resize_image(image: np.ndarray, longer_side: int, aspect: float) -> np.ndarray:
    width, height = (max(2, round(longer_side * min(1, ratio))) for ratio in (aspect, 1 / aspect))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _compute_lightness(linear: np.ndarray) -> np.ndarray:
    return np.sqrt(cv2.cvtColor(linear, cv2.COLOR_RGB2GRAY).clip(0))


def _align_image(image: np.ndarray, preview: np.ndarray) -> np.ndarray | None:
    """Return the part of `image` that `preview` shows, or None if there is none. Both are linear RGB."""
    lightnesses = [_compute_lightness(pixels) for pixels in (image, preview)]
    contrasts = [values.std() / (values.mean() + 1e-9) for values in lightnesses]
    if min(contrasts) < _FLAT_CONTRAST:
        return image if max(contrasts) < 5 * _FLAT_CONTRAST else None
    # Ranks do not depend on the tone curve, but amplify the noise of an empty background.
    for image_values, preview_values in (map(_convert_to_ranks, lightnesses), lightnesses):
        if region := _find_region(image_values, preview_values):
            break
    else:
        return None
    top, left, height, width = np.divide(region, (1, 1, *preview_values.shape))
    transform, size = np.array([[width, 0, left], [0, height, top]], np.float32), preview_values.shape[::-1]
    with suppress(cv2.error):
        refined = cv2.findTransformECC(
            preview_values, image_values, transform.copy(), cv2.MOTION_AFFINE, _ECC_CRITERIA
        )[1]
        # Without enough texture, the refinement drifts.
        if np.abs((refined - transform) * [*size, 1]).max() < _MAX_REFINEMENT * _SEARCH_SIZE:
            transform = refined
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _convert_to_ranks(values: np.ndarray) -> np.ndarray:
    quantiles = np.sort(values, axis=None)[::16]
    return (np.searchsorted(quantiles, values) / len(quantiles)).astype(np.float32)


def _find_region(image: np.ndarray, preview: np.ndarray) -> Box | None:
    """Return the region of `image` (h, w) that correlates best with `preview`, or None if none does."""
    full_size = np.multiply(preview.shape, min(np.divide(image.shape, preview.shape)))
    best_score, best_region = _MIN_CORRELATION, None
    for scale in _CROP_SCALES:
        height, width = np.rint(full_size * scale).astype(int).clip(2)
        template = cv2.resize(preview, (width, height), interpolation=cv2.INTER_AREA)
        correlations = cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)
        # Among equal matches, as on a gradient, the largest and most central region is selected.
        offsets = (
            np.abs(np.indices(correlations.shape).T - np.subtract(correlations.shape, 1) / 2).sum(axis=2).T
        )
        scores = correlations - 0.05 * (1 - scale + offsets / _SEARCH_SIZE)
        top, left = np.unravel_index(scores.argmax(), scores.shape)
        if scores[top, left] > best_score:
            best_score, best_region = scores[top, left], Box(int(top), int(left), height, width)
        elif best_score > 0.95 and scale < 0.9 and scores[top, left] < best_score - 0.05:
            break
    return best_region
