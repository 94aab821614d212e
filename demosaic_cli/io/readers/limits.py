"""Guards that turn a corrupt or oversized file into a `FileError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from demosaic_cli.errors import DemosaicError, FileError

MAX_MEGAPIXELS = 1000


def check_frame_size(path: Path, height: int, width: int) -> None:
    """Raise `FileError` for `path` if `height` × `width` exceeds `MAX_MEGAPIXELS`."""
    if int(height) * int(width) > MAX_MEGAPIXELS * 10**6:
        raise FileError(
            path, f"declares {width}x{height} pixels, over the limit of {MAX_MEGAPIXELS:,} MP per frame"
        )


def check_mosaic_size(path: Path, height: int, width: int) -> None:
    """Raise `FileError` for `path` unless `height` × `width` is between 2×2 and `MAX_MEGAPIXELS`."""
    if min(height, width) < 2:
        raise FileError(path, f"size must be at least 2x2, got {width}x{height}")
    check_frame_size(path, height, width)


def check_file_size(path: Path, expected_size: int) -> None:
    """Raise `FileError` if `path` has fewer than `expected_size` bytes."""
    if (file_size := path.stat().st_size) < expected_size:
        raise FileError(path, f"truncated: expected at least {expected_size:,} bytes, got {file_size:,}")


def read_bytes(path: Path, offset: int, byte_count: int) -> np.ndarray:
    """Read `byte_count` bytes of `path` from `offset` as uint8. The size is checked before allocation."""
    check_file_size(path, offset + byte_count)
    return np.fromfile(path, np.uint8, byte_count, offset=offset)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert any exception to a `FileError` for `path`. Decoders raise arbitrary types on corrupt data."""
    try:
        yield
    except DemosaicError:
        raise
    except MemoryError as error:
        raise FileError(path, "too large to decode in the available memory") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise FileError(path, error) from error
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise FileError(path, f"truncated or corrupt: {detail}") from error
