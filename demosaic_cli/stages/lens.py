"""The lens corrections that follow demosaicing: geometric warps, and headroom for the shading gains."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.warp import Warp, sample_displacements
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData, get_source_boxes, run_stages
from demosaic_cli.stages.color_conversion import ApplyColorMatrix
from demosaic_cli.utils.tensors import convert_to_tensor

_BICUBIC_RADIUS = 2


@dataclass(frozen=True)
class ApplyWarp(Stage):
    """Resamples bicubically. Positions outside the warp's area take the value at its edge."""

    warp: Warp

    def get_source_box(self, box: Box) -> Box:
        grid = sample_displacements(self.warp)
        # Interpolated positions have their extremes on the edges of `box` or on grid lines.
        rows = np.unique(np.r_[-np.inf, grid.rows, np.inf].clip(box.top, box.top + box.height - 1))
        columns = np.unique(np.r_[-np.inf, grid.columns, np.inf].clip(box.left, box.left + box.width - 1))
        y, x = self._compute_source_positions(rows, columns)
        top, left = math.floor(y.min()), math.floor(x.min())
        extent = Box(top, left, math.ceil(y.max()) + 1 - top, math.ceil(x.max()) + 1 - left)
        return extent.expand_by(_BICUBIC_RADIUS).intersect_with(self.warp.geometry.area)

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        y, x = self._compute_source_positions(np.r_[box.slices[0]], np.r_[box.slices[1]])
        y -= tile.box.top
        x -= tile.box.left
        planes = tile.values.unflatten(0, (len(self.warp.models), -1))
        if planes.is_cpu:
            return _remap_planes(planes, y, x)
        scales = planes.new_tensor([2 / (tile.box.width - 1), 2 / (tile.box.height - 1)])
        grid = convert_to_tensor(planes.device, np.stack([x, y], axis=-1)).mul_(scales).sub_(1)
        return functional.grid_sample(planes, grid, "bicubic", "border", align_corners=True).flatten(0, 1)

    def _compute_source_positions(
        self, rows: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the source rows and the source columns, each (models, len(rows), len(columns))."""
        top, left, height, width = self.warp.geometry.area
        y, x = sample_displacements(self.warp).interpolate_region(rows, columns).swapaxes(0, 1)
        y += rows[:, None].astype(np.float32)
        x += columns.astype(np.float32)
        return y.clip(top, top + height - 1, out=y), x.clip(left, left + width - 1, out=x)


def _remap_planes(planes: Tensor, rows: np.ndarray, columns: np.ndarray) -> Tensor:
    """Sample `planes` (N, C, H, W) at `rows` and `columns` (N, h, w), faster than `grid_sample` does."""
    import cv2

    resampled = [
        cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        for pixels, y, x in zip(planes.permute(0, 2, 3, 1).contiguous().numpy(), rows, columns, strict=True)
    ]
    return torch.from_numpy(np.dstack(resampled)).permute(2, 0, 1)


@dataclass(frozen=True)
class ApplyFrameWarps(Stage):
    """Applies each frame's own warps, in order."""

    stages: tuple[ApplyWarp, ...] = ()

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        return ApplyFrameWarps(tuple(map(ApplyWarp, frame.profile.warps))) if frame.profile.warps else None

    def get_source_box(self, box: Box) -> Box:
        return get_source_boxes(self.stages, box)[0]

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        return run_stages(self.stages, tile.values, get_source_boxes(self.stages, box), tile.frame)


@dataclass(frozen=True, eq=False)
class ScaleToDngRange(Stage):
    """Maps the highest level that a frame can have to a DNG's white. The baseline exposure compensates."""

    analysis: ClipAnalysis

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        level = self.analysis.get_dng_white_level(frame)
        return None if level == 1 else ApplyColorMatrix(np.eye(3) / level)


def plan_lens_correction(analysis: ClipAnalysis) -> list[Stage]:
    return [ApplyFrameWarps(), *([ScaleToDngRange(analysis)] if analysis.settings.for_dng else [])]
