"""Writing image files, tagged with their color space and the camera's metadata."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name

from demosaic_cli.core.image import RgbImage, StripImage, StripStream
from demosaic_cli.errors import FileError
from demosaic_cli.io.exif import select_metadata
from demosaic_cli.io.writers.formats import WriteOptions, resolve_format
from demosaic_cli.utils.atomic_write import open_atomically


def write_image(
    image: RgbImage,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    metadata: str = "safe",
    quality: int | None = None,
    compression: str | None = None,
) -> None:
    """Write `image` atomically, in the format given by the suffix of `path`.

    Args:
        overwrite: Replace an existing file, which is otherwise an error.
        metadata: `safe` (no location, owner's name or serial numbers), `all` or `none`.
        quality: From 1 to 100, for a JPEG (95 by default) or a lossy JPEG XL DNG.
        compression: `lossless` (the default), `jxl` or `none`, for a DNG.
    """
    strip_image = StripImage(StripStream.from_array(image.pixels), image.color, image.profile)
    write_strips(strip_image, Path(path), overwrite, WriteOptions(metadata, quality, compression))


def write_strips(image: StripImage, path: Path, overwrite: bool, options: WriteOptions) -> None:
    """Write `image` while its strips are computed. The parameters are those of `write_image`."""
    file_format, profile = resolve_format(None, path), image.profile
    file_format.resolve_depth(8 * image.pixels.dtype.itemsize)
    file_format.check_options(options)
    write_pixels = resolve_name(f"{__package__}.{file_format.writer}")
    profile = replace(profile, metadata=select_metadata(profile.metadata, options.metadata))
    with open_atomically(path, overwrite) as file:
        try:
            file_format.check_color(image.color)
            if profile.orientation != 1 and file_format.name != "dng":
                raise ValueError(f"orientation must be 1 except in a DNG, got {profile.orientation}")
            write_pixels(file, image._replace(profile=profile), options)
        except ValueError as error:
            raise FileError(path, f"cannot be written: {error}") from error
