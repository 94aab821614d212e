"""The noise level input of the denoising models."""

from dataclasses import dataclass

import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.profile import Noise
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData


@dataclass(frozen=True)
class AppendNoiseMap(Stage):
    """Appends each sample's noise standard deviation as a second channel, which later gains scale too."""

    noise: Noise

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        noise_std = tile.values.clamp(min=0).mul_(self.noise.shot).add_(self.noise.read).sqrt_()
        return torch.cat([tile.values, noise_std])


def plan_noise_map(analysis: ClipAnalysis) -> list[Stage]:
    return [AppendNoiseMap(analysis.noise)] if analysis.noise else []
