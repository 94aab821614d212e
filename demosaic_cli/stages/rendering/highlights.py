"""Clipped highlights: reconstructed where the output can show them, and otherwise clamped to neutral."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.estimation.rendering.highlight_color import CLIP_START, estimate_color_differences
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData
from demosaic_cli.stages.rendering.highlight_reconstruction import ReconstructHighlights

# The factor by which a fully clipped pixel may be raised above its recorded level to become white.
MAX_WHITENING_GAIN = 8
# Floats above this multiple of their white level come from merged exposures, which do not clip there.
MAX_CLIPPED_FLOAT_LEVEL = 2


@dataclass(frozen=True, eq=False)
class ClipHighlights(Stage):
    """Clamps red, green and blue to `limits`, so that saturated regions are neutral in the output."""

    limits: np.ndarray

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        samples = tile.period_rows if tile.frame.is_rgb else tile.period_rows[0]
        samples.clamp_(max=tile.broadcast_colors(self.limits))
        return tile.values


@dataclass(frozen=True, eq=False)
class ClipInvisibleHeadroom(Stage):
    """Binds to `ClipHighlights` for the frames whose output cannot show levels above saturation."""

    analysis: ClipAnalysis

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        analysis = self.analysis
        if is_headroom_visible(analysis, frame):
            return None
        return ClipHighlights(
            analysis.get_saturation_level(frame) * analysis.model_gains / analysis.output_gains
        )


@dataclass(frozen=True, eq=False)
class RecoverVisibleHeadroom(Stage):
    """Binds to `ReconstructHighlights` for the frames that clip and whose output can show the result."""

    analysis: ClipAnalysis

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        analysis = self.analysis
        # Gain maps move the saturation level below a DNG's white level, where an editor would not find it.
        if not (
            frame.profile.gain_maps if analysis.settings.for_dng else is_headroom_visible(analysis, frame)
        ):
            return None
        level, peak = analysis.get_saturation_level(frame), analysis.get_peak(frame).level
        if peak < CLIP_START * level or (frame.samples.dtype.kind == "f" and peak > MAX_CLIPPED_FLOAT_LEVEL):
            return None
        cells, shading = analysis.get_thumbnail(frame)
        gains = shading * analysis.output_gains.astype(np.float32)[:, None, None]
        recorded_white = level * gains.max(axis=0)
        white = np.clip(
            compute_white_level(analysis, frame), recorded_white, MAX_WHITENING_GAIN * recorded_white
        )
        camera_white = (white / gains).astype(np.float32)
        fields = estimate_color_differences(cells / level, cells / camera_white), camera_white
        return ReconstructHighlights(
            level, frame.cfa.period, *(torch.from_numpy(field[None]).float() for field in fields)
        )


def compute_white_level(analysis: ClipAnalysis, frame: Mosaic) -> float:
    """Return the level of white-balanced samples of `frame` that is white in the output.

    In an output without an upper limit, exposure scales white along with everything else.
    """
    if analysis.settings.for_dng:
        return 0.0
    is_bounded = analysis.settings.is_bounded or analysis.rendering
    stops = analysis.get_exposure_stops(frame) if is_bounded else frame.profile.baseline_exposure
    return (analysis.rendering.neutral_white_level if analysis.rendering else 1) * 2.0**-stops


def is_headroom_visible(analysis: ClipAnalysis, frame: Mosaic) -> bool:
    """Return whether the output of `frame` depends on its white-balanced levels above saturation."""
    if analysis.is_encoded:
        return False
    if analysis.rendering or not analysis.settings.is_bounded:
        return True
    return compute_white_level(analysis, frame) > analysis.get_saturation_level(frame)


def plan_reconstruction(analysis: ClipAnalysis) -> list[Stage]:
    return [] if analysis.is_encoded or analysis.is_unbalanced else [RecoverVisibleHeadroom(analysis)]


def plan_clipping(analysis: ClipAnalysis) -> list[Stage]:
    return [] if analysis.settings.color == "camera" else [ClipInvisibleHeadroom(analysis)]
