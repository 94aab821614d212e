"""Correction of lateral chromatic aberration in the mosaic, before the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import CfaPattern
from demosaic_cli.core.padding import repeat_sites
from demosaic_cli.estimation.aberration import RadialShift, estimate_aberration, normalize_coordinates
from demosaic_cli.estimation.green import GREEN_RADIUS, interpolate_green
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData

# Shifts are multiples of 1 / SHIFT_STEPS pixels, so that their sum with any tile's coordinates is exact.
SHIFT_STEPS = 16
# By CFA family, the weights that spread a red or blue sample over the gaps around it.
SPREAD_KERNELS = {"xtrans": (1, 6, 12, 6, 1), "quad": (1, 3, 5, 3, 1)}

Shifts = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class AlignColors(Stage):
    """Moves the encoded red and blue samples into alignment with green.

    Red and blue are too sparse to interpolate. Their difference from equally displaced green is smooth, so
    that difference is moved, and added to the undisplaced green.
    """

    shifts: dict[int, RadialShift]
    """By color index."""
    halo: int

    def get_source_box(self, box: Box) -> Box:
        return box.expand_by(self.halo)

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        samples, pattern = tile.values[0].cpu().numpy(), tile.frame.cfa.shift_origin(*tile.box[:2])
        green = interpolate_green(samples, pattern)
        for color, shift in self.shifts.items():
            _align_color(samples, green, pattern, color, partial(_compute_shifts, tile, shift))
        tile.values[0] = torch.from_numpy(samples)
        return tile.values[:, *box.relative_to(tile.box).slices]


def _compute_shifts(tile: TileData, shift: RadialShift, rows: np.ndarray, columns: np.ndarray) -> Shifts:
    """Return the downward and rightward `shift` at `rows` (H, 1) and `columns` (W,) of `tile`."""
    y, x = normalize_coordinates(tile.frame, rows + tile.box.top, columns + tile.box.left)
    scale = np.minimum(y * y + x * x, 1) * (SHIFT_STEPS * shift.cubic) + SHIFT_STEPS * shift.linear
    return np.rint(scale * y) / SHIFT_STEPS, np.rint(scale * x) / SHIFT_STEPS


def _align_color(
    samples: np.ndarray,
    green: np.ndarray,
    pattern: CfaPattern,
    color: int,
    compute_shifts: Callable[[np.ndarray, np.ndarray], Shifts],
) -> None:
    """Overwrite the `samples` (H, W) of `color`, one lattice of sites at a time."""
    period = pattern.period[0]
    rows, columns = (np.arange(size, dtype=np.float32) for size in samples.shape)
    lattices = []
    for y, x in np.argwhere(np.array(pattern.color_indices) == color).tolist():
        sites, site_rows, site_columns = (
            np.s_[y::period, x::period],
            rows[y::period, None],
            columns[x::period],
        )
        down, right = compute_shifts(site_rows, site_columns)
        samples[sites] -= cv2.remap(green, site_columns - right, site_rows - down, cv2.INTER_CUBIC)
        lattices.append((sites, site_rows + down, site_columns + right))
    if len(lattices) == 1:
        # A single lattice is a regular image, without gaps to fill.
        ((sites, target_rows, target_columns),) = lattices
        difference = np.ascontiguousarray(samples[sites])
        lattices = [(sites, (target_rows - y) / period, (target_columns - x) / period)]
    else:
        difference = _fill_gaps(samples, pattern, color)
    for sites, target_rows, target_columns in lattices:
        samples[sites] = green[sites] + cv2.remap(difference, target_columns, target_rows, cv2.INTER_CUBIC)


def _fill_gaps(values: np.ndarray, pattern: CfaPattern, color: int) -> np.ndarray:
    """Interpolate `values` (H, W) from the sites of `color` in `pattern` to all pixels."""
    kernel = np.array(SPREAD_KERNELS[pattern.family or ""], np.float32)
    is_site = (np.array(pattern.color_indices) == color).astype(np.float32)
    period = pattern.period[0]
    coverage = cv2.sepFilter2D(np.tile(is_site, (3, 3)), -1, kernel, kernel)[period:-period, period:-period]
    row_shape = period, values.shape[1]
    sparse = (values.reshape(-1, *row_shape) * repeat_sites(is_site, row_shape)).reshape(values.shape)
    filled = cv2.sepFilter2D(sparse, -1, kernel, kernel)
    filled.reshape(-1, *row_shape)[:] *= repeat_sites((1 - is_site) / coverage, row_shape)
    return np.add(filled, sparse, out=filled)


def plan_aberration(analysis: ClipAnalysis) -> list[Stage]:
    frame = analysis.reference
    if analysis.settings.chromatic_aberration != "auto":
        return []
    if any(len(set(warp.models)) > 1 for warp in frame.profile.warps):
        analysis.notes.append("chromatic aberration is corrected by the file's own lens profile")
        return []
    if frame.is_rgb:
        analysis.notes.append("chromatic aberration is not corrected: the file holds no mosaic")
        return []
    shifts = estimate_aberration(analysis.probes)
    if not shifts:
        analysis.notes.append("no lateral chromatic aberration was found")
        return []
    max_shifts = {
        ("red", "green", "blue")[color]: shift.compute_max_shift() for color, shift in shifts.items()
    }
    sizes = ", ".join(f"{name} by up to {size:.1f} px" for name, size in max_shifts.items())
    analysis.notes.append(f"chromatic aberration corrected: {sizes}")
    period = frame.cfa.period[0]
    return [AlignColors(shifts, period * math.ceil((max(max_shifts.values()) + GREEN_RADIUS + 7) / period))]
