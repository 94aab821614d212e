"""Lens shading correction."""

import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.gain_map import compute_gains
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.padding import get_padded_indices
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData


class ApplyGainMaps(Stage):
    """Multiplies the samples by each frame's own gain maps."""

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        return self if frame.profile.gain_maps else None

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        frame = tile.frame
        rows, columns = map(
            get_padded_indices, box[:2], box[2:], frame.bounds[2:], frame.cfa.period, strict=True
        )
        gains = compute_gains(frame.profile.gain_maps, rows, columns, frame.cfa)
        return tile.values.mul_(torch.from_numpy(gains).to(tile.values.device))


def plan_shading(analysis: ClipAnalysis) -> list[Stage]:
    return [ApplyGainMaps()]
