"""Reading a DNG as a mosaic with its camera profile."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import Base

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import NO_CFA
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import CameraProfile, ExifMetadata, Noise
from demosaic_cli.io.exif import SOFTWARE
from demosaic_cli.io.readers.raw.dng.color import read_color_profile
from demosaic_cli.io.readers.raw.dng.opcodes import Opcode, UnsupportedFeatureError, encode_opcodes
from demosaic_cli.io.readers.raw.dng.samples import OPCODE_LIST_TAGS, read_cfa, read_image, read_opcodes
from demosaic_cli.io.readers.raw.dng.tags import DngTags
from demosaic_cli.io.readers.raw.exif import create_metadata, read_exif_directories
from demosaic_cli.io.readers.raw.libraw import NEUTRAL_COLOR_FIELDS, demosaic_with_libraw, open_with_libraw
from demosaic_cli.io.readers.raw.preview import read_dng_preview
from demosaic_cli.io.readers.raw.profile import get_visible_area
from demosaic_cli.io.readers.raw.tiff_tags import (
    FRAME_RATE_TAG,
    NOISE_PROFILE_TAG,
    REEL_NAME_TAG,
    TIME_CODES_TAG,
    read_default_crop,
)
from demosaic_cli.io.readers.raw.timecode import decode_timecode
from demosaic_cli.settings import MAX_EXPOSURE_STOPS

_GOPRO_VC5_COMPRESSION = 9
_GAIN_TABLE_TAGS = ("ProfileGainTableMap", "ProfileGainTableMap2")


def read_dng_size(tags: DngTags) -> tuple[int, int]:
    """Return the height and width of the active area. Raise `UnsupportedFeatureError` if undecodable."""
    compression = int(tags.raw_page.compression)
    if compression == _GOPRO_VC5_COMPRESSION:
        raise UnsupportedFeatureError("GoPro's VC-5 compression (GPR); convert the file to DNG")
    if compression not in tifffile.TIFF.DECOMPRESSORS:
        raise UnsupportedFeatureError(f"DNG compression {compression}")
    read_cfa(tags)
    return tags.active_area[2:]


def read_dng(path: Path, tags: DngTags) -> Mosaic:
    """Read the DNG at `path`, whose open directories are `tags`."""
    read_dng_size(tags)
    profile = _read_profile(path, tags)
    if (cfa := read_cfa(tags)) is None:
        return _read_other_layout(path, tags, profile)
    # Corrupt opcode parameters can overflow, which the checks for finite values then report.
    with np.errstate(all="ignore"):
        image, skipped_opcodes = read_image(tags, cfa)
    crop = read_default_crop(tags.raw_page) or Box(0, 0, *image.area[2:])
    profile = replace(
        profile,
        crop=_limit_crop(crop.translate_by(*image.area[:2]), image.area),
        gain_maps=tuple(image.gain_maps),
        warps=tuple(image.warps),
        dng_raw_tags=_export_raw_tags(tags, skipped_opcodes),
    )
    samples = image.samples if cfa == NO_CFA else image.samples[..., 0]
    if samples.shape[2:] == (1,):
        samples = np.broadcast_to(samples, (*samples.shape[:2], 3))
        profile = replace(profile, **NEUTRAL_COLOR_FIELDS)
    black = tuple(image.black.ravel().tolist())
    return Mosaic(samples, cfa, black if len(black) > 1 else black[0], image.white, "linear", profile)


def _read_other_layout(path: Path, tags: DngTags, profile: CameraProfile) -> Mosaic:
    """Demosaic through LibRaw, which applies no opcodes, a DNG whose CFA has no supported family."""
    opcodes = {list_number: read_opcodes(tags, list_number) for list_number in OPCODE_LIST_TAGS}
    if mandatory := [opcode for entries in opcodes.values() for opcode in entries if not opcode.is_optional]:
        raise UnsupportedFeatureError(
            f"the mandatory opcode {mandatory[0].name} with this color filter array"
        )
    raw, bounds = open_with_libraw(path), tags.active_area
    visible_area = get_visible_area(raw)
    crop = (read_default_crop(tags.raw_page) or Box(0, 0, *bounds[2:])).translate_by(*bounds[:2])
    crop = _limit_crop(crop, visible_area).relative_to(visible_area)
    return demosaic_with_libraw(
        raw, replace(profile, crop=crop, dng_raw_tags=_export_raw_tags(tags, opcodes))
    )


def _limit_crop(crop: Box, area: Box) -> Box:
    crop = crop.intersect_with(area)
    return crop if min(crop.height, crop.width) >= 2 else area


def _read_profile(path: Path, tags: DngTags) -> CameraProfile:
    stops = sum(tags.get_numbers(name, [0])[0] for name in ("BaselineExposure", "BaselineExposureOffset"))
    orientation = tags.first_page.tags.valueof("Orientation", 1)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    # The preview in this package's own output is not a camera's rendering.
    has_preview = tags.first_page.software != SOFTWARE
    return replace(
        read_color_profile(tags),
        baseline_exposure=float(stops) if abs(stops) <= MAX_EXPOSURE_STOPS else 0.0,
        orientation=orientation,
        pixel_aspect=tags.pixel_aspect,
        noise=_read_noise_profile(tags),
        metadata=_read_metadata(path, tags),
        preview=partial(read_dng_preview, path) if has_preview else None,
    )


def _read_noise_profile(tags: DngTags) -> Noise | None:
    """Average the (shot, read) variance pairs over the channels. Return None if all zero or invalid."""
    pairs = tags.get_numbers(NOISE_PROFILE_TAG)
    if len(pairs) % 2 or not pairs.any() or not ((pairs >= 0) & (pairs < 1)).all():
        return None
    return Noise(*pairs.reshape(-1, 2).mean(axis=0).tolist())


def _read_metadata(path: Path, tags: DngTags) -> ExifMetadata:
    defaults: dict[int, Any] = {}
    if len(lens_range := tags.get_numbers("LensInfo").tolist()) == 4 and lens_range[0]:
        defaults[Base.LensSpecification] = tuple(lens_range)
    # CinemaDNG frames may name their camera in this tag alone.
    if camera := tags.get_text("UniqueCameraModel"):
        defaults |= {Base.Make: camera.split()[0], Base.Model: camera}
    rate = tags.get_numbers(FRAME_RATE_TAG, [0])[0]
    return create_metadata(read_exif_directories(path), defaults)._replace(
        timecode=decode_timecode(tags.get_bytes(TIME_CODES_TAG)),
        reel_name=tags.get_text(REEL_NAME_TAG) or None,
        frame_rate=Fraction(rate).limit_denominator(1001) if rate > 0 else None,
    )


def _export_raw_tags(tags: DngTags, unapplied_opcodes: dict[int, list[Opcode]]) -> tuple[Any, ...]:
    lists = {number: encode_opcodes(opcodes) for number, opcodes in unapplied_opcodes.items() if opcodes}
    return (
        *filter(None, map(tags.export_tag, _GAIN_TABLE_TAGS)),
        *(
            (OPCODE_LIST_TAGS[n], int(tifffile.DATATYPE.UNDEFINED), len(data), data)
            for n, data in lists.items()
        ),
    )
