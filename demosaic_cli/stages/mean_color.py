"""Restoration of the mean color after denoising."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from demosaic_cli.color.curves import TransferFunction
from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData, bind_stages, get_source_boxes, run_stages
from demosaic_cli.utils.tensors import convert_to_tensor

# A multiple of every CFA period.
CELL_SIZE = 12
WINDOW_CELLS = 5
# The fraction of samples at or below black up to which strength 1 is unbiased, without and with clipping.
MAX_BLACK_FRACTION, MAX_CLIPPED_FRACTION = 0.12, 0.005


@dataclass(frozen=True, eq=False)
class RestoreMeanColor(Stage):
    """Adds to linear RGB the local mean of its difference from the samples, which noise does not bias.

    A denoiser corrects for the shift in the mean that encoding and clipping give to noise of the stated
    level. If the real level differs, that correction shifts the shadows instead.
    """

    sensor_stages: Sequence[Stage]
    curve: TransferFunction
    """The encoding of the result of `sensor_stages`."""
    toe: float
    """The signal level below which noise exceeds the signal."""

    def bind_frame(self, frame: Mosaic) -> Stage:
        return replace(self, sensor_stages=bind_stages(self.sensor_stages, frame))

    def get_source_box(self, box: Box) -> Box:
        return box.expand_by(CELL_SIZE * WINDOW_CELLS // 2).align_to_grid((0, 0), CELL_SIZE)

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        boxes = get_source_boxes(self.sensor_stages, tile.box)
        stored = convert_to_tensor(tile.values.device, tile.frame.extract_samples(boxes[0]))
        samples = self.curve.decode(run_stages(self.sensor_stages, stored[None], boxes, tile.frame)[:1])
        mean = _average_cells(tile.values)
        level = mean.abs()
        # Comparing the same sites cancels aliasing. Near black, the bias of the other sites matters more.
        shadow_weight = (level / (2 * self.toe)).square_().add_(1).reciprocal_()
        error = _average_sites(samples, tile) - _average_sites(tile.values, tile).lerp_(mean, shadow_weight)
        # The weights keep the larger errors of bright cells out of adjacent shadows.
        weight = (level + self.toe).pow_(-2)
        correction = avg_pool2d(error * weight, WINDOW_CELLS, 1) / avg_pool2d(weight, WINDOW_CELLS, 1)
        upsampled = interpolate(correction[None], scale_factor=CELL_SIZE, mode="bilinear")[0]
        inner = tile.box.expand_by(-CELL_SIZE * (WINDOW_CELLS // 2))
        return (
            tile.values[:, *box.relative_to(tile.box).slices] + upsampled[:, *box.relative_to(inner).slices]
        )


def _average_cells(values: Tensor) -> Tensor:
    """Average `values` (C, H, W) over squares of `CELL_SIZE`, faster than `avg_pool2d`."""
    return values.unflatten(1, (-1, CELL_SIZE)).mean(dim=2).unflatten(2, (-1, CELL_SIZE)).mean(dim=3)


def _average_sites(values: Tensor, tile: TileData) -> Tensor:
    """Average `values` (1 or 3, H, W) over each color's sites in each cell of `tile`, to (3, h, w)."""
    masks = torch.stack([tile.broadcast_colors(color) for color in np.eye(3)])[:, None]
    period = masks.shape[2]
    period_means = values.unflatten(1, (-1, CELL_SIZE // period, period)).mean(dim=2)
    sums, counts = (
        rows.sum(dim=2).unflatten(2, (-1, CELL_SIZE)).sum(dim=3) for rows in (period_means * masks, masks)
    )
    return sums / counts


def plan_mean_color(analysis: ClipAnalysis, sensor_stages: Sequence[Stage]) -> list[Stage]:
    """Plan the restoration for a denoiser whose input comes from `sensor_stages`."""
    if not analysis.noise:
        return []
    max_fraction = MAX_BLACK_FRACTION if analysis.cells.min() < 0 else MAX_CLIPPED_FRACTION
    # The network for the other CFA families darkens shadows by up to 7% even at strength 1.
    is_unbiased = analysis.denoise_strength == 1 and analysis.reference.cfa.family == "bayer"
    if is_unbiased and (analysis.cells <= 0).mean() <= max_fraction:
        # The samples' local mean would only add noise.
        return []
    return [RestoreMeanColor(sensor_stages, analysis.model_curve, float(analysis.curve_toe))]
