"""Black and white levels."""

from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData


class NormalizeLevels(Stage):
    """Maps each frame's black level to 0 and its white level to 1."""

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        black = tile.frame.get_site_blacks(box)
        tile.period_rows.sub_(tile.broadcast_sites(black)).mul_(
            tile.broadcast_sites(1 / (tile.frame.white - black))
        )
        return tile.values


def plan_levels(analysis: ClipAnalysis) -> list[Stage]:
    return [NormalizeLevels()]
