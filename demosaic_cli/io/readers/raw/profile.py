"""Reading the `CameraProfile` of a vendor's RAW file through LibRaw."""

from dataclasses import replace
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rawpy
from PIL.ExifTags import Base

from demosaic_cli.color.calibration import Calibration
from demosaic_cli.color.matrices import SRGB_TO_XYZ, compute_camera_to_srgb
from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import BAYER_SITES
from demosaic_cli.core.profile import CameraProfile, Gains, normalize_gains
from demosaic_cli.io.readers.raw.exif import ExifDirectories, create_metadata
from demosaic_cli.io.readers.raw.preview import read_vendor_preview

# LibRaw options for output without a tone curve, auto brightness or rotation.
LINEAR_POSTPROCESS_OPTIONS: dict[str, Any] = dict(
    gamma=(1, 1), no_auto_bright=True, output_bps=16, user_flip=0, adjust_maximum_thr=0
)
_FLIP_TO_ORIENTATION = (1, 2, 4, 3, 5, 8, 6, 7)
# By CFA period, the number that divides the height and width of the camera's own images.
_IMAGE_SIZE_DIVISORS = {2: 2, 6: 8}


def read_profile(
    path: Path, header: bytes, raw: rawpy.RawPy, exif: ExifDirectories, tagged_crop: Box | None
) -> CameraProfile:
    """Build the profile of the file at `path`, which begins with `header` and is open as `raw`."""
    matrix = _select_color_matrix(raw)
    profile = CameraProfile(
        as_shot=normalize_gains(raw.camera_whitebalance),
        daylight=None if matrix is None else normalize_gains(raw.daylight_whitebalance),
        crop=_read_crop(raw, tagged_crop),
        orientation=_FLIP_TO_ORIENTATION[raw.sizes.flip % 8],
        pixel_aspect=raw.sizes.pixel_aspect,
        metadata=create_metadata(exif, _get_exif_tags(raw, is_crw=header[6:10] == b"HEAP")),
        preview=partial(read_vendor_preview, path, exif.is_adobe_rgb),
    )
    return set_color_matrix(profile, matrix)


def set_color_matrix(profile: CameraProfile, camera_to_srgb: np.ndarray | None) -> CameraProfile:
    """Return `profile` with `camera_to_srgb`, and with the calibration that its daylight gains imply."""
    if camera_to_srgb is None or profile.daylight is None:
        return replace(profile, camera_to_srgb=camera_to_srgb)
    calibration = Calibration.from_matrix(np.linalg.inv(SRGB_TO_XYZ @ camera_to_srgb * profile.daylight))
    return replace(profile, camera_to_srgb=camera_to_srgb, calibration=calibration)


def set_remaining_gains(profile: CameraProfile, gains: Gains) -> CameraProfile:
    """Return `profile` for samples that the camera has scaled, so that `gains` complete their balance."""
    if profile.as_shot is None or np.allclose(gains, profile.as_shot):
        return profile
    daylight = profile.daylight and normalize_gains(
        (np.multiply(profile.daylight, gains) / profile.as_shot).tolist()
    )
    return set_color_matrix(replace(profile, as_shot=gains, daylight=daylight), profile.camera_to_srgb)


def get_visible_area(raw: rawpy.RawPy) -> Box:
    """Return the area of `raw.raw_image_visible` on the sensor."""
    return Box(raw.sizes.top_margin, raw.sizes.left_margin, raw.sizes.height, raw.sizes.width)


def _select_color_matrix(raw: rawpy.RawPy) -> np.ndarray | None:
    """Return the camera-to-sRGB matrix (3, 3) from LibRaw's table, or else the one embedded in the file."""
    embedded, tabulated = raw.color_matrix.astype(np.float64), raw.rgb_xyz_matrix[:3]
    embedded[:, 1] += embedded[:, 3]
    if embedded[0, 0] > 0.125 and not tabulated.any():
        return embedded[:, :3] if np.linalg.det(embedded[:, :3]) else None
    return compute_camera_to_srgb(tabulated) if np.linalg.det(tabulated) else None


