"""Decoding the preview that a RAW file embeds. A preview that is missing or corrupt is None."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
import rawpy
import tifffile
from PIL import Image, ImageCms

from demosaic_cli.io.readers.raw.tiff_tags import TIFF_ERRORS, list_pages
from demosaic_cli.io.writers.icc import create_icc_profile

MIN_PREVIEW_SIZE = 400
"""A larger preview is downscaled until its long side is between once and twice this many pixels."""
_PREVIEW_ERRORS = (*TIFF_ERRORS, OSError, RuntimeError, rawpy.LibRawError, Image.DecompressionBombError)
_PREVIEW_COLOR_SPACES = {3: "adobe-rgb", 4: "prophoto"}
_COLOR_PHOTOMETRICS = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR, tifffile.PHOTOMETRIC.MINISBLACK)


def read_vendor_preview(path: Path, is_adobe_rgb: bool) -> np.ndarray | None:
    """Return the preview that LibRaw finds in `path` as downscaled uint8 sRGB (H, W, 3)."""
    with suppress(*_PREVIEW_ERRORS), open_header_with_libraw(path) as raw:
        data = raw.extract_thumb().data
        image = Image.open(io.BytesIO(data)) if isinstance(data, bytes) else _create_image(data)
        return _convert_to_srgb(image, "adobe-rgb" if is_adobe_rgb else None)
    return None


def read_dng_preview(path: Path) -> np.ndarray | None:
    """Return the smallest sufficient preview of the DNG at `path` as downscaled uint8 sRGB (H, W, 3)."""
    with suppress(*_PREVIEW_ERRORS), tifffile.TiffFile(path) as tiff:
        previews = [
            page
            for page in list_pages(tiff)
            if page.subfiletype == 1 and page.photometric in _COLOR_PHOTOMETRICS
        ]
        previews.sort(key=lambda page: page.size)
        page = next(
            (p for p in previews if max(p.imagelength, p.imagewidth) >= MIN_PREVIEW_SIZE), previews[-1]
        )
        if (
            page.compression == tifffile.COMPRESSION.JPEG
            and len(page.dataoffsets) == 1
            and not page.jpegtables
        ):
            tiff.filehandle.seek(page.dataoffsets[0])
            image: Image.Image = Image.open(io.BytesIO(tiff.filehandle.read(page.databytecounts[0])))
        else:
            image = _create_image(page.asarray())
        return _convert_to_srgb(image, _PREVIEW_COLOR_SPACES.get(page.tags.valueof("PreviewColorSpace")))
    return None


def open_header_with_libraw(path: Path) -> rawpy.RawPy:
    """Open `path` in order to read its header or its preview."""
    with path.open("rb") as file:
        # LibRaw reads less data from a path than from a file object, but accepts only Unicode paths.
        return rawpy.imread(str(path) if str(path).isprintable() else file)


def _create_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray((pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8).squeeze())


def _convert_to_srgb(image: Image.Image, color: str | None) -> np.ndarray:
    """Downscale `image`, which is in its own ICC profile, or else in the space `color`, or else in sRGB."""
    profile = image.info.get("icc_profile") or (color and create_icc_profile(color))
    factor = max(1, max(image.size) // MIN_PREVIEW_SIZE)
    image.draft(None, (image.width // factor, image.height // factor))
    image = image.convert("RGB").reduce(max(1, max(image.size) // MIN_PREVIEW_SIZE))
    if profile:
        with suppress(ImageCms.PyCMSError):
            ImageCms.profileToProfile(
                image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True
            )
    return np.array(image)
