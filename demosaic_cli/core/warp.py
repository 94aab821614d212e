"""Geometric lens corrections, as a DNG's warp opcodes record them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.grid import Grid

# Interpolation between this many points errs by 0.02 pixels for a distortion of 10% at 24 MP.
_GRID_POINT_COUNT = 257


@dataclass(frozen=True)
class LensGeometry:
    """Coordinates whose origin is the optical center, and whose unit reaches the farthest pixel of `area`."""

    area: Box
    center: tuple[float, float]
    """The row and column of the optical center, from 0 to 1 across `area`."""
    pixel_aspect: float = 1.0

    @property
    def units(self) -> tuple[float, float]:
        """The unit length in rows and in columns."""
        height, width = (
            max(center, 1 - center) * (size - 1)
            for center, size in zip(self.center, self.area[2:], strict=True)
        )
        radius = math.hypot(height, width * self.pixel_aspect)
        return radius, radius / self.pixel_aspect

    def normalize_positions(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert the mosaic's `rows` and `columns` to these coordinates."""
        (top, left, height, width), (row_unit, column_unit) = self.area, self.units
        y = (rows - top - self.center[0] * (height - 1)) / row_unit
        return y, (columns - left - self.center[1] * (width - 1)) / column_unit


@dataclass(frozen=True)
class WarpModel:
    """The distortion of one color plane. Radii are in the units of a `LensGeometry`."""

    radial: tuple[float, ...]
    """The coefficients of source radius / corrected radius, by ascending power of the corrected radius."""
    tangential: tuple[float, float] = (0.0, 0.0)
    radius_range: tuple[float, float] = (0.0, 1.0)
    is_reciprocal: bool = False
    """Whether `radial` gives corrected radius / source radius instead."""
    is_fisheye: bool = False
    """Whether `radial` gives the source radius, by ascending power of the corrected radius's arctangent."""

    def compute_ratio(self, radius: np.ndarray) -> np.ndarray:
        """Return source radius / corrected radius at each corrected `radius`."""
        radius = radius.clip(*self.radius_range).clip(1e-6)
        if self.is_fisheye:
            return np.polyval(self.radial[::-1], np.arctan(radius)) / radius
        ratio = np.polyval(self.radial[::-1], radius)
        return 1 / ratio if self.is_reciprocal else ratio


@dataclass(frozen=True)
class Warp:
    """A mapping from each pixel of the corrected image to its position in the uncorrected one."""

    models: tuple[WarpModel, ...]
    """One model for all colors, or one each for red, green and blue."""
    geometry: LensGeometry

    def compute_displacements(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the source position minus (`rows`, `columns`), in pixels, with shape (models, 2, ...)."""
        (y, x), (row_unit, column_unit) = (
            self.geometry.normalize_positions(rows, columns),
            self.geometry.units,
        )
        squared_radius = x * x + y * y
        displacements = []
        for model in self.models:
            stretch, (first, second) = model.compute_ratio(np.sqrt(squared_radius)) - 1, model.tangential
            vertical = stretch * y + first * (squared_radius + 2 * y * y) + 2 * second * x * y
            horizontal = stretch * x + second * (squared_radius + 2 * x * x) + 2 * first * x * y
            displacements.append((vertical * row_unit, horizontal * column_unit))
        return np.array(displacements)


@lru_cache(maxsize=8)
def sample_displacements(warp: Warp) -> Grid:
    """Return the displacements of `warp` as a grid with values of shape (models, 2, rows, columns)."""
    return Grid.from_function(warp.compute_displacements, warp.geometry.area, _GRID_POINT_COUNT)
