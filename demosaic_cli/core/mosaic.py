"""The samples of one frame, with the tags that interpret them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import NO_CFA, CfaPattern, parse_pattern
from demosaic_cli.core.padding import crop_with_padding, repeat_sites
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.errors import SettingError, check_choice


@dataclass(frozen=True, eq=False)
class Mosaic:
    samples: np.ndarray
    """Integers or floats of shape (height, width), or (height, width, 3) for `NO_CFA`."""
    pattern: str
    """The text of a `CfaPattern`."""
    black: float | tuple[float, ...] = 0.0
    """One level, or one for each site of the top-left period in reading order."""
    white: float = 0.0
    """Includes black. By default 255 for uint8, 65535 for uint16, and 1 or 255 for floats, by their range."""
    transfer: str = "auto"
    """`linear` or `srgb`. By default sRGB-encoded for uint8 and for floats from 0 to 255, else linear."""
    profile: CameraProfile = field(default_factory=CameraProfile)

    def __post_init__(self) -> None:
        samples = np.asarray(self.samples)
        if samples.ndim != 2 + self.is_rgb or min(samples.shape) < 2:
            raise SettingError(
                f"`samples` must have one channel and at least 2×2 pixels, got shape {samples.shape}"
            )
        if samples.dtype.kind not in "uif" or (samples.dtype.kind == "f" and not np.isfinite(samples).all()):
            raise SettingError(f"`samples` must be finite numbers, got other values of type {samples.dtype}")
        check_choice("transfer", self.transfer, ("auto", "linear", "srgb"))
        white = self.white or _get_full_scale(samples)
        default_transfer = (
            "srgb" if samples.dtype == np.uint8 or (not self.white and white == 255) else "linear"
        )
        resolved = {
            "samples": samples,
            "pattern": NO_CFA if self.is_rgb else parse_pattern(self.pattern),
            "white": white,
            "transfer": default_transfer if self.transfer == "auto" else self.transfer,
        }
        for name, value in resolved.items():
            object.__setattr__(self, name, value)
        if np.size(self.black) not in (1, site_count := math.prod(self.cfa.period)):
            raise SettingError(f"`black` must have 1 or {site_count} values, got {np.size(self.black)}")
        if not self.white > self.site_blacks.max():
            raise SettingError(f"white level {self.white:g} is not above black {self.site_blacks.max():g}")

    @property
    def cfa(self) -> CfaPattern:
        return CfaPattern(self.pattern)

    @property
    def is_rgb(self) -> bool:
        return self.pattern == NO_CFA

    @cached_property
    def site_blacks(self) -> np.ndarray:
        """The black level of each site of the top-left period, in the shape of the period."""
        return np.resize(np.asarray(self.black, dtype=np.float64), self.cfa.period)

    @property
    def bounds(self) -> Box:
        return Box(0, 0, *self.samples.shape[:2])

    @property
    def image_area(self) -> Box:
        return self.profile.crop or self.bounds

    def get_site_blacks(self, box: Box) -> np.ndarray:
        """Return `site_blacks` for the period at the top-left corner of `box`."""
        return np.roll(self.site_blacks, (-box.top, -box.left), (0, 1))

    def tile_sites(self, site_values: np.ndarray) -> np.ndarray:
        """Repeat `site_values`, in the shape of the period, to an array that broadcasts over `samples`."""
        if not np.ptp(site_values):
            return site_values[:1, :1]
        return repeat_sites(site_values, self.samples.shape)

    def extract_samples(self, box: Box) -> np.ndarray:
        """Return the samples in `box`. Outside the mosaic they are padded, keeping their filter colors."""
        is_partial = any(np.less(self.samples.shape[:2], self.cfa.period))
        return crop_with_padding(
            self._complete_period() if is_partial else self.samples, box, self.cfa.period
        )

    def extract_window(self, box: Box) -> Mosaic:
        """Return the region `box` with its own pattern and black levels, without position-dependent tags."""
        return replace(
            self,
            samples=self.extract_samples(box),
            pattern=self.cfa.shift_origin(box.top, box.left),
            black=tuple(self.get_site_blacks(box).ravel()),
            profile=replace(self.profile, crop=None, gain_maps=(), warps=(), preview=None),
        )

    def _complete_period(self) -> np.ndarray:
        """Extend `samples` to at least one period, filling each new site from the nearest of its color."""
        (height, width), (period_height, period_width) = self.samples.shape, self.cfa.period
        rows, columns = np.indices((max(height, period_height), max(width, period_width)))
        sites = rows % period_height, columns % period_width
        colors, blacks = np.array(self.cfa.color_indices)[sites], self.site_blacks[sites]
        signal = self.samples - blacks[:height, :width]
        completed = np.empty(rows.shape, self.samples.dtype)
        completed[:height, :width] = self.samples
        for row, column in np.argwhere((rows >= height) | (columns >= width)):
            # Another color is a last resort, and the same color is always within 6 pixels if it was sampled.
            window = np.s_[
                max(0, row - 6) : min(height, row + 7), max(0, column - 6) : min(width, column + 7)
            ]
            distances = np.hypot(rows[window] - row, columns[window] - column)
            nearest = (distances + 100 * (colors[window] != colors[row, column])).argmin()
            value = signal[window].flat[nearest] + blacks[row, column]
            is_unsigned = completed.dtype.kind == "u"
            completed[row, column] = value.clip(0, np.iinfo(completed.dtype).max) if is_unsigned else value
        return completed


def is_normalized(samples: np.ndarray) -> bool:
    """Return whether `samples` are floats with white at 1: at most 10% of the positive ones exceed 2."""
    return samples.dtype.kind == "f" and bool(
        np.count_nonzero(samples > 2) <= np.count_nonzero(samples > 0) // 10
    )


def _get_full_scale(samples: np.ndarray) -> float:
    """Return the default white level of `samples`."""
    dtype = samples.dtype
    if dtype.kind == "f":
        if is_normalized(samples):
            return 1.0
        if (peak := samples.max()) < 256:
            return 255.0
        raise SettingError(f"floats must be from 0 to 1 or from 0 to 255, got up to {peak:g}: pass `white`")
    if dtype.kind == "i" or dtype.itemsize > 2:
        raise SettingError(f"samples of type {dtype} need a white level: pass `white`")
    return float(np.iinfo(dtype).max)
