"""Reading RGB images as ground truth for training and evaluation."""

from collections.abc import Iterable, Set
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from demosaic_cli.errors import FileError
from demosaic_cli.io.discovery import list_files, sort_naturally
from demosaic_cli.io.suffixes import IMAGE_SUFFIXES


def find_images(sources: Iterable[Path], suffixes: Set[str] = IMAGE_SUFFIXES) -> list[Path]:
    """List the files in `sources`, searching directories recursively for `suffixes`, in natural order."""
    paths = []
    for source in sources:
        if not source.exists():
            raise FileError(source, "no such file or directory")
        if (files := list_files(source, recursive=True)) is None:
            paths.append(source)
            continue
        matches = [path for path in files if path.suffix.lower() in suffixes]
        if not matches:
            raise FileError(source, "contains no PNG, JPEG, TIFF, BMP, WebP or PPM image")
        paths += sort_naturally(matches)
    return paths


def decode_image(path: Path, flags: int) -> np.ndarray:
    """Decode `path` to uint8 or uint16 RGB (H, W, 3), or to gray (H, W) if OpenCV's `flags` allow it."""
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise FileError(path, error) from error
    try:
        pixels = cv2.imdecode(data, flags | cv2.IMREAD_ANYDEPTH)
    except cv2.error as error:
        raise FileError(path, "empty, or its header declares an invalid size") from error
    if pixels is None:
        raise FileError(path, "truncated, or not a readable image")
    if min(pixels.shape[:2]) < 2:
        raise FileError(path, f"size must be at least 2x2, got {pixels.shape[1]}x{pixels.shape[0]}")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise FileError(path, f"samples must be uint8 or uint16, got {pixels.dtype}")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def read_rgb_image(path: Path, allow_gray: bool = False) -> np.ndarray:
    """Read `path` as upright uint8 or uint16 RGB (H, W, 3). Reject grayscale unless `allow_gray`."""
    pixels = decode_image(path, cv2.IMREAD_COLOR)
    if not allow_gray and all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2)):
        raise FileError(path, "is grayscale; ground truth must be an RGB image")
    return pixels


def is_frame_sequence(images: list[np.ndarray]) -> bool:
    """Return whether `images` (H, W, 3) have one size, and adjacent ones a median correlation above 0.7."""
    if len(images) < 2 or len({image.shape for image in images}) > 1:
        return False
    thumbnails = [
        cv2.resize(image[..., 1].astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
        for image in images
    ]
    correlations = [cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED).item() for pair in pairwise(thumbnails)]
    return bool(np.median(correlations) > 0.7)
