"""The tone curve."""

from dataclasses import dataclass, replace
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from demosaic_cli.color.curves import SRGB
from demosaic_cli.color.spaces import SPACES
from demosaic_cli.color.tone import Rendering
from demosaic_cli.core.box import Box
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData
from demosaic_cli.stages.color_conversion import ApplyColorMatrix, is_identity
from demosaic_cli.stages.transfer import Encode

# With this many steps, the nearest entry is exact enough for 16 bits.
_MAX_INDEX = 2**18


@dataclass(frozen=True, eq=False)
class ApplyToneCurves(Stage):
    """Replaces each value with the entry of `tables` at its square root, and applies `output_matrix`."""

    tables: Tensor
    """The sRGB-encoded outputs (3, `_MAX_INDEX` + 1) of red, green and blue."""
    output_matrix: ApplyColorMatrix
    negative_slope: float
    """The gain of negative values, which are the colors outside sRGB. 0 clips them."""
    is_output_encoded: bool = False

    def merge_with(self, successor: Stage) -> Stage | None:
        is_mergeable = successor == Encode(SRGB) and not (self.negative_slope or self.is_output_encoded)
        return replace(self, is_output_encoded=True) if is_mergeable else None

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        rows = tile.values.permute(1, 2, 0).reshape(box.height, -1)
        negative = rows.clamp(max=0).view(box.height, -1, 3).permute(2, 0, 1) if self.negative_slope else None
        # NaN passes the first clamp, and the plan reports it afterwards.
        indices = rows.clamp_(0, _MAX_INDEX**2).sqrt_().int().clamp_(0, _MAX_INDEX)
        indices += (torch.arange(3, dtype=torch.int32, device=rows.device) * self.tables.shape[1]).repeat(
            box.width
        )
        entries = tile.upload_constant(self.tables).view(-1).index_select(0, indices.view(-1))
        tile = tile._replace(values=entries.view(box.height, -1, 3).permute(2, 0, 1))
        encoded = self.output_matrix.process_tile(tile, box).clamp_(0, 1)
        if self.is_output_encoded:
            return encoded
        linear = SRGB.decode(encoded)
        return linear if negative is None else linear.add_(negative, alpha=self.negative_slope)


@lru_cache(maxsize=1)
def _create_tables(rendering: Rendering) -> Tensor:
    roots = interpolate(
        torch.from_numpy(rendering.curves[None]).float(), _MAX_INDEX + 1, mode="linear", align_corners=True
    )
    return SRGB.encode(roots[0].square_())


def plan_tone(analysis: ClipAnalysis) -> list[Stage]:
    """Render in sRGB's primaries, so that the result looks the same in every output space."""
    if not (rendering := analysis.rendering):
        return []
    scale = _MAX_INDEX**2 / rendering.white_level
    is_wide_gamut = not is_identity(SPACES[analysis.settings.color].from_srgb)
    return [
        ApplyColorMatrix(rendering.input_matrix * scale),
        ApplyToneCurves(
            _create_tables(rendering), ApplyColorMatrix(rendering.output_matrix), is_wide_gamut / scale
        ),
    ]
