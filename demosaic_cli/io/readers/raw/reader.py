"""Reading camera RAW files: DNG through tifffile, and vendors' formats through LibRaw."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import rawpy
import tifffile

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.readers.base import IndexedReader, StoredFrame
from demosaic_cli.io.readers.raw.dng.opcodes import UnsupportedFeatureError
from demosaic_cli.io.readers.raw.dng.reader import read_dng, read_dng_size
from demosaic_cli.io.readers.raw.dng.tags import DngTags
from demosaic_cli.io.readers.raw.libraw import read_vendor_file
from demosaic_cli.io.readers.raw.preview import open_header_with_libraw
from demosaic_cli.io.readers.raw.tiff_tags import (
    RAW_PHOTOMETRICS,
    TIFF_ERRORS,
    open_raw_pages,
    read_default_crop,
)
from demosaic_cli.io.suffixes import HEADERLESS_SUFFIXES

_NIKON_COMPRESSION = 34713
_JPEG_XS_SIGNATURE = b"\xff\x10\xff\x50"


def read_raw(path: str | PathLike[str]) -> Mosaic:
    """Read the visible samples of the RAW file at `path`, with their levels and camera profile."""
    # LibRaw's OpenMP pool belongs to the calling thread, and would deadlock that thread after a fork.
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(_decode_file, Path(path)).result()


def _decode_file(path: Path) -> Mosaic:
    with _open_raw_file(path) as (header, raw_page, dng_tags):
        if dng_tags:
            return read_dng(path, dng_tags)
        return read_vendor_file(path, header, None if raw_page is None else read_default_crop(raw_page))


class RawReader(IndexedReader):
    """The reader of camera RAW files, with one frame per file."""

    def read_frame_sizes(self, path: Path) -> list[tuple[int, int]]:
        with _open_raw_file(path) as (_, _, dng_tags):
            if dng_tags:
                return [read_dng_size(dng_tags)]
            with open_header_with_libraw(path) as raw:
                return [(raw.sizes.height, raw.sizes.width)]

    def read_frame(self, path: Path, index: int) -> StoredFrame:
        mosaic = read_raw(path)
        return StoredFrame(
            path,
            mosaic.samples,
            mosaic.pattern,
            "linear",
            mosaic.black,
            mosaic.white,
            mosaic.profile,
            mosaic.profile.metadata.frame_rate,
            from_camera=True,
        )


@contextmanager
def _open_raw_file(path: Path) -> Iterator[tuple[bytes, tifffile.TiffPage | None, DngTags | None]]:
    """Provide the first 32 bytes of `path`, its raw IFD if it is a TIFF, and its tags if it is a DNG."""
    with _translate_errors(path), path.open("rb") as file, open_raw_pages(path) as pages:
        header = file.read(32)
        # LibRaw would identify a headerless file as an old camera model by its size alone.
        if path.suffix.lower() in HEADERLESS_SUFFIXES and header[:2] not in (b"II", b"MM"):
            raise FileError(path, "has no header; for headerless data, set --size and --bits")
        if pages is None:
            yield header, None, None
            return
        first, raw_page = pages
        if raw_page.compression == _NIKON_COMPRESSION and raw_page.dataoffsets:
            file.seek(raw_page.dataoffsets[0])
            if file.read(4) == _JPEG_XS_SIGNATURE:
                raise UnsupportedFeatureError(
                    "Nikon's High Efficiency (HE) compression; convert the file to DNG"
                )
        if first.is_dng and raw_page.photometric not in RAW_PHOTOMETRICS:
            raise FileError(path, "truncated or corrupt: the DNG has no raw image")
        yield header, raw_page, DngTags(first, raw_page) if first.is_dng else None


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(path, error) from error
    except rawpy.LibRawFileUnsupportedError as error:
        raise FileError(path, "not a RAW file of a supported camera, or truncated") from error
    except (rawpy.LibRawIOError, rawpy.LibRawDataError) as error:
        cause = "truncated, corrupt or not a RAW file" if path.stat().st_size else "the file is empty"
        raise FileError(path, cause) from error
    except (rawpy.LibRawError, UnsupportedFeatureError, NotImplementedError, SettingError) as error:
        detail = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise FileError(path, f"unsupported: {detail}") from error
    # The errors of imagecodecs are subclasses of RuntimeError.
    except (*TIFF_ERRORS, RuntimeError) as error:
        raise FileError(path, f"corrupt: {error}") from error
