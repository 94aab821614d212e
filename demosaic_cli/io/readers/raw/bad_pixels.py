"""Interpolation of the samples that a RAW file marks as defective."""

from itertools import product

import numpy as np

from demosaic_cli.core.cfa import NO_CFA, CfaPattern

# In every supported CFA, each sample has neighbors of its own color within this distance.
_RADIUS = 2


def repair_bad_pixels(samples: np.ndarray, is_bad: np.ndarray, cfa: CfaPattern, max_passes: int = 1) -> None:
    """Replace, in place, the `samples` (H, W, C) in the mask `is_bad` (H, W) from same-color neighbors.

    Each pass repairs the samples that have a valid neighbor, so a wide defect needs several.
    """
    colors = np.zeros((1, 1)) if cfa == NO_CFA else np.array(cfa.color_indices)
    (height, width), (period_height, period_width) = is_bad.shape, cfa.period
    rows, columns = np.divmod(np.flatnonzero(is_bad), width)
    is_bad = is_bad.copy()
    for _ in range(max_passes):
        if not len(rows):
            return
        own_colors = colors[rows % period_height, columns % period_width]
        sums = np.zeros((len(rows), samples.shape[2]), np.float32)
        total_weights = np.zeros((len(rows), 1), np.float32)
        for row_offset, column_offset in product(range(-_RADIUS, _RADIUS + 1), repeat=2):
            y, x = (rows + row_offset).clip(0, height - 1), (columns + column_offset).clip(0, width - 1)
            is_valid = (colors[y % period_height, x % period_width] == own_colors) & ~is_bad[y, x]
            weights = is_valid[:, None] / np.float32(max(1, row_offset**2 + column_offset**2) ** 2)
            sums += weights * samples[y, x]
            total_weights += weights
        is_repaired = total_weights[:, 0] > 0
        means, repaired = (
            sums[is_repaired] / total_weights[is_repaired],
            (rows[is_repaired], columns[is_repaired]),
        )
        samples[repaired] = means if samples.dtype.kind == "f" else np.rint(means)
        is_bad[repaired] = False
        rows, columns = rows[~is_repaired], columns[~is_repaired]
