"""Reading the samples of vendors' RAW files through LibRaw, with the corrections that it applies late."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rawpy

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import BAYER_SITES, NO_CFA, CfaPattern
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import CameraProfile, normalize_gains
from demosaic_cli.io.readers.limits import check_frame_size
from demosaic_cli.io.readers.raw.bad_pixels import repair_bad_pixels
from demosaic_cli.io.readers.raw.exif import read_exif_directories
from demosaic_cli.io.readers.raw.profile import (
    LINEAR_POSTPROCESS_OPTIONS,
    get_visible_area,
    measure_color_matrix,
    read_profile,
    set_color_matrix,
    set_remaining_gains,
)

_UNIT_GAINS = (1.0, 1.0, 1.0)
NEUTRAL_COLOR_FIELDS: dict[str, Any] = dict(
    as_shot=_UNIT_GAINS, daylight=_UNIT_GAINS, camera_to_srgb=np.eye(3), calibration=None, dng_color_tags=()
)
"""The `CameraProfile` fields of samples that are already linear sRGB."""
_PANASONIC_SIGNATURE = b"IIU\0"
_PHASE_ONE_SIGNATURES = (b"IIII", b"MMMM")


def open_with_libraw(path: Path) -> rawpy.RawPy:
    """Open `path` for decoding. The result needs no closing: views of its samples keep it alive."""
    with path.open("rb") as file:
        raw = rawpy.imread(file)
    check_frame_size(path, raw.sizes.raw_height, raw.sizes.raw_width)
    return raw


def read_vendor_file(path: Path, header: bytes, tagged_crop: Box | None) -> Mosaic:
    """Read the file at `path`, whose first 32 bytes are `header`. `tagged_crop` is its TIFF default crop."""
    raw, exif = open_with_libraw(path), read_exif_directories(path)
    profile = read_profile(path, header, raw, exif, tagged_crop)
    # The samples include the part of the crop that LibRaw has removed from the visible area.
    rows, columns = (max(0, -start) for start in profile.crop[:2]) if profile.crop else (0, 0)
    top, left, height, width = get_visible_area(raw)
    area = Box(top - rows, left - columns, height + rows, width + columns)
    if (layout := _read_layout(raw, area)) is None:
        return demosaic_with_libraw(raw, profile)
    cfa, indices = layout
    profile = replace(profile, crop=profile.crop and profile.crop.translate_by(rows, columns))
    samples, black = raw.raw_image[area.slices], np.take(raw.black_level_per_channel, indices.ravel())
    if any(signature in header for signature in _PHASE_ONE_SIGNATURES):
        samples, black = _read_corrected_samples(raw, indices), np.zeros(indices.size)
    elif header.startswith(_PANASONIC_SIGNATURE) or exif.make == "panasonic":
        # These cameras store their dead pixels as 0.
        repair_bad_pixels(samples[..., None], samples == 0, cfa)
    if profile.camera_to_srgb is None and cfa.family == "bayer":
        samples = samples.copy()
        profile = set_color_matrix(profile, measure_color_matrix(raw, cfa.shift_origin(rows, columns)))
    if exif.is_multiple_exposure:
        profile = set_remaining_gains(profile, _UNIT_GAINS)
    return Mosaic(samples, cfa, tuple(map(float, black)), raw.white_level, "linear", profile)


def demosaic_with_libraw(raw: rawpy.RawPy, profile: CameraProfile) -> Mosaic:
    """Return linear RGB samples (H, W, 3) from LibRaw, for a file whose CFA is absent or has no family."""
    size = raw.sizes.height, raw.sizes.width
    if raw.num_colors == 3 and (profile.camera_to_srgb is not None or profile.as_shot):
        # Interpolate with the white balance scaled to avoid clipping, then divide the gains out.
        has_camera_balance = normalize_gains(raw.camera_whitebalance) is not None
        pixels = raw.postprocess(
            use_camera_wb=has_camera_balance,
            highlight_mode=rawpy.HighlightMode.Ignore,
            output_color=rawpy.ColorSpace.raw,
            **LINEAR_POSTPROCESS_OPTIONS,
        )
        # These are the gains that LibRaw applied: none, if the camera has already balanced the samples.
        gains = normalize_gains(raw.auto_whitebalance or _UNIT_GAINS) or _UNIT_GAINS
        if has_camera_balance and not np.allclose(gains, normalize_gains(raw.camera_whitebalance) or gains):
            profile = set_remaining_gains(profile, gains)
        scales = np.tile(max(gains) / np.array(gains, np.float32), pixels.shape[1]).reshape(-1, 3)
        for row in pixels:
            row[:] = np.rint(row * scales).clip(max=65535)
    else:
        # Sensors with one or four colors have no camera RGB, so linear sRGB is used instead.
        pixels = raw.postprocess(use_camera_wb=True, **LINEAR_POSTPROCESS_OPTIONS)
        pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
        profile = replace(profile, **NEUTRAL_COLOR_FIELDS)
    # LibRaw resamples to square pixels, which invalidates the crop if the size changes.
    crop = (
        profile.crop.intersect_with(Box(0, 0, *size)) if profile.crop and pixels.shape[:2] == size else None
    )
    return Mosaic(pixels, NO_CFA, profile=replace(profile, crop=crop, pixel_aspect=1.0))


def _read_layout(raw: rawpy.RawPy, area: Box) -> tuple[CfaPattern, np.ndarray] | None:
    """Return the CFA of `area` and LibRaw's color index for each site, or None if it has no family."""
    sizes = raw.sizes
    # Fuji's diagonal sensors report a Bayer pattern, but the size of the rotated image.
    if raw.raw_pattern is None or raw.raw_image_visible.shape != (sizes.height, sizes.width):
        return None
    indices = np.empty(raw.raw_pattern.shape, np.intp)
    for y, x in np.ndindex(indices.shape):
        indices[y, x] = raw.raw_color(area.top + y, area.left + x)
    if indices.max() >= len(raw.color_desc):
        return None
    cfa = CfaPattern("".join(chr(raw.color_desc[index]) for index in indices.flat))
    return (cfa, indices) if cfa.family else None


def _read_corrected_samples(raw: rawpy.RawPy, indices: np.ndarray) -> np.ndarray:
    """Return Phase One's Bayer samples after the black subtraction and calibration that rendering does."""
    height, width = raw.sizes.height, raw.sizes.width
    # With these options, each output pixel holds the four unscaled samples of one Bayer cell.
    cells = raw.postprocess(
        half_size=True,
        four_color_rgb=True,
        no_auto_scale=True,
        output_color=rawpy.ColorSpace.raw,
        **LINEAR_POSTPROCESS_OPTIONS,
    )
    samples = np.empty((2 * cells.shape[0], 2 * cells.shape[1]), np.uint16)
    for y, x in BAYER_SITES:
        samples[y::2, x::2] = cells[..., indices[y, x]]
    return samples[:height, :width]
