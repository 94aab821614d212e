"""Writing linear DNGs for RAW editors, and mosaic DNGs for tests."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from PIL.ExifTags import Base

from demosaic_cli.core.image import StripImage, StripStream
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.io.writers.dng_preview import PreviewBuilder
from demosaic_cli.io.writers.dng_tags import create_common_tags, create_linear_tags, create_mosaic_tags
from demosaic_cli.io.writers.formats import WriteOptions
from demosaic_cli.io.writers.tiff import write_tiff
from demosaic_cli.utils.atomic_write import open_atomically

_TILE_SIZES = range(256, 127, -16)
_ENCODER_BUFFER_BYTES = 2**24


def write_linear_dng(file: BinaryIO, image: StripImage, options: WriteOptions) -> None:
    """Write the uint16 camera RGB `image` with the tags of its profile, and a preview in a SubIFD."""
    profile, metadata = image.profile, _add_camera_name(image.profile.metadata)
    minimum_version = (1, 7) if options.compression == "jxl" else (1, 1)
    tags = [*create_common_tags(profile, metadata, minimum_version), *create_linear_tags(profile)]
    preview = PreviewBuilder()
    pixels = preview.observe_stream(image.pixels)
    layout = {
        "photometric": "linear_raw",
        "planarconfig": "contig",
        **_get_compression_options(options, pixels.shape),
    }
    with write_tiff(file, pixels, metadata, tags, subifds=1, **layout) as writer:
        preview.write_preview(writer, profile)


def write_mosaic_dng(
    mosaic: Mosaic, path: Path, overwrite: bool = False, extra_tags: Iterable[Any] = ()
) -> None:
    """Write the linear uint16 or float32 `mosaic` atomically, uncompressed.

    `extra_tags` are in tifffile's format, and replace default tags of the same name.
    """
    metadata = _add_camera_name(mosaic.profile.metadata)
    minimum_version = (1, 4) if mosaic.samples.dtype.kind == "f" else (1, 1)
    tags = [*create_common_tags(mosaic.profile, metadata, minimum_version), *create_mosaic_tags(mosaic)]
    unique_tags = {tag[0]: tag for tag in (*tags, *extra_tags)}.values()
    pixels = StripStream.from_array(mosaic.samples)
    with (
        open_atomically(path, overwrite) as file,
        write_tiff(file, pixels, metadata, unique_tags, photometric="cfa"),
    ):
        pass


def _add_camera_name(metadata: ExifMetadata) -> ExifMetadata:
    """Return `metadata` with a make and a model, without which readers reject a DNG."""
    return metadata._replace(ifd0={Base.Make: "Unknown", Base.Model: "Unknown", **metadata.ifd0})


def _get_compression_options(options: WriteOptions, shape: tuple[int, ...]) -> dict[str, Any]:
    """Return tifffile's options for `options.compression`. It encodes the tiles in a pool of threads."""
    if options.compression == "none":
        return {}
    if options.compression == "jxl":
        # For lossless data, effort 2 takes eight times as long as effort 1, and saves 2%.
        lossy = {"level": options.quality, "lossless": False, "effort": 4, "transfer": "linear"}
        codec, arguments = "jpegxl_dng", lossy if options.quality else {"lossless": True, "effort": 1}
    else:
        # darktable reads only the first predictor.
        codec, arguments = "jpeg", {"lossless": True, "predictor": 1, "bitspersample": 16}
    return {
        "compression": codec,
        "compressionargs": arguments,
        "bitspersample": 16,
        "tile": tuple(map(_select_tile_size, shape[:2])),
        "maxworkers": os.process_cpu_count(),
        "buffersize": _ENCODER_BUFFER_BYTES,
    }


def _select_tile_size(length: int) -> int:
    """Return the tile size that covers `length` pixels with the least padding, which is encoded too."""
    return min(_TILE_SIZES, key=lambda size: -length % size)
