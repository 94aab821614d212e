"""Reading a RAW file's EXIF through Pillow. Only GPS tags and the tags listed here are copied."""

import io
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from html import unescape
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import IFD, Base

from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.io.exif import JPEG_EXIF_MARKER, encode_directory

_IFD0_TAGS: set[int] = {
    Base.Make,
    Base.Model,
    Base.Artist,
    Base.Copyright,
    Base.DateTime,
    Base.ImageDescription,
}
_EXIF_TAGS: set[int] = {
    Base[name]
    for name in (
        "ExifVersion DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal OffsetTimeDigitized"
        " SubsecTimeOriginal ExposureTime FNumber ExposureProgram ISOSpeedRatings SensitivityType"
        " RecommendedExposureIndex ExposureBiasValue MeteringMode Flash FocalLength FocalLengthIn35mmFilm"
        " LensMake LensModel LensSpecification MaxApertureValue SubjectDistance FocalPlaneXResolution"
        " FocalPlaneYResolution FocalPlaneResolutionUnit"
    ).split()
}
_SERIAL_NUMBER_TAGS: set[int] = {Base.BodySerialNumber, Base.LensSerialNumber}
# The boxes in which CR3 stores the fields of `ExifDirectories`, each as a TIFF structure.
_CR3_BOXES = (b"CMT1", b"CMT2", b"CMT4", b"CMT3")
_CANON_LENS_MODEL_TAG, _CANON_MULTIPLE_EXPOSURE_TAG = 0x0095, 0x4021
_NIKON_LENS_RANGE_TAG, _NIKON_MULTIPLE_EXPOSURE_TAG = 0x0084, 0x00B0
_ADOBE_RGB_CODES = (2, 0xFFFF)
_EXIF_ERRORS = (OSError, ValueError, SyntaxError, struct.error)


class ExifDirectories(NamedTuple):
    """The tags of a RAW file by number. A directory that is absent or corrupt is empty."""

    ifd0: Mapping[int, Any] = {}
    exif: Mapping[int, Any] = {}
    gps: Mapping[int, Any] = {}
    maker_notes: Mapping[int, Any] = {}
    """Only those of Canon and Nikon."""

    @property
    def make(self) -> str:
        """The first word of the camera's make, in lowercase."""
        return re.split(r"\W", str(self.ifd0.get(Base.Make, "")).lower())[0]

    @property
    def is_adobe_rgb(self) -> bool:
        """Whether the camera's own rendering is in Adobe RGB, which cameras record as not being sRGB."""
        return self.exif.get(Base.ColorSpace) in _ADOBE_RGB_CODES

    @property
    def is_multiple_exposure(self) -> bool:
        """Whether the camera merged several exposures, which it white-balances first."""
        if self.make == "canon":
            values = self.maker_notes.get(_CANON_MULTIPLE_EXPOSURE_TAG)
            return isinstance(values, tuple) and len(values) > 1 and values[1] > 0
        values = self.maker_notes.get(_NIKON_MULTIPLE_EXPOSURE_TAG)
        return isinstance(values, bytes) and values[4:8] in (b"\1\0\0\0", b"\0\0\0\1")


def read_exif_directories(path: Path) -> ExifDirectories:
    """Read the EXIF of `path`. Corrupt EXIF must not prevent demosaicing, so it counts as absent."""
    with suppress(*_EXIF_ERRORS), path.open("rb") as file:
        header = file.read(2**20)
        if header[4:12] == b"ftypcrx ":
            boxes = (header.partition(box)[2] for box in _CR3_BOXES)
            return ExifDirectories(*(dict(_load_exif(io.BytesIO(box))) if box else {} for box in boxes))
        if header[:4] in (b"II*\0", b"MM\0*"):
            exif = _load_exif(file)
        elif header[:4] in (b"IIRO", b"IIRS", b"MMOR", b"IIU\0"):
            # Olympus and Panasonic change only TIFF's magic number.
            exif = _load_exif(io.BytesIO((b"II*\0" if header[:2] == b"II" else b"MM\0*") + header[4:]))
        else:
            exif = _load_exif(io.BytesIO(header.partition(JPEG_EXIF_MARKER)[2]))
        ifd0_tags = _IFD0_TAGS | _EXIF_TAGS | {Base.CameraSerialNumber, Base.XMLPacket}
        directories = ExifDirectories(
            {tag: exif[tag] for tag in ifd0_tags if tag in exif},
            exif.get_ifd(IFD.Exif),
            exif.get_ifd(IFD.GPSInfo),
        )
        return directories._replace(maker_notes=_parse_maker_notes(directories, header))
    return ExifDirectories()


