"""Smooth functions of the pixel position, stored as samples on a coarse grid."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from demosaic_cli.core.box import Box


class Grid(NamedTuple):
    """Interpolated bilinearly between its points, and constant beyond the outermost ones."""

    values: np.ndarray
    """float32 (..., len(rows), len(columns))."""
    rows: np.ndarray
    """The ascending position of each grid row, in the mosaic's pixels."""
    columns: np.ndarray

    @classmethod
    def from_function(
        cls, function: Callable[[np.ndarray, np.ndarray], np.ndarray], area: Box, point_count: int
    ) -> Self:
        """Evaluate `function(rows, columns)` at `point_count` × `point_count` points that span `area`."""
        rows = np.linspace(area.top, area.top + area.height - 1, point_count)
        columns = np.linspace(area.left, area.left + area.width - 1, point_count)
        return cls(function(*np.meshgrid(rows, columns, indexing="ij")).astype(np.float32), rows, columns)

    def interpolate_region(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the values (..., len(rows), len(columns)) at every combination of `rows` and `columns`."""
        # A matrix product would be shorter, but starts BLAS threads within each tile's worker.
        (top, bottom, row_weights), (left, right, column_weights) = self._find_neighbors(rows, columns)
        first = top.min()
        band = self.values[..., first : bottom.max() + 1, :]
        band = band[..., left] * (1 - column_weights) + band[..., right] * column_weights
        band = np.ascontiguousarray(band)
        result = np.diff(band, axis=-2, append=band[..., -1:, :]).take(top - first, axis=-2)
        result *= row_weights[:, None]
        result += band.take(top - first, axis=-2)
        return result

    def interpolate_points(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the values of a 2-D grid at the positions (`rows`, `columns`), which have equal shapes."""
        (top, bottom, row_weights), (left, right, column_weights) = self._find_neighbors(rows, columns)
        upper, lower = (
            self.values[row, left] * (1 - column_weights) + self.values[row, right] * column_weights
            for row in (top, bottom)
        )
        return upper + (lower - upper) * row_weights

    def _find_neighbors(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield for each axis the grid indices before and after each position, and the latter's weight."""
        for pixels, points in (rows, self.rows), (columns, self.columns):
            weights, before = np.modf(np.interp(pixels, points, np.arange(len(points))))
            indices = before.astype(np.intp)
            yield indices, np.minimum(indices + 1, len(points) - 1), weights.astype(np.float32)
