"""Reading back the fingerprint that the image writers store."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import tifffile
from PIL import JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base
from PIL.Image import Exif, Image

from demosaic_cli.io.exif import EXR_FINGERPRINT_KEY, FITS_FINGERPRINT_KEY, SOFTWARE
from demosaic_cli.io.writers.formats import resolve_format


def read_fingerprint(path: Path) -> str | None:
    """Return the fingerprint of the output `path`, or None for a missing, foreign or damaged file.

    Only the header is read.
    """
    try:
        with path.open("rb") as file:
            software, fingerprint = _HEADER_READERS[resolve_format(None, path).name](file)
    except Exception:  # Each library has its own errors for a damaged file.
        return None
    return fingerprint if software == SOFTWARE else None


def _read_tiff_header(file: BinaryIO) -> tuple[Any, Any]:
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        return page.software, page.tags.valueof("ExifTag", {}).get("ImageUniqueID")


def _read_exif_block(image: Image) -> tuple[Any, Any]:
    exif = Exif()
    exif.load(image.info["exif"])
    return exif.get(Base.Software), exif.get_ifd(IFD.Exif).get(Base.ImageUniqueID)


def _read_exr_header(file: BinaryIO) -> tuple[Any, Any]:
    import OpenEXR

    exr = OpenEXR.File(file, header_only=True)
    return exr.header().get("software"), exr.header().get(EXR_FINGERPRINT_KEY)


def _read_fits_header(file: BinaryIO) -> tuple[Any, Any]:
    from astropy.io import fits

    header = fits.Header.fromfile(file)
    return header.get("SWMODIFY"), header.get(FITS_FINGERPRINT_KEY)


# Each returns the software's name and the fingerprint. Unlike `Image.open`, the plugins have no size limit.
_HEADER_READERS: dict[str, Callable[[BinaryIO], tuple[Any, Any]]] = {
    "tiff": _read_tiff_header,
    "dng": _read_tiff_header,
    "png": lambda file: _read_exif_block(PngImagePlugin.PngImageFile(file)),
    "jpg": lambda file: _read_exif_block(JpegImagePlugin.JpegImageFile(file)),
    "exr": _read_exr_header,
    "fits": _read_fits_header,
}