def create_metadata(directories: ExifDirectories, defaults: Mapping[int, Any]) -> ExifMetadata:
    """Select the tags of `directories` that outputs may copy. `defaults` supplies those that are missing."""
    serial_number = {Base.BodySerialNumber: directories.ifd0.get(Base.CameraSerialNumber)}
    allowed_groups = _IFD0_TAGS, _EXIF_TAGS, _SERIAL_NUMBER_TAGS, {Base.CameraOwnerName}
    merged = dict(defaults)
    for tags in (_get_lens_tags(directories) | serial_number, directories.ifd0, directories.exif):
        merged |= _filter_valid_tags(
            {tag: tags[tag] for tag in set().union(*allowed_groups) & tags.keys()}, IFD.Exif
        )
    ifd0, exif, serial_numbers, owner = (
        {tag: merged[tag] for tag in allowed & merged.keys()} for allowed in allowed_groups
    )
    ifd0, owner = (
        {tag: text for tag, text in tags.items() if isinstance(text, str)} for tags in (ifd0, owner)
    )
    gps = _filter_valid_tags(directories.gps, IFD.GPSInfo)
    return ExifMetadata(ifd0, exif, serial_numbers, gps, owner.get(Base.CameraOwnerName))


def _parse_maker_notes(directories: ExifDirectories, header: bytes) -> dict[int, Any]:
    """Parse the maker notes in `directories` of the TIFF-based file that begins with `header`."""
    data = directories.exif.get(Base.MakerNote)
    with suppress(*_EXIF_ERRORS):
        if isinstance(data, bytes) and data.startswith(b"Nikon\0\2"):
            return dict(_load_exif(io.BytesIO(data[10:])))
        if isinstance(data, bytes) and directories.make == "canon" and header[8:10] == b"CR":
            # Canon's notes are an IFD whose offsets count from the start of the file.
            return dict(
                _load_exif(io.BytesIO(header[:4] + struct.pack("<I", header.index(data)) + header[8:]))
            )
    return {}


def _get_lens_tags(directories: ExifDirectories) -> dict[int, Any]:
    """Return the lens name and range that older cameras and converters store outside the EXIF IFD."""
    xmp = directories.ifd0.get(Base.XMLPacket)
    if isinstance(xmp, bytes) and (match := re.search(rb'aux:Lens(?:="|>)([^"<]+)', xmp)):
        return {Base.LensModel: unescape(match[1].decode("latin-1"))}
    if directories.make == "canon":
        return {Base.LensModel: directories.maker_notes.get(_CANON_LENS_MODEL_TAG)}
    lens_range = directories.maker_notes.get(_NIKON_LENS_RANGE_TAG)
    return {Base.LensSpecification: lens_range} if isinstance(lens_range, tuple) and lens_range[0] > 0 else {}


def _load_exif(file: io.BufferedIOBase) -> Image.Exif:
    file.seek(0)
    exif = Image.Exif()
    exif.load_from_fp(file)  # type: ignore[arg-type]
    return exif


def _filter_valid_tags(tags: Mapping[int, Any], directory: int) -> dict[int, Any]:
    """Return the non-empty `tags` that can be encoded in the IFD whose pointer tag is `directory`."""
    valid_tags = {}
    for tag, raw_value in tags.items():
        value = _decode_text(raw_value) if isinstance(raw_value, str) else raw_value
        with suppress(TypeError, ValueError, ArithmeticError, struct.error):
            if value not in ("", None) and encode_directory({tag: value}, directory, 0):
                valid_tags[tag] = value
    return valid_tags


def _decode_text(raw_value: str) -> str:
    """Decode as UTF-8 the `raw_value` that Pillow decoded as Latin-1, preserving invalid bytes."""
    return raw_value.partition("\0")[0].encode("latin-1").strip().decode(errors="surrogateescape")
