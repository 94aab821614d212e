"""Lens shading corrections, as phones and drones record them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from demosaic_cli.core.cfa import NO_CFA, CfaPattern
from demosaic_cli.core.grid import Grid


@dataclass(frozen=True, eq=False)
class GainMap:
    """A 2-D grid of `gains` for the samples of a mosaic that are in `rows`, `columns` and `colors`."""

    rows: range
    columns: range
    gains: Grid
    colors: tuple[int, ...] = (0, 1, 2)
    """0 for red, 1 for green and 2 for blue."""


def compute_gains(
    gain_maps: Sequence[GainMap], rows: np.ndarray, columns: np.ndarray, cfa: CfaPattern
) -> np.ndarray:
    """Return the product (C, len(rows), len(columns)) of `gain_maps`. C is 3 for `NO_CFA`, otherwise 1."""
    site_colors = np.arange(3).reshape(3, 1, 1) if cfa == NO_CFA else np.array([cfa.color_indices])
    product = np.ones((len(site_colors), len(rows), len(columns)), np.float32)
    for gain_map in gain_maps:
        row_mask, column_mask = _is_in_range(rows, gain_map.rows), _is_in_range(columns, gain_map.columns)
        site_mask = np.isin(site_colors, gain_map.colors)[..., columns % cfa.period[1]] & column_mask
        if row_mask.any():
            excess = gain_map.gains.interpolate_region(rows[row_mask], columns) - 1
            weights = site_mask.astype(np.float32, order="C").take(rows[row_mask] % cfa.period[0], axis=1)
            product[:, row_mask] *= 1 + excess * weights
    return product


@lru_cache(maxsize=16)
def compute_peak_gain(gain_maps: tuple[GainMap, ...]) -> float:
    """Return the largest product of `gain_maps` for any color, and at least 1."""
    if not gain_maps:
        return 1.0
    rows = _get_nearby_pixels([(gain_map.gains.rows, gain_map.rows) for gain_map in gain_maps])
    columns = _get_nearby_pixels([(gain_map.gains.columns, gain_map.columns) for gain_map in gain_maps])
    return float(compute_gains(gain_maps, rows, columns, NO_CFA).max(initial=1))


def _get_nearby_pixels(axes: list[tuple[np.ndarray, range]]) -> np.ndarray:
    """Return the covered pixels nearest to the grid points, for each pair of points and covered range."""
    nearest = [
        covered.start
        + covered.step * np.rint((points - covered.start) / covered.step).clip(0, len(covered) - 1)
        for points, covered in axes
    ]
    return np.unique(np.concatenate(nearest)).astype(np.int64)


def _is_in_range(pixels: np.ndarray, covered: range) -> np.ndarray:
    return (
        (pixels >= covered.start) & (pixels < covered.stop) & ((pixels - covered.start) % covered.step == 0)
    )
