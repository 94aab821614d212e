"""The metadata that a camera records with its samples."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.gain_map import GainMap
from demosaic_cli.core.warp import Warp

Gains = tuple[float, float, float]


def normalize_gains(multipliers: Sequence[float]) -> Gains | None:
    """Scale the first three `multipliers` so that green is 1. Return None unless all are positive."""
    red, green, blue = multipliers[:3]
    return (red / green, 1.0, blue / green) if all(0 < m < math.inf for m in multipliers[:3]) else None


class Noise(NamedTuple):
    """A sample x, from 0 at black to 1 at white, has noise of variance `shot` x + `read`."""

    shot: float
    read: float


class ExifMetadata(NamedTuple):
    """EXIF values by tag number, grouped by the IFD that they are written to, and other per-frame facts."""

    ifd0: Mapping[int, Any] = {}
    exif: Mapping[int, Any] = {}
    serial_numbers: Mapping[int, Any] = {}
    gps: Mapping[int, Any] = {}
    owner_name: str | None = None
    """The camera owner's name. Private, like `serial_numbers` and `gps`."""
    timecode: str | None = None
    """SMPTE timecode as `HH:MM:SS:FF`, or `HH:MM:SS;FF` for drop-frame counting."""
    reel_name: str | None = None
    frame_rate: Fraction | None = None
    fits_cards: tuple[tuple[str, Any, str], ...] = ()
    """The key, value and comment of each card of a FITS header."""
    fingerprint: str | None = None
    """A digest of the source and the settings, which identifies an output when a batch is resumed."""


class ColorCalibration(Protocol):
    """A camera's color response as a function of the illuminant."""

    def compute_gains(self, kelvin: float) -> Gains:
        """Return the white balance gains, with green at 1, for the color temperature `kelvin`."""

    def compute_camera_to_srgb(self, gains: Gains) -> np.ndarray:
        """Return the matrix (3, 3) from camera RGB, white-balanced by `gains`, to linear sRGB."""


@dataclass(frozen=True, eq=False)
class CameraProfile:
    """The parameters that a camera records for processing its samples. None means not recorded."""

    as_shot: Gains | None = None
    daylight: Gains | None = None
    camera_to_srgb: np.ndarray | None = None
    """The matrix (3, 3) from white-balanced camera RGB to linear sRGB."""
    baseline_exposure: float = 0.0
    crop: Box | None = None
    orientation: int = 1
    """As in EXIF, 1 to 8."""
    pixel_aspect: float = 1.0
    """A pixel's width divided by its height."""
    gain_maps: tuple[GainMap, ...] = ()
    noise: Noise | None = None
    dng_color_tags: tuple[Any, ...] = ()
    """A DNG's matrices, profile tables and signatures as tifffile `extratags`, for DNG output's IFD0."""
    metadata: ExifMetadata = field(default_factory=ExifMetadata)
    dng_raw_tags: tuple[Any, ...] = ()
    """A DNG's gain table and unapplied opcodes, likewise, for DNG output's raw IFD."""
    warps: tuple[Warp, ...] = ()
    """Applied in order, after demosaicing."""
    calibration: ColorCalibration | None = None
    """The source of `camera_to_srgb`, which holds for `as_shot`, and of the matrices for other gains."""
    tone_curve: np.ndarray | None = None
    """A DNG's ProfileToneCurve as (N, 2) linear input and output values, from 0 to 1."""
    preview: Callable[[], np.ndarray | None] | None = None
    """Decodes the embedded preview as downscaled uint8 sRGB (H, W, 3), in the sensor's orientation."""
