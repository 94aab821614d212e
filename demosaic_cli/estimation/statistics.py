"""Estimation of saturation, and the sample of cells from which other estimates are made."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import CfaPattern
from demosaic_cli.core.mosaic import Mosaic

MAX_CELLS = 250_000


def sample_cells(mosaic: Mosaic) -> np.ndarray:
    """Sample RGB (3, h, w) from evenly spaced CFA cells of `mosaic`, from 0 at black to 1 at white."""
    area, period = mosaic.image_area, max(2, *mosaic.cfa.period)
    height, width = (max(period, size - size % period) for size in area[2:])
    window = Box(area.top, area.left, height, width)
    samples, blacks = mosaic.extract_samples(window), mosaic.get_site_blacks(window)
    stride = period * math.ceil(math.sqrt(height * width / MAX_CELLS) / period)
    if mosaic.is_rgb:
        cells, black = samples[::stride, ::stride].transpose(2, 0, 1), blacks
    else:
        sites = _find_adjacent_rgb_sites(mosaic.cfa.shift_origin(area.top, area.left))
        cells = np.stack([samples[y::stride, x::stride] for y, x in sites])
        black = np.array([blacks[site] for site in sites]).reshape(3, 1, 1)
    return (cells.astype(np.float32) - black.astype(np.float32)) / (mosaic.white - black).astype(np.float32)


@cache
def _find_adjacent_rgb_sites(pattern: CfaPattern) -> tuple[tuple[int, ...], ...]:
    """Return the row and column of a red, a green and a blue site of `pattern` that are closest together."""
    sites = [map(tuple, np.argwhere(np.equal(pattern.color_indices, color)).tolist()) for color in range(3)]
    return min(product(*sites), key=lambda triple: np.ptp(triple, axis=0).sum())


def pool_cells(frames: Sequence[Mosaic]) -> np.ndarray:
    """Concatenate `sample_cells` of all `frames` into (3, count)."""
    return np.hstack([sample_cells(frame).reshape(3, -1) for frame in frames])


def estimate_saturation_level(cells: np.ndarray, gains: np.ndarray) -> float:
    """Return the level at which `cells` (3, count) clip, if `gains` would turn it magenta; otherwise 1."""
    red, green, blue = cells
    # A quantile, unlike the maximum, ignores hot pixels.
    peak = float(np.quantile(green, 1 - 2e-5, method="lower"))
    clipped = green >= 0.98 * peak
    has_plateau = clipped.sum() > max(8, (green >= 0.92 * peak).sum() / 2)
    if not (0.5 < peak < 0.999 and has_plateau):
        return 1.0
    red, blue = red[clipped], blue[clipped]
    is_magenta = np.minimum(red * gains[0], blue * gains[2]) > 1.01 * peak * gains[1]
    if peak < 0.75:
        # A plateau this low may be a magenta surface, unless all channels clip at it.
        is_magenta &= (abs(red - peak) < 0.02) & (abs(blue - peak) < 0.02) & (clipped.mean() < 0.9)
    return float(np.percentile(green[clipped], 10)) if is_magenta.mean() > 0.2 else 1.0
