"""Reading PGM and PPM files, binary or ASCII. A binary file may hold several images."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.base import StoredFrame
from demosaic_cli.io.readers.limits import check_file_size, check_mosaic_size, read_bytes
from demosaic_cli.io.readers.samples import convert_samples, extract_mosaic_channel

_MAX_HEADER_BYTES = 65536
_COMMENT = rb"#[^\r\n]*+"
_FIELD = rb"(?:\s|" + _COMMENT + rb")++(\d{1,10})"
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+P([2356])" + _FIELD * 3 + rb"(?:" + _COMMENT + rb")?\s")


class NetpbmImage(NamedTuple):
    """One image of the file at `path`, whose samples start at `offset`."""

    path: Path
    offset: int
    shape: tuple[int, int, int]
    max_value: int
    is_ascii: bool

    @property
    def size(self) -> tuple[int, int]:
        return self.shape[:2]

    @property
    def dtype(self) -> np.dtype:
        return np.dtype("u1" if self.max_value < 256 else ">u2")

    @property
    def sample_count(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    def read_frame(self) -> StoredFrame:
        """Decode the image. A `max_value` of 65535 is a default, and is not taken as the white level."""
        if self.is_ascii:
            text = re.sub(_COMMENT, b"", self.path.read_bytes()[self.offset :])
            values = np.fromstring(text, np.int32, sep=" ")
            if values.size != self.sample_count or values.min() < 0 or values.max() > self.max_value:
                expected = f"{self.sample_count} samples from 0 to {self.max_value}"
                raise FileError(self.path, f"truncated or corrupt: expected {expected}, got {values.size}")
            values = values.astype(self.dtype)
        else:
            values = read_bytes(self.path, self.offset, self.sample_count * self.dtype.itemsize)
        pixels = convert_samples(values.view(self.dtype).reshape(self.shape))
        white = None if self.max_value == 65535 else self.max_value
        return StoredFrame(self.path, *extract_mosaic_channel(self.path, pixels), white=white)


def list_netpbm_images(path: Path) -> list[NetpbmImage]:
    """Parse the header of each image in `path`. Return an empty list if it is not a PGM or PPM file."""
    images: list[NetpbmImage] = []
    offset = 0
    with path.open("rb") as file:
        while header := _HEADER.match(data := file.read(_MAX_HEADER_BYTES)):
            kind, width, height, max_value = map(int, header.groups())
            check_mosaic_size(path, height, width)
            if not 0 < max_value < 65536:
                raise FileError(path, f"the maximum value must be from 1 to 65535, got {max_value}")
            shape = (height, width, 3 if kind in (3, 6) else 1)
            image = NetpbmImage(path, offset + header.end(), shape, max_value, is_ascii=kind < 5)
            if image.is_ascii:
                return [*images, image]
            offset = image.offset + image.sample_count * image.dtype.itemsize
            # A header written in text mode on Windows ends in CR LF, where one whitespace byte is specified.
            if data.startswith(b"\r\n", header.end() - 1) and path.stat().st_size > offset:
                image, offset = image._replace(offset=image.offset + 1), offset + 1
            check_file_size(path, offset)
            images.append(image)
            file.seek(offset)
    if images and data.strip():
        raise FileError(path, f"truncated or corrupt: expected an image header at byte {offset:,}")
    return images
