"""Building a `CameraProfile` from the header blocks of an MLV recording."""

import struct
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from demosaic_cli.color.calibration import Calibration
from demosaic_cli.core.profile import CameraProfile, ExifMetadata, Gains
from demosaic_cli.io.readers.mlv.blocks import Headers

_CUSTOM_MODE, _KELVIN_MODE = 6, 9
_PRESET_KELVINS = {1: 5200, 2: 6000, 3: 3200, 4: 4000, 5: 6000, 8: 7000}
"""Canon's daylight, cloudy, tungsten, fluorescent, flash and shade modes."""
_KELVIN_RANGE = range(1500, 25001)


def create_profile(headers: Headers, fps: Fraction | None) -> CameraProfile:
    """Build the profile of a frame from its `headers`, and the recording's frame rate `fps`."""
    calibration = _read_calibration(headers[b"RAWI"])
    as_shot = _read_white_balance(headers[b"WBAL"], calibration) if b"WBAL" in headers else None
    profile = CameraProfile(
        as_shot=as_shot,
        calibration=calibration,
        pixel_aspect=_read_pixel_aspect(headers[b"RAWC"]) if b"RAWC" in headers else 1.0,
        metadata=_read_metadata(headers)._replace(frame_rate=fps),
    )
    if calibration is None:
        return profile
    daylight = calibration.daylight_gains
    camera_to_srgb = calibration.compute_camera_to_srgb(as_shot or daylight)
    return replace(profile, daylight=daylight, camera_to_srgb=camera_to_srgb)


def _read_calibration(raw_info: bytes) -> Calibration | None:
    numerators, denominators = np.frombuffer(raw_info, "<i4", 18, offset=104).reshape(9, 2).T
    if not denominators.all():
        return None
    xyz_to_camera = (numerators / denominators).reshape(3, 3)
    is_valid = abs(np.linalg.det(xyz_to_camera)) > 1e-6 and (xyz_to_camera.sum(axis=1) > 0).all()
    return Calibration.from_matrix(xyz_to_camera) if is_valid else None


def _read_white_balance(block: bytes, calibration: Calibration | None) -> Gains | None:
    """Return the gains of the WBAL `block`. The automatic mode records none."""
    mode, kelvin, red, green, blue = struct.unpack_from("<5I", block, 16)
    if mode == _CUSTOM_MODE and red and green and blue:
        # Green is a Canon sensor's most sensitive color, so smaller values are the reciprocal gains.
        exponent = 1 if red * blue >= green**2 else -1
        return (red / green) ** exponent, 1.0, (blue / green) ** exponent
    kelvin = kelvin if mode == _KELVIN_MODE else _PRESET_KELVINS.get(mode, 0)
    return calibration.compute_gains(kelvin) if calibration and kelvin in _KELVIN_RANGE else None


def _read_pixel_aspect(block: bytes) -> float:
    """Return the ratio of the sensor columns to the sensor rows per pixel, from the RAWC `block`."""
    binning_x, skipping_x, binning_y, skipping_y = block[24:28]
    columns, rows = binning_x + skipping_x, binning_y + skipping_y
    return columns / rows if 0 < columns <= 8 and 0 < rows <= 8 else 1.0


def _read_metadata(headers: Headers) -> ExifMetadata:
    identity, exposure, lens = (headers.get(kind, bytes(84)) for kind in (b"IDNT", b"EXPO", b"LENS"))
    iso, microseconds = struct.unpack_from("<I8xQ", exposure, 20)
    focal_length, aperture = struct.unpack_from("<H2xH", lens, 16)
    model = _decode_text(identity[16:48])
    exif = {
        Base.ISOSpeedRatings: min(iso, 65535),
        Base.ExposureTime: min(microseconds, 10**9) / 10**6,
        Base.FocalLength: float(focal_length),
        Base.FNumber: aperture / 100,
        Base.LensModel: _decode_text(lens[32:64]),
    }
    return ExifMetadata(
        ifd0=_remove_empty_values({Base.Make: model.partition(" ")[0], Base.Model: model}),
        exif=_remove_empty_values(exif),
    )


def _decode_text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace").strip()


def _remove_empty_values(tags: dict[Base, Any]) -> dict[int, Any]:
    return {tag: value for tag, value in tags.items() if value}
