"""Writing TIFF containers with EXIF, for both RGB images and DNGs."""

import io
import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL.ExifTags import Base

from demosaic_cli.core.image import StripImage, StripStream
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.io.exif import (
    SOFTWARE,
    add_color_space_tag,
    encode_directory,
    encode_text,
    get_subdirectories,
)
from demosaic_cli.io.writers.formats import WriteOptions
from demosaic_cli.io.writers.icc import create_icc_profile

_MAX_CLASSIC_TIFF_BYTES = 2**32 - 2**25
_ROWS_PER_STRIP = 64


def write_rgb_tiff(file: BinaryIO, image: StripImage, options: WriteOptions) -> None:
    """Write the upright `image` with its ICC profile and metadata."""
    tags, icc = [("Orientation", "H", 1, 1)], create_icc_profile(image.color)
    metadata = add_color_space_tag(image.profile.metadata, image.color)
    with write_tiff(file, image.pixels, metadata, tags, photometric="rgb", iccprofile=icc):
        pass


@contextmanager
def write_tiff(
    file: BinaryIO, pixels: StripStream, metadata: ExifMetadata, tags: Iterable[Any], **options: Any
) -> Iterator[tifffile.TiffWriter]:
    """Write `pixels` with `metadata` as the first image of `file`, and yield the writer for further images.

    `tags` and `options` are passed to tifffile. With the option `tile`, (height, width), the image is tiled.
    Above 4 GB the file is a BigTIFF.
    """
    is_bigtiff = math.prod(pixels.shape) * pixels.dtype.itemsize > _MAX_CLASSIC_TIFF_BYTES
    directories = get_subdirectories(metadata)
    text = {tag: encode_text(value) for tag, value in metadata.ifd0.items()}
    description = text.pop(Base.ImageDescription, None)
    # tifffile rejects pointer tags. Write a placeholder with the preceding, unassigned code, then patch it.
    extra_tags: list[Any] = [
        *tags,
        *((tag, "s", 0, value) for tag, value in text.items()),
        *((pointer - 1, "Q" if is_bigtiff else "I", 1, 0) for pointer in directories),
    ]
    segments: Iterator[Any] = (
        _split_into_tiles(pixels, *options["tile"]) if "tile" in options else _split_into_strips(pixels)
    )
    options |= {"software": SOFTWARE, "description": description, "metadata": None, "extratags": extra_tags}
    with tifffile.TiffWriter(file, byteorder="<", bigtiff=is_bigtiff) as writer:
        writer.write(
            segments, shape=pixels.shape, dtype=pixels.dtype, rowsperstrip=_ROWS_PER_STRIP, **options
        )
        yield writer
    _append_directories(file, directories, is_bigtiff)


def _append_directories(
    file: BinaryIO, directories: Mapping[int, Mapping[int, Any]], is_bigtiff: bool
) -> None:
    """Append `directories`, keyed by pointer tag, to the TIFF `file`, and patch the placeholders."""
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        placeholders = {pointer: tiff.pages.first.tags[pointer - 1] for pointer in directories}
        subifd_tag = tiff.pages.first.tags.get("SubIFDs")
    if subifd_tag and not is_bigtiff:
        # DNG specifies the type LONG, where tifffile writes IFD.
        file.seek(subifd_tag.offset)
        file.write(struct.pack("<HH", subifd_tag.code, tifffile.DATATYPE.LONG))
    for pointer, tag in placeholders.items():
        start = file.seek(file.seek(0, io.SEEK_END) % 2, io.SEEK_END)
        file.write(encode_directory(directories[pointer], pointer, start, is_bigtiff))
        file.seek(tag.offset)
        file.write(struct.pack("<HHQQ" if is_bigtiff else "<HHII", pointer, tag.dtype, 1, start))


def _split_into_strips(pixels: StripStream) -> Iterator[bytes]:
    little_endian = pixels.dtype.newbyteorder("<")
    for strip in pixels.regroup_rows(_ROWS_PER_STRIP).strips:
        yield strip.astype(little_endian, copy=False).tobytes()


def _split_into_tiles(pixels: StripStream, height: int, width: int) -> Iterator[np.ndarray]:
    for strip in pixels.regroup_rows(height).strips:
        yield from (strip[:, left : left + width] for left in range(0, pixels.shape[1], width))
