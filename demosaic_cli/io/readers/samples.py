"""Converting decoded pixels to the samples of a mosaic."""

from itertools import product
from pathlib import Path

import numpy as np

from demosaic_cli.core.cfa import CANONICAL_PATTERNS, CfaPattern
from demosaic_cli.errors import FileError

COLOR_IMAGE_CAUSE = "is a full-color image, not a mosaic"
_COMMON_PERIOD = 12
"""A multiple of the period of every CFA family."""
_MIN_SIGNED_OFFSET = 256


def parse_pattern_tag(text: object) -> CfaPattern | None:
    """Return the pattern whose letters are `text`, or None if it belongs to no CFA family."""
    pattern = CfaPattern(str(text).strip().upper())
    return pattern if pattern.isalpha() and pattern.family else None


def extract_mosaic_channel(path: Path, pixels: np.ndarray) -> tuple[np.ndarray, str | None]:
    """Return the mosaic (H, W) stored in `pixels` (H, W) or (H, W, C), and its pattern if that is evident.

    RGB channels must be equal, or zero outside their own CFA sites. `path` is used in the error message.
    """
    if pixels.ndim == 2:
        return pixels, None
    if pixels.shape[2] < 3:
        return np.ascontiguousarray(pixels[..., 0]), None
    red, green, blue = (np.ascontiguousarray(pixels[..., channel]) for channel in range(3))
    maximum, minimum = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    # A round trip through YUV makes equal channels differ by up to two 8-bit levels.
    tolerance = 2 * np.iinfo(pixels.dtype).max // 255 if pixels.dtype.kind == "u" else 0
    if (maximum - minimum).max() <= min(tolerance, abs(maximum.max()) // 64):
        return green, None
    if matches := _match_sparse_patterns(pixels[..., :3]):
        return red + green + blue, matches[0] if len(matches) == 1 else None
    raise FileError(path, COLOR_IMAGE_CAUSE)


def _match_sparse_patterns(pixels: np.ndarray) -> list[CfaPattern]:
    """Return the patterns of the first CFA family outside whose sites `pixels` (H, W, 3) are all zero."""
    offsets = range(_COMMON_PERIOD)
    rows = np.stack([pixels[top::_COMMON_PERIOD].any(axis=0) for top in offsets])
    is_nonzero = np.stack([rows[:, left::_COMMON_PERIOD].any(axis=1) for left in offsets], axis=1)
    ys, xs, colors = np.nonzero(is_nonzero)
    for canonical in CANONICAL_PATTERNS.values():
        height, width = canonical.period
        shifts = {canonical.shift_origin(*origin) for origin in product(range(height), range(width))}
        matches = [p for p in shifts if (np.array(p.color_indices)[ys % height, xs % width] == colors).all()]
        if matches:
            return matches
    return []


def estimate_signed_offset(samples: np.ndarray) -> int:
    """Return the power of two that makes signed integer `samples` non-negative.

    Returns 0 for other types, and if the negative values are only noise around a subtracted black level.
    """
    if samples.dtype.kind != "i":
        return 0
    depth = -int(samples.min())
    return 1 << (depth - 1).bit_length() if depth > max(samples.max() / 4, _MIN_SIGNED_OFFSET) else 0


def convert_samples(samples: np.ndarray, signed_offset: int = 0) -> np.ndarray:
    """Convert `samples` to native uint8, uint16 or finite float32, adding `signed_offset` to signed ones."""
    if samples.dtype.kind == "f" or samples.itemsize > 2:
        with np.errstate(over="ignore", invalid="ignore"):
            values = samples.astype(np.float32)
        values[~np.isfinite(values)] = 0
        return values + signed_offset if signed_offset else values
    if samples.dtype.kind == "i":
        return (samples.astype(np.int32) + signed_offset).clip(min=0).astype(f"u{samples.itemsize}")
    return np.ascontiguousarray(samples, f"u{samples.itemsize}")
