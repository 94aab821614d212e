"""Writing 8-bit JPEG files."""

from typing import BinaryIO

from PIL import Image

from demosaic_cli.core.image import StripImage
from demosaic_cli.io.exif import JPEG_EXIF_MARKER, encode_exif_block
from demosaic_cli.io.writers.formats import DEFAULT_QUALITY, WriteOptions
from demosaic_cli.io.writers.icc import create_icc_profile

MAX_JPEG_SIZE = 65500


def write_jpeg(file: BinaryIO, image: StripImage, options: WriteOptions) -> None:
    """Write the uint8 `image` without chroma subsampling, which would discard recovered color detail."""
    height, width, _ = image.pixels.shape
    if max(height, width) > MAX_JPEG_SIZE:
        raise ValueError(f"a JPEG has at most {MAX_JPEG_SIZE} pixels per side, got {width}x{height}")
    buffer = Image.new("RGB", (width, height), None)
    for top, strip in image.pixels.enumerate_strips():
        buffer.paste(Image.fromarray(strip), (0, top))
    buffer.save(
        file,
        "JPEG",
        quality=options.quality or DEFAULT_QUALITY,
        subsampling=0,
        icc_profile=create_icc_profile(image.color),
        exif=JPEG_EXIF_MARKER + encode_exif_block(image),
    )
