"""Reading mosaics from TIFF files and TIFF stacks."""

import json
import math
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.base import StoredFrame, detect_icc_transfer
from demosaic_cli.io.readers.limits import check_file_size, check_frame_size, check_mosaic_size, read_bytes
from demosaic_cli.io.readers.raw.tiff_tags import CFA_PATTERN_TAG
from demosaic_cli.io.readers.samples import convert_samples, extract_mosaic_channel, parse_pattern_tag

_MAX_CHANNELS = 4


class TiffImage(NamedTuple):
    """One frame of the file at `path`, described by the IFD at `ifd_offset`."""

    path: Path
    size: tuple[int, int]
    ifd_offset: int
    plane: int | None
    """The frame's index among those that share the IFD. None if it has its own."""

    def read_frame(self) -> StoredFrame:
        """Decode the frame. Signed samples stay signed."""
        with _open_tiff(self.path) as tiff:
            tiff.filehandle.seek(self.ifd_offset)
            page = TiffPage(tiff, index=0)
            pixels, white = _apply_photometric(page, self._read_pixels(page))
            colors = page.tags.valueof(CFA_PATTERN_TAG, ())
            transfer = detect_icc_transfer(page.iccprofile)
        samples, pattern = extract_mosaic_channel(self.path, pixels)
        tagged_pattern = parse_pattern_tag("".join("RGB?"[min(color, 3)] for color in colors))
        return StoredFrame(self.path, samples, tagged_pattern or pattern, transfer, white=white)

    def _read_pixels(self, page: TiffPage) -> np.ndarray:
        assert page.dtype is not None
        if self.plane is None:
            pixels = page.asarray(squeeze=False)
        else:
            byte_count = math.prod(page.shaped[2:]) * page.dtype.itemsize
            data = read_bytes(self.path, page.dataoffsets[0] + self.plane * byte_count, byte_count)
            pixels = data.view(page.dtype.newbyteorder(page.parent.byteorder)).reshape(1, 1, *page.shaped[2:])
        # The axes are separate samples, depth, height, width and interleaved samples.
        pixels = np.moveaxis(pixels, 0, -1).reshape(*self.size, -1)
        return pixels if pixels.dtype.kind == "i" else convert_samples(pixels)


def list_tiff_images(path: Path) -> list[TiffImage]:
    """Return the full-resolution frames of `path`, after checking that none of them is missing."""
    images, has_thumbnails_only = [], True
    with _open_tiff(path) as tiff:
        for page in tiff.pages:
            assert isinstance(page, TiffPage)
            if not (page.is_reduced or page.is_mask):
                images += _list_page_images(path, page)
                has_thumbnails_only = False
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        (next_offset,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
        first = tiff.pages.first
        declared_count = _read_declared_count(tiff)
        if next_offset:
            raise FileError(path, f"truncated or corrupt: the page after page {len(tiff.pages)} is missing")
        if has_thumbnails_only:
            return _list_page_images(path, first)
        if len(images) >= declared_count:
            return images
        if len(images) > 1 or not first.is_final:
            raise FileError(path, f"truncated: declares {declared_count} frames, but has {len(images)}")
        # ImageJ and MetaMorph store further frames directly after the first, without their own IFDs.
        check_file_size(path, first.dataoffsets[0] + declared_count * first.nbytes)
        return [images[0]._replace(plane=index) for index in range(declared_count)]


def _open_tiff(path: Path) -> TiffFile:
    # With these flags set, tifffile would index the whole file at each opening, and guess page offsets.
    return TiffFile(path, is_scanimage=False, is_lsm=False, is_ndpi=False)


def _list_page_images(path: Path, page: TiffPage) -> list[TiffImage]:
    """Validate `page`, and return its frames: one, or the planes of a grayscale volume."""
    size = int(page.imagelength), int(page.imagewidth)
    check_mosaic_size(path, *size)
    check_frame_size(path, page.tilelength * page.tiledepth, page.tilewidth)
    if page.dtype is None or page.dtype.kind not in "uif":
        raise FileError(path, f"samples must be integers or floats of 2 bits or more, got {page.dtype}")
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    min_byte_count = page.size * page.bitspersample // 8 if page.compression == 1 else 1
    is_complete = len(segments) >= math.prod(page.chunked) and all(map(all, segments))
    if not is_complete or sum(page.databytecounts) < min_byte_count:
        raise FileError(path, f"truncated or corrupt: too little data for {size[1]}x{size[0]} pixels")
    check_file_size(path, max(map(sum, segments)))
    has_gray_planes = (
        page.photometric == PHOTOMETRIC.MINISBLACK
        and page.planarconfig == PLANARCONFIG.SEPARATE
        and not {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA} & set(page.extrasamples)
    )
    plane_count = page.imagedepth * (page.samplesperpixel if has_gray_planes else 1)
    if not has_gray_planes and page.samplesperpixel > _MAX_CHANNELS:
        raise FileError(path, f"expected at most {_MAX_CHANNELS} channels, got {page.samplesperpixel}")
    if plane_count == 1:
        return [TiffImage(path, size, page.offset, None)]
    if not page.is_final:
        raise FileError(path, f"has {plane_count} compressed or tiled frames in one page; expected one each")
    return [TiffImage(path, size, page.offset, index) for index in range(plane_count)]


def _read_declared_count(tiff: TiffFile) -> int:
    """Return the number of frames that ImageJ, MetaMorph or tifffile recorded in the first page, or 1."""
    first = tiff.pages.first
    if first.is_stk:
        return int(first.tags["UIC2tag"].count)
    if first.is_imagej:
        return int((tiff.imagej_metadata or {}).get("images", 1))
    if (description := first.shaped_description or "").startswith("{"):
        shape = json.loads(description)["shape"]
        # An editor may have resized the image and kept the description.
        if {first.imagelength, first.imagewidth} <= set(shape):
            return math.prod(map(int, shape)) // first.size
    return 1


def _apply_photometric(page: TiffPage, pixels: np.ndarray) -> tuple[np.ndarray, int | None]:
    """Return `pixels` (H, W, C) with brightness rising from 0, and the white level if `page` states one."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = np.asarray(page.colormap).T
        # Entries have 16 bits, but most palettes hold 8-bit values: scaled, or in the low byte.
        if palette.max() < 256 or not (palette % 257).any() or not (palette % 256).any():
            palette = (palette >> 8 * (palette.max() > 255).item()).astype(np.uint8)
        return palette[pixels[..., 0]], None
    full_scale = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
    is_packed = pixels.dtype.kind == "u" and page.bitspersample < 8 * pixels.itemsize
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels = ~pixels if pixels.dtype.kind == "i" else full_scale - pixels
    return pixels, full_scale if is_packed else None
