"""Classification of existing files as earlier outputs, or as originals that no output may replace."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PIL.ExifTags import Base

from demosaic_cli.errors import FileError
from demosaic_cli.io.exif import PNG_PATTERN_KEY, SOFTWARE
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.raw.tiff_tags import is_raw_tiff, read_raw_tags
from demosaic_cli.io.readers.registry import open_reader
from demosaic_cli.io.readers.video import open_video
from demosaic_cli.io.suffixes import JPEG_SUFFIXES, TIFF_SUFFIXES
from demosaic_cli.io.writers.fingerprint import read_fingerprint
from demosaic_cli.io.writers.formats import FORMATS
from demosaic_cli.utils.atomic_write import FileIds, check_writable

_ORIGINAL_MESSAGE = "is a mosaic or a camera's file, and originals are never replaced"
_OUTPUT_SUFFIXES = {suffix for entry in FORMATS.values() for suffix in entry.suffixes}


class _Origin(NamedTuple):
    is_own: bool = False
    """Whether this program wrote the file."""
    is_mosaic: bool = False
    is_from_camera: bool = False


def check_image_target(path: Path, overwrite: bool, input_ids: FileIds) -> None:
    """Raise `FileError` unless an image may be written to `path`.

    Even with `overwrite`, `path` must be neither one of `input_ids` nor a possible input of another run.
    """
    check_writable(path, True, input_ids)
    if path.is_file() and _is_original(path):
        raise FileError(path, _ORIGINAL_MESSAGE)
    check_writable(path, overwrite)


def check_video_target(path: Path, overwrite: bool, input_ids: FileIds) -> None:
    """Raise `FileError` unless a video may be written to `path`, by the rules of `check_image_target`."""
    check_writable(path, True, input_ids)
    if path.is_file() and _is_single_channel_video(path):
        raise FileError(path, _ORIGINAL_MESSAGE)
    check_writable(path, overwrite)


def is_own_output(path: Path) -> bool:
    """Return whether the tags of `path` identify it as an image that this program has demosaiced."""
    if path.suffix.lower() not in _OUTPUT_SUFFIXES or not path.is_file():
        return False
    return bool(read_fingerprint(path)) or ((origin := _read_origin(path)).is_own and not origin.is_mosaic)


def is_simulated_mosaic(path: Path) -> bool:
    """Return whether the tags of `path` identify it as an output of `demosaic mosaic`."""
    return path.is_file() and (origin := _read_origin(path)).is_own and origin.is_mosaic


def _is_original(path: Path) -> bool:
    if is_own_output(path):
        return False
    # A camera's file is an original even if it cannot be decoded.
    if _read_origin(path).is_from_camera or (path.suffix.lower() == ".dng" and path.stat().st_size):
        return True
    try:
        open_reader([path], InputOptions()).scan_clip()
    except FileError:
        return False
    return True


def _is_single_channel_video(path: Path) -> bool:
    try:
        return open_video(path).pixel_format.startswith(("gray", "bayer"))
    except FileError:
        return False


def _read_origin(path: Path) -> _Origin:
    """Classify `path` by its header alone. A damaged or unknown file has no recognized origin."""
    suffix = path.suffix.lower()
    with suppress(Exception):
        if suffix in {".dng", *TIFF_SUFFIXES}:
            tags = read_raw_tags(path)
            return _Origin(tags.software == SOFTWARE, tags.is_mosaic, is_raw_tiff(path))
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            # `getexif` would decode a PNG file that has no EXIF chunk in its header.
            (exif := Image.Exif()).load(image.info.get("exif", b""))
            is_mosaic = PNG_PATTERN_KEY in image.info
        is_own = is_mosaic or exif.get(Base.Software) == SOFTWARE
        return _Origin(is_own, is_mosaic, suffix in JPEG_SUFFIXES and Base.Make in exif)
    return _Origin()
