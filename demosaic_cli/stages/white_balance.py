"""White balance before the model."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData


@dataclass(frozen=True, eq=False)
class ApplyWhiteBalance(Stage):
    gains: np.ndarray

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        tile.period_rows.mul_(tile.broadcast_colors(self.gains))
        return tile.values


def plan_white_balance(analysis: ClipAnalysis) -> list[Stage]:
    return [] if set(analysis.model_gains) == {1} else [ApplyWhiteBalance(analysis.model_gains)]