def measure_color_matrix(raw: rawpy.RawPy, pattern: str) -> np.ndarray | None:
    """Measure the camera-to-sRGB matrix (3, 3) that LibRaw applies, but hides, for some old cameras.

    This overwrites the samples of `raw` with three strips of known color in the Bayer `pattern`, and
    renders them. Returns None if the matrix is the identity.
    """
    colors, black = 0.4 + 0.1 * np.eye(3), max(raw.black_level_per_channel)
    levels = black + np.rint(colors * (raw.white_level - black))
    samples = raw.raw_image_visible
    for (y, x), color in zip(BAYER_SITES, pattern, strict=True):
        strips = np.array_split(samples[y::2, x::2], 3)
        for strip, level in zip(strips, levels["RGB".index(color)], strict=True):
            strip[:] = level
    srgb = _render_strip_colors(raw, rawpy.ColorSpace.sRGB)
    matrix = srgb @ np.linalg.pinv(_render_strip_colors(raw, rawpy.ColorSpace.raw))
    return None if np.allclose(matrix, np.eye(3), atol=0.01) else matrix


def _render_strip_colors(raw: rawpy.RawPy, space: rawpy.ColorSpace) -> np.ndarray:
    """Render `raw` in `space`, and return the center colors of its three strips as columns (3, 3)."""
    rgb = raw.postprocess(
        half_size=True, user_wb=[1, 1, 1, 1], output_color=space, **LINEAR_POSTPROCESS_OPTIONS
    )
    return rgb[[len(rgb) * sixth // 6 for sixth in (1, 3, 5)], rgb.shape[1] // 2].T.astype(np.float64)


def _read_crop(raw: rawpy.RawPy, tagged_crop: Box | None) -> Box | None:
    """Return the camera's crop, relative to the visible area. `tagged_crop` is on the sensor, and preferred.

    LibRaw rounds the origins of the crop and of the visible area up to a multiple of the CFA period, and
    shortens them by as much. That is undone for the crop, which may thus begin before the visible area.
    """
    sizes, visible = raw.sizes, get_visible_area(raw)
    libraw_crop = Box(sizes.crop_top_margin, sizes.crop_left_margin, sizes.crop_height, sizes.crop_width)
    crop = tagged_crop or libraw_crop
    if min(crop.height, crop.width) < 2:
        return None
    # rawpy reports an origin that is not recorded as (0, 0).
    if not tagged_crop and crop[:2] == (0, 0):
        height, width = min(crop.height, visible.height), min(crop.width, visible.width)
        return Box((visible.height - height) // 2, (visible.width - width) // 2, height, width)
    period = 1 if tagged_crop or raw.raw_pattern is None else len(raw.raw_pattern)
    shortenings = (-length % _IMAGE_SIZE_DIVISORS.get(period, 1) for length in crop[2:])
    rows, columns = (
        n if n < min(period, start) else 0 for n, start in zip(shortenings, crop[:2], strict=True)
    )
    top, left, height, width = crop.intersect_with(visible).relative_to(visible)
    return (
        Box(top - rows, left - columns, height + rows, width + columns) if min(height, width) >= 2 else None
    )


def _get_exif_tags(raw: rawpy.RawPy, is_crw: bool) -> dict[int, Any]:
    """Return the EXIF tags that LibRaw has derived, partly from maker notes."""
    other, lens = raw.other, raw.lens
    # CRW stores the camera's clock as seconds since 1970, which rawpy converts to the local time zone.
    time = other.timestamp.astimezone(UTC) if is_crw else other.timestamp
    tags = {
        # LibRaw does not distinguish the artist from the owner's name.
        Base.CameraOwnerName: other.artist.strip(),
        Base.LensMake: lens.make,
        Base.LensModel: lens.model,
        Base.LensSpecification: lens.min_focal
        and (round(lens.min_focal, 1), round(lens.max_focal, 1), 0.0, 0.0),
        Base.ISOSpeedRatings: min(round(other.iso_speed), 65535),
        Base.ExposureTime: other.shutter_speed,
        Base.FNumber: round(other.aperture, 1),
        Base.FocalLength: round(other.focal_length, 1),
        Base.DateTimeOriginal: time.year > 1970 and f"{time:%Y:%m:%d %H:%M:%S}",
    }
    return {tag: value for tag, value in tags.items() if value}
