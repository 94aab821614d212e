"""The output's white balance, color matrix, exposure and primaries, which merge into one matrix."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.color.spaces import SPACES
from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData

# Four pixels at a time fill a vector register, and take a third of the time.
_GROUP_SIZE = 4


@dataclass(frozen=True, eq=False)
class ApplyColorMatrix(Stage):
    matrix: np.ndarray

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        return None if is_identity(self.matrix) else self

    def merge_with(self, successor: Stage) -> Stage | None:
        return (
            ApplyColorMatrix(successor.matrix @ self.matrix)
            if isinstance(successor, ApplyColorMatrix)
            else None
        )

    @cached_property
    def _block_diagonal(self) -> Tensor:
        return torch.block_diag(*[torch.from_numpy(self.matrix.T).float()] * _GROUP_SIZE)

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        pixels = tile.values.permute(1, 2, 0)
        size = 3 * math.gcd(_GROUP_SIZE, pixels.numel() // 3)
        matrix = tile.upload_constant(self._block_diagonal[:size, :size])
        return (pixels.reshape(-1, size) @ matrix).view(pixels.shape).permute(2, 0, 1)


@dataclass(frozen=True, eq=False)
class ApplyExposure(Stage):
    """Binds to `matrix` times the exposure gain of each frame."""

    matrix: np.ndarray
    analysis: ClipAnalysis

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        return ApplyColorMatrix(self.matrix * 2 ** self.analysis.get_exposure_stops(frame)).bind_frame(frame)


def is_identity(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix - np.eye(3)).max() <= 1e-8)


def plan_color_conversion(analysis: ClipAnalysis) -> list[Stage]:
    """Convert the model's output to linear sRGB, or to camera RGB."""
    to_srgb = analysis.camera_to_srgb
    if to_srgb is None and not analysis.is_encoded and not analysis.is_unbalanced:
        analysis.notes.append("no color matrix is recorded, so camera colors are assumed to be sRGB")
    if analysis.settings.color == "camera":
        matrix = np.diag(1 / analysis.model_gains)
    else:
        matrix = (np.eye(3) if to_srgb is None else to_srgb) * (analysis.output_gains / analysis.model_gains)
    # Resolved here, so that its note is in the plan.
    analysis.get_exposure_stops(analysis.reference)
    return [ApplyColorMatrix(matrix) if analysis.settings.for_dng else ApplyExposure(matrix, analysis)]


def plan_output_primaries(analysis: ClipAnalysis) -> list[Stage]:
    space = SPACES.get(analysis.settings.color)
    return [ApplyColorMatrix(space.from_srgb)] if space else []
