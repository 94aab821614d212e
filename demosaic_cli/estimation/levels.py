"""Estimation of the bit depth and the black pedestal of samples whose file records neither."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.estimation.statistics import sample_cells

BIT_DEPTHS = (10, 12, 14, 16)
# The intervals between the values of 14, 12, 10 and 8 bits that are shifted or scaled to 16.
_ALIGNED_STEPS = (4, 16, 64, 256, 257)
# With fewer distinct values, as in a test chart, a regular interval may be a coincidence.
_MIN_DISTINCT_VALUES = 16
_MIN_PEDESTAL = 1 / 512


@dataclass
class SampleRange:
    """The values that occur in any number of frames of uint16 or of floats."""

    peak: int = 0
    is_present: np.ndarray = field(default_factory=lambda: np.zeros(2**16, bool))
    """For each uint16 value."""

    def add_samples(self, samples: np.ndarray) -> None:
        self.peak = max(self.peak, int(samples.max()))
        if samples.dtype == np.uint16:
            self.is_present |= cv2.calcHist([samples], [0], None, [2**16], [0, 2**16]).ravel() > 0

    @property
    def is_full(self) -> bool:
        """Whether integers already need 16 bits, so that further frames cannot change the bit depth."""
        return bool(self.is_present[2 ** BIT_DEPTHS[-2] :].any())

    @property
    def step(self) -> int:
        """The interval between values that were widened from a lower bit depth, or 1."""
        steps = np.diff(np.flatnonzero(self.is_present))
        if len(steps) < _MIN_DISTINCT_VALUES or steps.min() not in _ALIGNED_STEPS:
            return 1
        is_regular = not (steps % steps.min()).any() or np.median(steps) <= steps.min() + 1
        return int(steps.min()) if is_regular else 1

    def estimate_bit_depth(self) -> int:
        """Return the least depth that holds the values, or 16 if they are aligned to the top of 16 bits."""
        if self.peak >= 2**16:
            # Calibration leaves the highlights of 16-bit data somewhat above white.
            return 16 if self.peak < 2**17 else self.peak.bit_length()
        depths = BIT_DEPTHS if self.is_present.any() else (8, *BIT_DEPTHS)
        bits = next(depth for depth in depths if self.peak < 2**depth)
        # A full 8 bits inside 10 or 12 are likelier than a frame whose maximum is four stops under white.
        is_top_aligned = self.step > 1 and (bits > 12 or 2**bits // self.step < 256)
        return 16 if is_top_aligned else bits


def estimate_pedestal(frames: Sequence[Mosaic]) -> float | None:
    """Return the sample value of the darkest areas of `frames`, if it is clearly above their black level."""
    floor = min(estimate_floor(sample_cells(frame)) for frame in frames)
    black = frames[0].site_blacks.mean()
    return float(black + floor * (frames[0].white - black)) if floor > _MIN_PEDESTAL else None


def estimate_floor(cells: np.ndarray) -> float:
    """Return the level of the darkest areas of the darkest channel of `cells` (3, h, w), without noise."""
    return min(float(np.quantile(cv2.blur(channel, (3, 3)), 0.001)) for channel in cells)
