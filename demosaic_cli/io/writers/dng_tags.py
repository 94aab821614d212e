"""The tags of the DNGs that are written, as tifffile's `extratags`."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from demosaic_cli.color.matrices import SRGB_TO_XYZ
from demosaic_cli.color.spaces import SPACES
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import CameraProfile, ExifMetadata
from demosaic_cli.io.exif import encode_text
from demosaic_cli.io.readers.raw.tiff_tags import (
    CFA_PATTERN_TAG,
    FRAME_RATE_TAG,
    NOISE_PROFILE_TAG,
    REEL_NAME_TAG,
    TIME_CODES_TAG,
)
from demosaic_cli.io.readers.raw.timecode import encode_timecode

_D65_ILLUMINANT = 21
_DENOMINATOR = 1_000_000


def create_common_tags(
    profile: CameraProfile, metadata: ExifMetadata, minimum_version: tuple[int, int]
) -> list[Any]:
    """Return the tags that identify the file, camera, lens and frame. A reader needs `minimum_version`."""
    make, model = metadata.ifd0[Base.Make], metadata.ifd0[Base.Model]
    camera = model if model.lower().startswith(make.lower()[:5]) else f"{make} {model}"
    tags: list[Any] = [
        ("NewSubfileType", "I", 1, 0),
        ("DNGVersion", "B", 4, (1, 7, 1, 0)),
        ("DNGBackwardVersion", "B", 4, (*minimum_version, 0, 0)),
        ("UniqueCameraModel", "s", 0, encode_text(camera)),
        ("Orientation", "H", 1, profile.orientation),
    ]
    lens_range = np.nan_to_num(np.array(metadata.exif.get(Base.LensSpecification, ()), float))
    if lens_range.shape == (4,):
        tags.append(_create_rational_tag("LensInfo", "2I", lens_range))
    if serial_number := metadata.serial_numbers.get(Base.BodySerialNumber):
        tags.append(("CameraSerialNumber", "s", 0, encode_text(str(serial_number))))
    if metadata.timecode:
        tags.append((TIME_CODES_TAG, "B", 8, encode_timecode(metadata.timecode)))
    if metadata.frame_rate:
        tags.append((FRAME_RATE_TAG, "2i", 1, metadata.frame_rate.as_integer_ratio()))
    if metadata.reel_name:
        tags.append((REEL_NAME_TAG, "s", 0, encode_text(metadata.reel_name)))
    return tags


def create_linear_tags(profile: CameraProfile) -> list[Any]:
    """Return the levels and color tags of full-scale camera RGB, and those that `profile` carries over."""
    noise = [(NOISE_PROFILE_TAG, "d", 2, tuple(profile.noise))] if profile.noise else []
    levels = [("BlackLevel", "H", 3, (0, 0, 0)), ("WhiteLevel", "H", 3, (65535, 65535, 65535))]
    return [*levels, *_create_color_tags(profile, np.eye(3)), *noise, *profile.dng_raw_tags]


def create_mosaic_tags(mosaic: Mosaic) -> list[Any]:
    """Return the pattern, levels, crop and color tags of `mosaic`."""
    area, colors, blacks = mosaic.image_area, np.ravel(mosaic.cfa.color_indices), mosaic.site_blacks
    return [
        ("CFARepeatPatternDim", "H", 2, mosaic.cfa.period),
        (CFA_PATTERN_TAG, "B", colors.size, tuple(colors.tolist())),
        ("BlackLevelRepeatDim", "H", 2, blacks.shape),
        ("BlackLevel", "I", blacks.size, tuple(map(round, blacks.flat))),
        ("WhiteLevel", "I", 1, round(mosaic.white)),
        ("DefaultCropOrigin", "I", 2, (area.left, area.top)),
        ("DefaultCropSize", "I", 2, (area.width, area.height)),
        _create_rational_tag("DefaultScale", "2I", [mosaic.profile.pixel_aspect, 1]),
        *_create_color_tags(mosaic.profile, None),
    ]


def _create_color_tags(profile: CameraProfile, default_matrix: np.ndarray | None) -> list[Any]:
    tags: list[Any] = [_create_rational_tag("BaselineExposure", "2i", [profile.baseline_exposure])]
    if profile.as_shot:
        tags.append(
            _create_rational_tag("AsShotNeutral", "2I", profile.as_shot[1] / np.array(profile.as_shot))
        )
    matrix = default_matrix if profile.camera_to_srgb is None else profile.camera_to_srgb
    if profile.dng_color_tags or matrix is None:
        return [*tags, *profile.dng_color_tags]
    gains = profile.daylight or profile.as_shot or (1, 1, 1)
    return [
        *tags,
        _create_rational_tag("ColorMatrix1", "2i", np.linalg.inv(SRGB_TO_XYZ @ matrix @ np.diag(gains)).flat),
        _create_rational_tag("ForwardMatrix1", "2i", (SPACES["srgb"].to_xyz_d50 @ matrix).flat),
        ("CalibrationIlluminant1", "H", 1, _D65_ILLUMINANT),
    ]


def _create_rational_tag(
    name: str, dtype: str, values: Iterable[float]
) -> tuple[str, str, int, tuple[int, ...]]:
    """Return the tag `name` with `values` as 32-bit rationals, which are signed if `dtype` is `2i`."""
    pairs = [
        Fraction(value).limit_denominator(min(_DENOMINATOR, int(2**30 / (1 + abs(value))))).as_integer_ratio()
        for value in values
    ]
    return name, dtype, len(pairs), sum(pairs, ())
