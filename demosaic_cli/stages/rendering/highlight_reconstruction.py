"""Reconstruction of clipped samples from the channels that did not clip."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import CfaPattern
from demosaic_cli.estimation.rendering.highlight_color import CLIP_END, CLIP_START
from demosaic_cli.stages.base import Stage, TileData

WHITENING_START = 0.9
"""The fraction of the saturation level from which the last valid channel fades a pixel to white."""


@dataclass(frozen=True, eq=False)
class ReconstructHighlights(Stage):
    """Raises clipped samples, before any gain. Only samples near `saturation_level` are computed."""

    saturation_level: float
    period: tuple[int, int]
    differences: Tensor
    """The result (1, 3, h, w) of `estimate_color_differences` across the image area, with `white` at 1."""
    white: Tensor
    """The camera RGB (1, 3, h, w) or (1, 3, 1, 1) that a pixel gets if all of its channels clip."""

    def get_source_box(self, box: Box) -> Box:
        return box.expand_by(self.period[0] // 2)

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        inner = box.relative_to(tile.box)
        values = tile.values[:, *inner.slices]
        levels = values.amax(0) if tile.frame.is_rgb else values[0]
        threshold = WHITENING_START * self.saturation_level
        if levels.amax() < threshold:
            return values
        is_selected = levels >= threshold
        if tile.frame.is_rgb:
            rows, columns = is_selected.nonzero().T
            values[:, rows, columns] = self._reconstruct_colors(tile, values[:, rows, columns], rows, columns)
            return values
        is_white = None
        if self.white.numel() == 3:
            # The interior of a fully clipped region, such as a sky, needs no interpolation.
            context = tile.values[0, *inner.expand_by(1).slices]
            is_white = _erode_mask(context >= CLIP_END * self.saturation_level)
            is_selected ^= is_white
        rows, columns = is_selected.nonzero().T
        tile_rows, tile_columns = rows + inner.top, columns + inner.left
        colors, channels = _interpolate_colors(tile, tile_rows, tile_columns)
        colors = self._reconstruct_colors(tile, colors, tile_rows, tile_columns)
        levels[rows, columns] = colors.gather(0, channels[None])[0]
        if is_white is not None:
            white = tile._replace(box=box).broadcast_colors(self.white.flatten().numpy())
            torch.where(is_white, white.repeat(box.height // len(white), 1), levels, out=levels)
        return values

    def _reconstruct_colors(self, tile: TileData, colors: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Reconstruct `colors` (3, count), which are at these `rows` and `columns` of `tile`."""
        white, differences = (
            _sample_field(field, tile, rows, columns) for field in (self.white, self.differences)
        )
        levels, balanced = colors / self.saturation_level, colors / white
        clipping = _ramp_up(levels, CLIP_START)
        weights = 1.001 - clipping
        # Each channel is estimated from its successor and from its predecessor, as far as they are valid.
        next_weights, previous_weights = weights.roll(-1, 0), weights.roll(1, 0)
        estimates = (balanced.roll(-1, 0) + differences).lerp_(
            (balanced - differences).roll(1, 0), previous_weights / (previous_weights + next_weights)
        )
        balanced += (estimates - balanced).clamp_(min=0) * clipping
        # The valid pixels beside a highlight are its least green ones, so green's estimate tends to pink.
        red, green, blue = balanced
        green += ((red + blue) / 2 - green).clamp_(min=0) * clipping[1]
        whitening = _ramp_up(levels.amin(0), WHITENING_START) * clipping.amax(0)
        return (balanced + (1 - balanced) * whitening) * white


def _erode_mask(mask: Tensor) -> Tensor:
    """Return where all of each 3×3 window of `mask` (H + 2, W + 2) is set, as (H, W)."""
    mask = mask[:-2] & mask[1:-1] & mask[2:]
    return mask[:, :-2] & mask[:, 1:-1] & mask[:, 2:]


def _ramp_up(levels: Tensor, start: float) -> Tensor:
    return (levels - start).div_(CLIP_END - start).clamp_(0, 1)


def _sample_field(field: Tensor, tile: TileData, rows: Tensor, columns: Tensor) -> Tensor:
    """Interpolate `field` (1, 3, h, w) at these pixels of `tile`. The result broadcasts to (3, count)."""
    field, area = tile.upload_constant(field), tile.frame.image_area
    if field.numel() == 3:
        return field.view(3, 1)
    y, x = (
        ((indices + (start + 0.5)) * (2 / length) - 1).clamp_(1 / size - 1, 1 - 1 / size)
        for indices, start, length, size in zip(
            (rows, columns), tile.box.relative_to(area)[:2], area[2:], field.shape[2:], strict=True
        )
    )
    return grid_sample(field, torch.stack([x, y], dim=1)[None, None], align_corners=False)[0, :, 0]


def _interpolate_colors(tile: TileData, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """Return the RGB (3, count) and the sampled channel at these inner pixels of the CFA `tile`."""
    cfa = tile.frame.cfa.shift_origin(*tile.box[:2])
    weights, channels = map(tile.upload_constant, _create_interpolation_tables(cfa))
    row_sites, column_sites = (
        torch.arange(size, device=rows.device) % period
        for size, period in zip(tile.box[2:], cfa.period, strict=True)
    )
    sites = (row_sites * cfa.period[1]).index_select(0, rows) + column_sites.index_select(0, columns)
    samples, width = tile.values[0].flatten(), tile.box.width
    corners = (rows - 1) * width + (columns - 1)
    colors = samples.new_zeros(3, len(rows))
    for (y, x), site_weights in zip(np.ndindex(3, 3), weights, strict=True):
        neighbors = samples[y * width + x :].index_select(0, corners)
        colors.addcmul_(site_weights.gather(1, sites.expand(3, -1)), neighbors)
    return colors, channels.index_select(0, sites)


@cache
def _create_interpolation_tables(cfa: CfaPattern) -> tuple[Tensor, Tensor]:
    """Return the weights (9, 3, sites) of each site's 3×3 window, which has all colors, and its channel."""
    channels = np.array(cfa.color_indices)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(channels, 1, "wrap"), (3, 3)).reshape(-1, 1, 9)
    weights = (windows == np.arange(3)[:, None]) * np.array([1, 2, 1, 2, 1e6, 2, 1, 2, 1])
    weights = (weights / weights.sum(axis=2, keepdims=True)).T.astype(np.float32, order="C")
    return torch.from_numpy(weights), torch.from_numpy(channels.ravel())
