"""The white balance, saturation level, tone curve and exposure of a clip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from demosaic_cli.color.tone import STANDARD_RENDERING, Rendering
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.errors import SettingError
from demosaic_cli.estimation.rendering.camera_rendering import estimate_camera_rendering
from demosaic_cli.estimation.rendering.exposure import estimate_exposure_stops
from demosaic_cli.estimation.rendering.thumbnail import (
    MIN_SATURATION_LEVEL,
    Peak,
    Thumbnail,
    estimate_frame_saturation,
    find_peak,
)
from demosaic_cli.estimation.white_balance import resolve_gains
from demosaic_cli.settings import Settings, parse_temperature

# Decoding a preview is slow, so the tone curve is fitted to every third probe.
RENDERING_PROBE_STEP = 3


def _cache_by_frame[Result](function: Callable[[Mosaic], Result]) -> Callable[[Mosaic], Result]:
    """Cache the result of `function` for as long as its frame exists."""
    results: WeakKeyDictionary[Mosaic, Result] = WeakKeyDictionary()
    return lambda frame: results[frame] if frame in results else results.setdefault(frame, function(frame))


@dataclass
class ColorAnalysis:
    """Each estimate is computed on first use, and may add to `notes`."""

    probes: Sequence[Mosaic]
    settings: Settings
    notes: list[str] = field(default_factory=list, init=False)
    _saturation_levels: WeakKeyDictionary[Mosaic, float] = field(
        default_factory=WeakKeyDictionary, init=False
    )

    @property
    def reference(self) -> Mosaic:
        return self.probes[0]

    @property
    def is_encoded(self) -> bool:
        return self.reference.transfer == "srgb"

    @property
    def is_unbalanced(self) -> bool:
        """Whether white balance and baseline exposure are neither applied nor recorded."""
        return self.settings.color == "camera" and not self.settings.for_dng

    @cached_property
    def get_thumbnail(self) -> Callable[[Mosaic], Thumbnail]:
        return _cache_by_frame(Thumbnail.from_frame)

    @cached_property
    def get_peak(self) -> Callable[[Mosaic], Peak]:
        return _cache_by_frame(find_peak)

    @cached_property
    def cells(self) -> np.ndarray:
        """Linear camera RGB (3, count) of evenly spaced CFA cells, from 0 at black to 1 at white."""
        return np.hstack([self.get_thumbnail(probe).cells.reshape(3, -1) for probe in self.probes])

    @cached_property
    def model_gains(self) -> np.ndarray:
        """The white balance under which the method sees the scene: the recorded one, if there is one."""
        wb = self.settings.wb
        if isinstance(wb, str) or self.reference.profile.as_shot or self.is_encoded:
            wb = "camera"
        gains, _ = resolve_gains(self.reference, wb, lambda: self.cells)
        # Dark HDR floats are brought to the range that the networks were trained on.
        return gains / min(1, self.get_float_scale(self.reference))

    @cached_property
    def output_gains(self) -> np.ndarray:
        wb, calibration = self.settings.wb, self.reference.profile.calibration
        if (temperature := parse_temperature(wb)) is not None:
            if calibration is None:
                raise SettingError(
                    f"`wb` {wb} needs the camera's color matrix, and none is recorded; give R,G,B gains"
                )
            wb = calibration.compute_gains(temperature)
        gains, notes = resolve_gains(self.reference, wb, lambda: self.cells)
        self.notes += [] if self.is_unbalanced else notes
        return gains

    @cached_property
    def camera_to_srgb(self) -> np.ndarray | None:
        """The matrix from camera RGB, white-balanced by `output_gains`, to linear sRGB."""
        profile, (red, green, blue) = self.reference.profile, self.output_gains
        if profile.calibration is None or self.settings.wb == "camera":
            return profile.camera_to_srgb
        return profile.calibration.compute_camera_to_srgb((red, green, blue))

    def get_saturation_level(self, frame: Mosaic) -> float:
        """Return the level at which `frame` clips, as it shows or else as a probe of its white level does."""
        peers = (probe for probe in self.probes if probe.white == frame.white)
        levels = map(self._estimate_own_saturation, chain([frame], peers))
        return next((level for level in levels if level < 1), 1.0)

    def _estimate_own_saturation(self, frame: Mosaic) -> float:
        if self.is_encoded or (peak := self.get_peak(frame)).level <= MIN_SATURATION_LEVEL:
            return 1.0
        if frame not in self._saturation_levels:
            gains = np.maximum(
                self.model_gains / self.model_gains[1], self.output_gains / self.output_gains[1]
            )
            self._saturation_levels[frame] = estimate_frame_saturation(
                frame, self.get_thumbnail(frame).cells, peak, gains
            )
        return self._saturation_levels[frame]

    @cached_property
    def rendering(self) -> Rendering | None:
        """The clip's tone curve and color adjustment, if the output has any."""
        tone = self.settings.tone or ("camera" if self.settings.is_display_referred else "none")
        if tone != "camera":
            return STANDARD_RENDERING if tone == "standard" else None
        frames = [
            probe for probe in self.probes if probe.profile.preview or probe.profile.tone_curve is not None
        ]
        rendering = estimate_camera_rendering(
            (frame, self.get_thumbnail(frame), self.get_saturation_level(frame))
            for frame in frames[::RENDERING_PROBE_STEP]
        )
        if rendering is None and self.settings.tone:
            self.notes.append("no usable preview or tone curve is recorded, so no tone curve was applied")
        return rendering.remove_tint() if rendering and self.settings.wb != "camera" else rendering

    @cached_property
    def exposure_stops(self) -> float:
        """The exposure of `reference`, including its baseline exposure."""
        baseline = 0 if self.is_unbalanced else self.reference.profile.baseline_exposure
        if self.settings.exposure != "auto":
            return float(self.settings.exposure) + baseline
        colors = self.cells if self.is_unbalanced else np.hstack([*map(self._develop_cells, self.probes)])
        stops = estimate_exposure_stops(colors, self.rendering)
        self.notes.append(f"automatic exposure is {stops:+.2f} stops")
        return stops + baseline

    def _develop_cells(self, frame: Mosaic) -> np.ndarray:
        """Return the cells (3, count) of `frame` with `output_gains` and its baseline exposure."""
        balanced = self.get_thumbnail(frame).apply_gains(self.output_gains, self.get_saturation_level(frame))
        return balanced.reshape(3, -1) * 2**frame.profile.baseline_exposure

    def get_exposure_stops(self, frame: Mosaic) -> float:
        """Return the output's exposure for `frame`: the clip's, with the frame's own baseline."""
        if self.is_unbalanced:
            return self.exposure_stops
        return (
            self.exposure_stops + frame.profile.baseline_exposure - self.reference.profile.baseline_exposure
        )

    def get_float_scale(self, frame: Mosaic) -> float:
        """Return the level that is full scale for `frame`: 1, unless HDR floats are far from that range."""
        if frame.samples.dtype.kind != "f":
            return 1.0
        peak = self.get_peak(frame).level
        # The margin keeps the peak from looking clipped.
        return 1.25 * peak if peak > 1.5 else min(1.0, max(1.25 * peak, 2**-frame.profile.baseline_exposure))
