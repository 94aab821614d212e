"""A frame at low resolution, with the level at which its sensor saturates."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from demosaic_cli.color.curves import SRGB
from demosaic_cli.core.box import Box
from demosaic_cli.core.gain_map import compute_gains
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.estimation.statistics import estimate_saturation_level, sample_cells

# No sensor saturates below this fraction of its stated white level.
MIN_SATURATION_LEVEL = 0.5
_SHADING_GRID_SIZE = 33
_PEAK_WINDOW_RADIUS = 12


class Peak(NamedTuple):
    level: float
    """From 0 at black to 1 at white."""
    pixel: Box


class Thumbnail(NamedTuple):
    cells: np.ndarray
    """Linear camera RGB (3, h, w) across the image area, from 0 at black to 1 at white."""
    shading: np.ndarray
    """The gains of the frame's gain maps, which broadcast over `cells`."""

    @classmethod
    def from_frame(cls, frame: Mosaic) -> Thumbnail:
        cells = sample_cells(frame)
        if frame.transfer == "srgb":
            cells = SRGB.decode(torch.from_numpy(cells)).numpy()
        if not frame.profile.gain_maps:
            return cls(cells, np.ones((3, 1, 1), np.float32))
        return cls(
            cells, np.stack([cv2.resize(gains, cells.shape[:0:-1]) for gains in _sample_shading(frame)])
        )

    def apply_gains(self, gains: np.ndarray, saturation_level: float) -> np.ndarray:
        """Return `cells` with their shading and the RGB `gains`, clamped to `saturation_level`."""
        return np.minimum(
            self.cells * (self.shading * gains.astype(np.float32)[:, None, None]), saturation_level
        )


def _sample_shading(frame: Mosaic) -> np.ndarray:
    """Return the gains (3, n, n) of the gain maps of `frame` for each color, on a grid across its image."""
    area, fractions = frame.image_area, (np.arange(_SHADING_GRID_SIZE) + 0.5) / _SHADING_GRID_SIZE
    rows, columns = (
        (start + fractions * max(0, length - period)).astype(int) // period * period
        for start, length, period in zip(area[:2], area[2:], frame.cfa.period, strict=True)
    )
    if frame.is_rgb:
        return compute_gains(frame.profile.gain_maps, rows, columns, frame.cfa)
    sites = (np.argwhere(np.equal(frame.cfa.color_indices, channel))[0] for channel in range(3))
    return np.concatenate(
        [compute_gains(frame.profile.gain_maps, rows + y, columns + x, frame.cfa) for y, x in sites]
    )


def find_peak(frame: Mosaic) -> Peak:
    """Return the highest sample in the image area of `frame`."""
    area = frame.image_area
    samples = frame.samples[area.slices]
    row = int(samples.reshape(area.height, -1).max(axis=1).argmax())
    column = int(samples[row].reshape(area.width, -1).max(axis=1).argmax())
    pixel = Box(area.top + row, area.left + column, 1, 1)
    black = frame.get_site_blacks(pixel).flat[0]
    return Peak(float((samples[row, column].max() - black) / (frame.white - black)), pixel)


def estimate_frame_saturation(frame: Mosaic, cells: np.ndarray, peak: Peak, gains: np.ndarray) -> float:
    """Return the level at which `frame` clips, if white balance `gains` would turn it magenta; otherwise 1.

    A highlight that falls between the thumbnail's `cells` is found at `peak`, by its equal channels.
    """
    level = estimate_saturation_level(cells.reshape(3, -1), gains)
    if level < 1 or peak.level >= 1 or min(gains[0], gains[2]) < 1.15 * gains[1]:
        return level
    window = sample_cells(frame.extract_window(peak.pixel.expand_by(_PEAK_WINDOW_RADIUS))).reshape(3, -1)
    level = float(window.min(axis=0).max())
    return min(level, 1.0) if level > max(MIN_SATURATION_LEVEL, 0.98 * window.max()) else 1.0
