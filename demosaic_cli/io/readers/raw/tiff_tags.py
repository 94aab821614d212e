"""Reading the structure of TIFF-based RAW files, which LibRaw does not expose."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import tifffile

from demosaic_cli.core.box import Box
from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.limits import check_frame_size

TIME_CODES_TAG = 51043
FRAME_RATE_TAG = 51044
REEL_NAME_TAG = 51081
CFA_PATTERN_TAG = 33422
NOISE_PROFILE_TAG = 51041
RAW_PHOTOMETRICS = (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)
TIFF_ERRORS = (ValueError, LookupError, TypeError, ArithmeticError, struct.error)
"""What tifffile raises for a corrupt file."""
_MAX_DNG_IFD_COUNT = 4
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@dataclass(frozen=True)
class RawTags:
    """The kind of a TIFF-based file. The defaults describe any other file."""

    is_dng: bool = False
    has_raw_subifd: bool = False
    software: str = ""
    is_mosaic: bool = False


@contextmanager
def open_raw_pages(path: Path) -> Iterator[tuple[tifffile.TiffPage, tifffile.TiffPage] | None]:
    """Provide IFD0 and the raw IFD (by default IFD0) of `path`, or None if it is not a valid TIFF.

    Raises `FileError` if the samples are truncated, since decoders may pad them silently.
    """
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            # tifffile also opens ORF and RW2, but logs warnings about them.
            if file.read(4) not in _TIFF_SIGNATURES:
                raise ValueError("not a TIFF")
            tiff = stack.enter_context(tifffile.TiffFile(file, offset=0))
            first = tiff.pages.first
            candidates = (page for page in list_pages(tiff) if page.photometric in RAW_PHOTOMETRICS)
            raw_page = next((page for page in candidates if page.subfiletype == 0), first)
            check_frame_size(path, raw_page.imagelength, raw_page.imagewidth)
            if raw_page.photometric in RAW_PHOTOMETRICS and not _is_complete(raw_page, tiff.filehandle.size):
                raise FileError(path, "truncated: the file ends before the end of the sample data")
            pages = first, raw_page
        except TIFF_ERRORS:
            pages = None
        yield pages


def list_pages(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """Yield IFD0 of `tiff` and its SubIFDs. In a DNG, continue with the next few IFDs and theirs."""
    for page in islice(tiff.pages, _MAX_DNG_IFD_COUNT if tiff.pages.first.is_dng else 1):
        yield from (candidate.aspage() for candidate in (page, *(page.pages or ())))


def read_raw_tags(path: Path) -> RawTags:
    """Classify the file at `path`. Raise `FileError` if it is a truncated RAW file."""
    with open_raw_pages(path) as pages:
        if pages is None:
            return RawTags()
        first, raw_page = pages
        is_mosaic = raw_page.photometric == tifffile.PHOTOMETRIC.CFA
        return RawTags(first.is_dng, raw_page is not first, first.software, is_mosaic)


def is_raw_tiff(path: Path) -> bool:
    """Return whether the TIFF at `path` is a camera RAW file, rather than a plain image of a mosaic."""
    tags = read_raw_tags(path)
    return tags.is_dng or tags.has_raw_subifd


def read_default_crop(page: tifffile.TiffPage) -> Box | None:
    """Return the default crop of `page`, relative to its active area, or None if there is no valid one."""
    values = [*(read_numbers(page, "DefaultCropOrigin") or (0, 0)), *read_numbers(page, "DefaultCropSize")]
    if len(values) != 4 or not np.isfinite(values).all():
        return None
    left, top, width, height = map(round, values)
    return Box(top, left, height, width)


def read_numbers(page: tifffile.TiffPage, name: str | int) -> list[float]:
    """Return the integer, float or rational values of the tag `name`, or an empty list if it is absent."""
    if (tag := page.tags.get(name)) is None or tag.dtype == tifffile.DATATYPE.ASCII:
        return []
    values = np.frombuffer(read_tag_bytes(tag), page.parent.byteorder + tag.dataformat[-1]).tolist()
    if tag.dtype in (tifffile.DATATYPE.RATIONAL, tifffile.DATATYPE.SRATIONAL):
        return [a / b if b else 0.0 for a, b in zip(values[::2], values[1::2], strict=True)]
    return values


def read_tag_bytes(tag: tifffile.TiffTag) -> bytes:
    """Return the value of `tag` as stored. The type of `tag.value` varies with the tag and its count."""
    file = tag.parent.filehandle
    file.seek(tag.valueoffset)
    return file.read(tag.valuebytecount)


def _is_complete(page: tifffile.TiffPage, file_size: int) -> bool:
    ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=False)]
    return bool(ends) and max(ends) <= file_size
