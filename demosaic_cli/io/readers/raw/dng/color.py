"""Reading a DNG's white balance, color calibration and tone curve."""

import math
import struct
from typing import Any

import numpy as np

from demosaic_cli.color.calibration import D65_KELVIN, Calibration, IlluminantMatrices
from demosaic_cli.color.hue_saturation import fit_table_matrix
from demosaic_cli.color.temperature import convert_xy_to_xyz, estimate_temperature
from demosaic_cli.core.profile import CameraProfile, normalize_gains
from demosaic_cli.io.readers.raw.dng.tags import DngTags

# The correlated color temperature of each EXIF light source.
_ILLUMINANT_KELVINS = {
    **dict.fromkeys((3, 17), 2850),
    **dict.fromkeys((2, 14), 4150),
    **dict.fromkeys((1, 4, 9, 18, 20), 5500),
    **dict.fromkeys((10, 19, 21), 6500),
    **dict.fromkeys((11, 22), 7500),
    **{12: 6400, 13: 5050, 15: 3525, 16: 2925, 23: 5000, 24: 3200},
}
_PER_ILLUMINANT_TAGS = (
    "ColorMatrix ForwardMatrix CameraCalibration CalibrationIlluminant ProfileHueSatMapData".split()
)
_PROFILE_TAGS = (
    "AnalogBalance CameraCalibrationSignature ProfileCalibrationSignature AsShotProfileName ProfileName"
    " ProfileCopyright ProfileEmbedPolicy ProfileHueSatMapDims ProfileHueSatMapEncoding ProfileLookTableDims"
    " ProfileLookTableData ProfileLookTableEncoding ProfileToneCurve DefaultBlackRender ColorimetricReference"
    " ProfileDynamicRange ProfileGroupName RGBTables"
).split()


def read_color_profile(tags: DngTags) -> CameraProfile:
    """Return a profile with only the color fields of `tags` set. Unusable matrices count as absent."""
    neutral = tags.get_numbers("AsShotNeutral")
    as_shot = normalize_gains((1 / neutral).tolist()) if len(neutral) == 3 and neutral.all() else None
    if (calibration := _read_calibration(tags)) is None:
        return CameraProfile(as_shot, tone_curve=_read_tone_curve(tags))
    white_xy = tags.get_numbers("AsShotWhiteXY")
    if not as_shot and len(white_xy) == 2 and white_xy.min() > 0:
        as_shot = calibration.compute_white_gains(convert_xy_to_xyz(*white_xy))
    daylight = calibration.daylight_gains
    return CameraProfile(
        as_shot,
        daylight,
        calibration.compute_camera_to_srgb(as_shot or daylight),
        dng_color_tags=_export_color_tags(tags),
        calibration=calibration,
        tone_curve=_read_tone_curve(tags),
    )


def _read_calibration(tags: DngTags) -> Calibration | None:
    balance = tags.get_numbers("AnalogBalance")
    analog_balance = np.diag(balance) if len(balance) == 3 and balance.min() > 0 else np.eye(3)
    is_calibrated = tags.get_text("CameraCalibrationSignature") == tags.get_text(
        "ProfileCalibrationSignature"
    )
    by_kelvin: dict[float | None, IlluminantMatrices] = {}
    for number in (1, 2, 3):
        if (color := _read_matrix(tags, f"ColorMatrix{number}")) is None:
            continue
        unit = _read_matrix(tags, f"CameraCalibration{number}") if is_calibrated else None
        kelvin = _read_temperature(tags, number)
        matrices = IlluminantMatrices(
            kelvin or D65_KELVIN,
            color,
            _read_matrix(tags, f"ForwardMatrix{number}"),
            analog_balance if unit is None else analog_balance @ unit,
            _read_table_matrix(tags, number),
        )
        by_kelvin.setdefault(kelvin, matrices)
    # Interpolation is possible only between known illuminants.
    illuminants = [matrices for kelvin, matrices in by_kelvin.items() if kelvin or len(by_kelvin) == 1]
    return Calibration(illuminants) if illuminants else None


def _read_matrix(tags: DngTags, name: str) -> np.ndarray | None:
    values = tags.get_numbers(name)
    return (
        values.reshape(3, 3)
        if len(values) == 9 and np.linalg.matrix_rank(values.reshape(3, 3)) == 3
        else None
    )


def _read_temperature(tags: DngTags, number: int) -> float | None:
    data = tags.get_bytes(f"IlluminantData{number}")
    if len(data) >= 18 and data[:2] == b"\0\0":  # A chromaticity, as two rationals.
        x, x_divisor, y, y_divisor = struct.unpack_from(f"{tags.raw_page.parent.byteorder}4I", data, 2)
        if x_divisor and y and y_divisor:
            return estimate_temperature(convert_xy_to_xyz(x / x_divisor, y / y_divisor))
    return _ILLUMINANT_KELVINS.get(tags.get_integers(f"CalibrationIlluminant{number}", [0])[0])


def _read_table_matrix(tags: DngTags, number: int) -> np.ndarray:
    """Return the matrix that approximates the hue and saturation table of illuminant `number`."""
    hue_count, saturation_count, value_count = [*tags.get_integers("ProfileHueSatMapDims"), 0, 0, 0][:3]
    shape = max(1, value_count), hue_count, saturation_count, 3
    table = tags.get_numbers(
        f"ProfileHueSatMapData{number if tags.get_bytes(f'ProfileHueSatMapData{number}') else 1}"
    )
    if not table.size or table.size != math.prod(shape):
        return np.eye(3)
    return fit_table_matrix(table.reshape(shape))


def _read_tone_curve(tags: DngTags) -> np.ndarray | None:
    values = tags.get_numbers("ProfileToneCurve")
    is_valid = len(values) >= 4 and len(values) % 2 == 0 and (np.diff(values[::2]) > 0).all()
    return values.reshape(-1, 2).clip(0, 1) if is_valid else None


def _export_color_tags(tags: DngTags) -> tuple[Any, ...]:
    numbered = [f"{name}{number}" for name in _PER_ILLUMINANT_TAGS for number in (1, 2, 3)]
    exported = [*map(tags.export_tag, [*numbered, *_PROFILE_TAGS])]
    if tags.raw_page.parent.byteorder == "<":  # These have the byte order of their file.
        exported += [tags.export_tag(f"IlluminantData{number}") for number in (1, 2, 3)]
    return tuple(filter(None, exported))
