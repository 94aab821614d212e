"""Writing FITS files of three planes, with the source's header."""

import math
import re
import warnings
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits
from PIL.ExifTags import Base

from demosaic_cli.core.image import StripImage
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.io.exif import FITS_FINGERPRINT_KEY, SOFTWARE
from demosaic_cli.io.writers.formats import WriteOptions

_BLOCK_BYTES = 2880
_ROWS_PER_BLOCK = 64
_UNSIGNED_ZERO = 32768
# Cards that describe the source's layout, sample values or mosaic, and are false for the output.
_STALE_KEYS = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|END|CHECKSUM|DATASUM|BZERO|BSCALE|BLANK|BUNIT"
    r"|DATAM(IN|AX)|MIPS-(HI|LO)|CBLACK|CWHITE|PEDESTAL|SATURATE"
    r"|BAYER.*|[XY]BAYROFF|BAYOFF[XY]|COLORTYP|CFA.*"
)
# Cards that map pixels to the sky, and are false for a resized image.
_GEOMETRY_KEYS = re.compile(
    r"(CRPIX|CDELT|CD\d_|[AB]P?_).+|(CRVAL|CTYPE|CROTA|PC\d_)\d.?|[XY]PIXSZ|(PIX)?SCALE"
)
_EXIF_KEYS = {
    Base.Model: "INSTRUME",
    Base.ExposureTime: "EXPTIME",
    Base.ISOSpeedRatings: "ISOSPEED",
    Base.FocalLength: "FOCALLEN",
}


def write_fits(file: BinaryIO, image: StripImage, options: WriteOptions) -> None:
    """Write the uint16 or float32 `image` as planes (3, H, W).

    The rows keep the order of a FITS source, so that its world coordinates still hold.
    """
    height, width, _ = image.pixels.shape
    header = _create_header(image)
    data_offset = file.write(header.tostring().encode("ascii"))
    is_bottom_up = str(header["ROWORDER"]).strip().upper() == "BOTTOM-UP"
    row_bytes = width * image.pixels.dtype.itemsize
    for top, strip in image.pixels.regroup_rows(_ROWS_PER_BLOCK).enumerate_strips():
        if is_bottom_up:
            top, strip = height - top - len(strip), strip[::-1]
        if strip.dtype.kind == "u":
            strip = strip ^ _UNSIGNED_ZERO
        for index, plane in enumerate(strip.transpose(2, 0, 1)):
            file.seek(data_offset + (index * height + top) * row_bytes)
            file.write(plane.astype(strip.dtype.newbyteorder(">"), order="C").data)
    file.write(bytes(-file.seek(data_offset + 3 * height * row_bytes) % _BLOCK_BYTES))


def _create_header(image: StripImage) -> fits.Header:
    height, width, _ = image.pixels.shape
    is_float, metadata = image.pixels.dtype.kind == "f", image.profile.metadata
    header = fits.Header({"SIMPLE": True, "BITPIX": -32 if is_float else 16, "NAXIS": 3})
    header.update(NAXIS1=width, NAXIS2=height, NAXIS3=3)
    if not is_float:
        header.update(BZERO=_UNSIGNED_ZERO, BSCALE=1)
    is_resized = any(key == "NAXIS1" and value != width for key, value, _ in metadata.fits_cards)
    for key, value, comment in metadata.fits_cards or _convert_exif(metadata):
        is_stale = _STALE_KEYS.fullmatch(key) or (is_resized and _GEOMETRY_KEYS.fullmatch(key))
        if not is_stale and (not isinstance(value, float) or math.isfinite(value)):
            # A card that breaks the standard is omitted. Long keys and comments are adapted silently.
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                card = fits.Card(key, _replace_non_ascii(value), _replace_non_ascii(comment))
                header.append(fits.Card.fromstring(card.image), end=True)
    header.setdefault("ROWORDER", "TOP-DOWN")
    header["COLORSPC"] = image.color, "Color space of the red, green and blue planes"
    header["SWMODIFY"] = SOFTWARE
    header.remove(FITS_FINGERPRINT_KEY, ignore_missing=True)
    if metadata.fingerprint:
        header[FITS_FINGERPRINT_KEY] = metadata.fingerprint, "Digest of the source and settings"
    return header


def _convert_exif(metadata: ExifMetadata) -> list[tuple[str, Any, str]]:
    """Return cards for the camera, exposure and local capture time in the EXIF tags of `metadata`."""
    tags = {**metadata.ifd0, **metadata.exif}
    values = {key: np.ravel(tags[tag])[0] for tag, key in _EXIF_KEYS.items() if tags.get(tag)}
    cards = [
        (key, str(value) if isinstance(value, str) else float(value), "") for key, value in values.items()
    ]
    if time := tags.get(Base.DateTimeOriginal):
        cards.append(("DATE-LOC", str(time).replace(":", "-", 2).replace(" ", "T"), "Local time of capture"))
    return cards


def _replace_non_ascii(value: Any) -> Any:
    return re.sub(r"[^ -~]", "?", value) if isinstance(value, str) else value
