"""Reading mosaics from PNG, TIFF, PGM and other image files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.PngImagePlugin import PngImageFile

from demosaic_cli.errors import FileError
from demosaic_cli.io.exif import PNG_PATTERN_KEY
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import IndexedReader, StoredFrame, detect_icc_transfer
from demosaic_cli.io.readers.netpbm import NetpbmImage, list_netpbm_images
from demosaic_cli.io.readers.raw.tiff_tags import is_raw_tiff
from demosaic_cli.io.readers.rgb import decode_image
from demosaic_cli.io.readers.samples import (
    convert_samples,
    estimate_signed_offset,
    extract_mosaic_channel,
    parse_pattern_tag,
)
from demosaic_cli.io.readers.tiff import TiffImage, list_tiff_images
from demosaic_cli.io.suffixes import TIFF_SUFFIXES


class ImageReader(IndexedReader):
    """The reader of mosaics in image files, which may be of different formats."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        self._images: dict[Path, Sequence[TiffImage | NetpbmImage | _SingleImage]] = {}
        self._signed_offset: int | None = None
        super().__init__(paths, options)

    @staticmethod
    def can_read(path: Path) -> bool:
        return not (path.suffix.lower() in TIFF_SUFFIXES and is_raw_tiff(path))

    def read_frame_sizes(self, path: Path) -> list[tuple[int, int]]:
        if path.suffix.lower() in TIFF_SUFFIXES:
            self._images[path] = list_tiff_images(path)
        else:
            self._images[path] = list_netpbm_images(path) or [_read_header(path)]
        return [image.size for image in self._images[path]]

    def read_frame(self, path: Path, index: int) -> StoredFrame:
        frame = self._images[path][index].read_frame()
        if frame.samples.dtype.kind != "i":
            return frame
        if self._signed_offset is None:
            self._signed_offset = estimate_signed_offset(frame.samples)
        return replace(frame, samples=convert_samples(frame.samples, self._signed_offset))


class _SingleImage(NamedTuple):
    """A file whose header Pillow parses, and whose samples OpenCV decodes."""

    path: Path
    size: tuple[int, int]
    pattern: str | None
    transfer: str | None

    def read_frame(self) -> StoredFrame:
        pixels = decode_image(self.path, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        samples, pattern = extract_mosaic_channel(self.path, pixels)
        return StoredFrame(self.path, samples, self.pattern or pattern, self.transfer)


def _read_header(path: Path) -> _SingleImage:
    with _open_header(path) as header:
        # The further images of a camera's JPEG are previews.
        if header.format != "MPO" and (frame_count := getattr(header, "n_frames", 1)) > 1:
            raise FileError(
                path, f"is an animated {header.format} of {frame_count} frames; use a TIFF stack or a video"
            )
        info = header.info
    transfer = detect_icc_transfer(info.get("icc_profile"))
    if "srgb" in info or "gamma" in info:
        transfer = transfer or ("linear" if info.get("gamma", 0) > 0.9 else "srgb")
    pattern = parse_pattern_tag(info.get(PNG_PATTERN_KEY, ""))
    return _SingleImage(path, (header.height, header.width), pattern, transfer)


def _open_header(path: Path) -> Image.Image:
    """Parse the header of `path`. The plugin classes are tried first, since they apply no pixel limit."""
    for image_class in (PngImageFile, BmpImageFile):
        with suppress(SyntaxError):
            return image_class(path)
    try:
        return Image.open(path)
    except Image.DecompressionBombError as error:
        raise FileError(path, f"exceeds PIL.Image.MAX_IMAGE_PIXELS: {error}") from error
    except Image.UnidentifiedImageError as error:
        raise FileError(path, "truncated, or not a readable image") from error
