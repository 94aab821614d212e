"""Encoding EXIF directories through Pillow, and the metadata keys that readers and writers share."""

import re
import struct
from collections.abc import Mapping
from typing import Any

from PIL import TiffTags
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from demosaic_cli.core.image import StripImage
from demosaic_cli.core.profile import ExifMetadata

SOFTWARE = "demosaic"
JPEG_EXIF_MARKER = b"Exif\0\0"
PNG_PATTERN_KEY = "CFAPattern"
EXR_FINGERPRINT_KEY = "demosaicFingerprint"
FITS_FINGERPRINT_KEY = "DMSCHASH"

_REQUIRED_IFD0_TAGS: dict[int, Any] = {
    Base.Orientation: 1,
    Base.XResolution: 72.0,
    Base.YResolution: 72.0,
    Base.ResolutionUnit: 2,
    Base.YCbCrPositioning: 1,
}
_TAG_TYPES: dict[int, int] = {
    Base.ExposureBiasValue: TiffTags.SIGNED_RATIONAL,
    Base.RecommendedExposureIndex: TiffTags.LONG,
    Base.LensSpecification: TiffTags.RATIONAL,
    Base.ExifVersion: TiffTags.UNDEFINED,
    Base.FlashPixVersion: TiffTags.UNDEFINED,
    Base.ComponentsConfiguration: TiffTags.UNDEFINED,
}
# The observing site, and serial numbers.
_PRIVATE_FITS_KEYS = re.compile(
    r"SITE.*|OBSGEO.*|GPS.*|(OBS|GEO)[-_]?(LAT|LON|ALT|ELEV).*|(LAT|LONG?|ALT|ELEV)[-_]OBS|LATITUDE|LONGITUD"
    r"|.*SERIAL.*|CAMERAID"
)


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8, which is common practice although EXIF specifies ASCII."""
    return text.encode(errors="surrogateescape")


def select_metadata(metadata: ExifMetadata, choice: str) -> ExifMetadata:
    """Return the part of `metadata` that `choice` (safe, all or none) copies. The fingerprint stays."""
    if choice == "none":
        return ExifMetadata(fingerprint=metadata.fingerprint)
    if choice == "all":
        return metadata
    cards = tuple(card for card in metadata.fits_cards if not _PRIVATE_FITS_KEYS.fullmatch(card[0]))
    return metadata._replace(serial_numbers={}, gps={}, owner_name=None, fits_cards=cards)


def get_subdirectories(metadata: ExifMetadata) -> dict[int, Mapping[int, Any]]:
    """Return the non-empty EXIF and GPS directories of `metadata`, keyed by pointer tag."""
    text = {Base.CameraOwnerName: metadata.owner_name, Base.ImageUniqueID: metadata.fingerprint}
    exif = {**metadata.exif, **metadata.serial_numbers} | {tag: value for tag, value in text.items() if value}
    directories: dict[int, Mapping[int, Any]] = {}
    # The versions are replaced, since those of a source may predate its tags or the ones added here.
    if exif:
        directories[IFD.Exif] = exif | {Base.ExifVersion: b"0232", Base.FlashPixVersion: b"0100"}
    # Phones record an unknown value as the invalid fraction 0/0.
    if gps := {tag: value for tag, value in metadata.gps.items() if getattr(value, "denominator", 1)}:
        directories[IFD.GPSInfo] = gps | {GPS.GPSVersionID: bytes([2, 3, 0, 0])}
    return directories


def encode_directory(
    tags: Mapping[int, Any], pointer: int | None, offset: int, is_bigtiff: bool = False
) -> bytes:
    """Encode `tags` as a little-endian IFD at file `offset`. `pointer` is its pointer tag, None for IFD0."""
    header = (b"II+\0" if is_bigtiff else b"II*\0").ljust(16 if is_bigtiff else 8, b"\0")
    directory = ImageFileDirectory_v2(header, group=pointer)
    for tag, value in tags.items():
        # Without an explicit type, Pillow would store text as bytes and fractions as doubles.
        if isinstance(value, str):
            directory.tagtype[tag], value = TiffTags.ASCII, encode_text(value)
        elif tag in _TAG_TYPES:
            directory.tagtype[tag] = _TAG_TYPES[tag]
        elif isinstance(value, float):
            directory.tagtype[tag] = TiffTags.RATIONAL
        directory[tag] = value
    return directory.tobytes(offset)


def add_color_space_tag(metadata: ExifMetadata, color: str) -> ExifMetadata:
    """Return `metadata` with EXIF's ColorSpace tag for `color`, which is either sRGB or uncalibrated."""
    return metadata._replace(exif={**metadata.exif, Base.ColorSpace: 1 if color == "srgb" else 0xFFFF})


def encode_exif_block(image: StripImage) -> bytes:
    """Encode the metadata of the upright `image` as the TIFF structure that JPEG and PNG embed."""
    height, width, _ = image.pixels.shape
    metadata = add_color_space_tag(image.profile.metadata, image.color)
    size_tags: dict[int, Any] = {Base.ExifImageHeight: height, Base.ExifImageWidth: width}
    metadata = metadata._replace(
        exif={**metadata.exif, **size_tags, Base.ComponentsConfiguration: b"\1\2\3\0"}
    )
    ifd0, body = {**metadata.ifd0, **_REQUIRED_IFD0_TAGS, Base.Software: SOFTWARE}, b""
    for pointer, tags in get_subdirectories(metadata).items():
        ifd0[pointer] = 8 + len(body)
        body += encode_directory(tags, pointer, ifd0[pointer])
    return struct.pack("<4sI", b"II*\0", 8 + len(body)) + body + encode_directory(ifd0, None, 8 + len(body))
