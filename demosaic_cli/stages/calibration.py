"""Dark frame subtraction and flat field division. They apply to whole frames, before any estimate."""

from dataclasses import dataclass, replace

import numpy as np

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.errors import SettingError
from demosaic_cli.stages.hot_pixels import interpolate_samples

# A site under this fraction of the flat's mean receives no usable light, and is not amplified.
MIN_RESPONSE = 0.02
# A site whose dark signal exceeds this fraction of full scale is hot.
MIN_HOT_SIGNAL = 0.02
_DARK_SCALE_SAMPLE_COUNT = 1_000_000


@dataclass(frozen=True, eq=False)
class FrameCalibration:
    """Arrays in the shape of a frame's samples."""

    dark: np.ndarray | None
    """In the frames' units, including their black level."""
    gains: np.ndarray | None
    """The reciprocal of the linear flat field, whose mean is 1 for each color."""
    is_hot: np.ndarray | None

    def calibrate_frame(self, frame: Mosaic) -> Mosaic:
        """Return `frame` as float32 with the same levels. Clipped samples stay clipped."""
        black = frame.tile_sites(frame.site_blacks.astype(np.float32))
        signal = _decode_signal(frame, frame.samples)
        if self.dark is not None:
            signal -= _decode_signal(frame, self.dark)
        if self.gains is not None:
            signal *= self.gains
        is_clipped = frame.samples >= 0.999 * frame.white
        signal[is_clipped] = signal[is_clipped].clip(min=1)
        if frame.transfer == "srgb":
            signal = np.where(signal > 0.0031308, 1.055 * abs(signal) ** (1 / 2.4) - 0.055, signal * 12.92)
        # The flat already holds the lens shading that gain maps describe.
        profile = frame.profile if self.gains is None else replace(frame.profile, gain_maps=())
        calibrated = replace(
            frame, samples=signal * (np.float32(frame.white) - black) + black, profile=profile
        )
        # Nothing is known about the light at a hot site that clips.
        return (
            calibrated if self.is_hot is None else interpolate_samples(calibrated, self.is_hot & is_clipped)
        )


def create_calibration(
    reference: Mosaic, dark: np.ndarray | None, flat: np.ndarray | None, is_flat_calibrated: bool
) -> FrameCalibration:
    """Return the calibration by the mean frames `dark` and `flat`, in the shape and units of `reference`.

    If `is_flat_calibrated`, `flat` is linear, has no black level or dark signal, and may have any scale.
    """
    bias, is_hot, gains = np.float32(0), None, None
    if dark is not None:
        dark_signal = _decode_signal(reference, dark)
        bias = np.float32(np.median(dark_signal[::7, ::7]))
        dark_signal -= bias
        is_hot = dark_signal > MIN_HOT_SIGNAL
    if flat is not None and is_flat_calibrated:
        gains = _compute_gains(reference, flat)
    elif flat is not None:
        response = _decode_signal(reference, flat) - bias
        if dark is not None:
            response -= _estimate_dark_scale(response, dark_signal, reference.cfa.period[1]) * dark_signal
        gains = _compute_gains(reference, response)
    return FrameCalibration(dark, gains, is_hot)


def _estimate_dark_scale(flat: np.ndarray, dark: np.ndarray, period: int) -> float:
    """Return how much of `dark`, from 0 to 1, is in `flat`, whose exposure may have been much shorter.

    Compares their differences between sites that are `period` columns apart, where those of `dark` peak.
    """
    stride = 1 + dark.size // _DARK_SCALE_SAMPLE_COUNT
    flat_steps, dark_steps = (
        (values[::stride, period:] - values[::stride, :-period]).ravel() for values in (flat, dark)
    )
    is_peak = abs(dark_steps) > abs(dark_steps).max(initial=0) / 4
    return float(np.median(flat_steps[is_peak] / dark_steps[is_peak]).clip(0, 1)) if is_peak.any() else 0.0


def _compute_gains(reference: Mosaic, response: np.ndarray) -> np.ndarray:
    """Return the gains that flatten `response`, without changing the mean of any color of `reference`."""
    if reference.is_rgb:
        colors = np.broadcast_to(np.arange(3), response.shape)
    else:
        colors = reference.tile_sites(np.array(reference.cfa.color_indices, np.uint8))
    gains, area = np.ones_like(response), reference.image_area.slices
    for color in range(3):
        is_color = colors == color
        mean = response[area].mean(where=is_color[area], dtype=np.float64)
        if not mean > 0:
            raise SettingError("--flat must be brighter than the black level and --dark in every color")
        np.divide(np.float32(mean), response, out=gains, where=is_color & (response > MIN_RESPONSE * mean))
    return gains


def _decode_signal(frame: Mosaic, samples: np.ndarray) -> np.ndarray:
    """Return `samples`, in the units of `frame`, as linear float32 from 0 at black to 1 at white."""
    black = frame.tile_sites(frame.site_blacks.astype(np.float32))
    signal = (samples.astype(np.float32) - black) / (np.float32(frame.white) - black)
    if frame.transfer == "linear":
        return signal
    return np.where(signal > 0.04045, ((abs(signal) + 0.055) / 1.055) ** 2.4, signal / 12.92)
