"""Pools of square ground-truth tiles, extracted from photos."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.rgb import read_rgb_image
from demosaic_cli.io.readers.video import open_video
from demosaic_cli.io.suffixes import JPEG_SUFFIXES, VIDEO_SUFFIXES
from demosaic_cli.methods.classical.linear import Malvar
from demosaic_cli.methods.packing import sample_rggb
from demosaic_cli.train.data.synthetic_images import generate_tile

MAX_PHOTO_SIZE = 1536
SCALE_STEP = 1.6
MAX_VIDEO_SIZE = 640
MIN_VIDEO_DOWNSCALE = 2.5
MAX_VIDEO_FRAMES = 600
VIDEO_STRIDE = 30
MAX_POOL_BYTES = 2 * 2**30
MAX_TILES_PER_PHOTO = 128


class TilePool(NamedTuple):
    tiles: Tensor
    """uint8 sRGB, (count, size, size, 3)."""
    difficulty: Tensor
    """The RMS error of a linear demosaicer on each tile."""


def load_tile_pool(
    paths: Sequence[Path], size: int, on_skip: Callable[[FileError], None], scale_count: int = 1
) -> TilePool | None:
    """Load the hardest `size`-pixel tiles of each of `paths`, at up to `scale_count` scales.

    Unusable files go to `on_skip`. Returns None if no file is usable.
    """
    tile_count = int(
        np.clip(MAX_POOL_BYTES // (3 * size * size * scale_count * len(paths)), 1, MAX_TILES_PER_PHOTO)
    )
    load_tiles = partial(_load_file_tiles, size, tile_count, scale_count, on_skip)
    with ThreadPoolExecutor(torch.get_num_threads()) as executor:
        pools = list(chain.from_iterable(executor.map(load_tiles, range(len(paths)), paths)))
    return _concatenate_pools(pools) if pools else None


def _load_file_tiles(
    size: int, tile_count: int, scale_count: int, on_skip: Callable[[FileError], None], index: int, path: Path
) -> list[TilePool]:
    """Return one pool per scale of `path`. The parity of `index` selects the downscaling filter."""
    try:
        frames = read_ground_truth(path, size, use_box_filter=index % 2 == 0, stride=VIDEO_STRIDE)
    except FileError as error:
        on_skip(error)
        return []
    photo = np.vstack([frame[: len(frame) // size * size] for frame in frames])
    factors = (SCALE_STEP**level for level in range(1, scale_count))
    downscaled = (
        _downscale_image(photo, factor, use_box_filter=index % 2 == 1)
        for factor in factors
        if min(photo.shape[:2]) >= 3 * factor * size
    )
    return [_select_hardest_tiles(image, size, tile_count) for image in (photo, *downscaled)]


def add_generated_tiles(pool: TilePool, ratio: float, seed: int) -> TilePool:
    """Append `ratio` synthetic tiles per tile of `pool`."""
    count, size, rng = round(ratio * len(pool.tiles)), pool.tiles.shape[1], np.random.default_rng(seed)
    if not count:
        return pool
    return _concatenate_pools(
        [
            pool,
            _select_hardest_tiles(np.vstack([generate_tile(size, rng) for _ in range(count)]), size, count),
        ]
    )


def _concatenate_pools(pools: list[TilePool]) -> TilePool:
    return TilePool(*(torch.cat(parts) for parts in zip(*pools, strict=True)))


def read_ground_truth(path: Path, size: int, use_box_filter: bool, stride: int = 1) -> list[np.ndarray]:
    """Read a photo, or every `stride`th frame of a video, downscaled. Both axes must reach `size`."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        video = open_video(path)
        factor = max(MIN_VIDEO_DOWNSCALE, max(video.height, video.width) / MAX_VIDEO_SIZE)
        frames = [
            _downscale_image(frame, factor, use_box_filter)
            for frame in islice(video.read_frames(), 0, MAX_VIDEO_FRAMES, stride)
        ]
    else:
        photo = read_rgb_image(path)
        factor = max(2 if path.suffix.lower() in JPEG_SUFFIXES else 1, max(photo.shape) / MAX_PHOTO_SIZE)
        frames = [_downscale_image(photo, factor, use_box_filter)]
    height, width = frames[0].shape[:2]
    if min(height, width) < size:
        raise FileError(
            path, f"too small: {width}×{height} after downscaling, expected {size}×{size} or more"
        )
    return frames


def _downscale_image(photo: np.ndarray, factor: float, use_box_filter: bool) -> np.ndarray:
    """Downscale `photo` by `factor` to uint8, which removes JPEG and demosaicing artifacts.

    A box filter aliases like a sensor without an anti-aliasing filter, and Lanczos like one with it.
    """
    if photo.dtype == np.uint16:
        photo = cv2.convertScaleAbs(photo, alpha=1 / 257)
    height, width = photo.shape[:2]
    output_size = max(1, round(width / factor)), max(1, round(height / factor))
    if use_box_filter:
        return cv2.resize(photo, output_size, interpolation=cv2.INTER_AREA)
    return np.array(Image.fromarray(photo).resize(output_size, Image.Resampling.LANCZOS))


def _select_hardest_tiles(photo: np.ndarray, size: int, count: int) -> TilePool:
    """Return the `count` tiles of `photo` on which Malvar's method has the highest error."""
    tiles = torch.from_numpy(photo).unfold(0, size, size).unfold(1, size, size).flatten(0, 1)
    ground_truth = tiles / 255
    error = (Malvar()(sample_rggb(ground_truth)) - ground_truth)[..., 2:-2, 2:-2]
    difficulty, indices = error.square().mean(dim=(1, 2, 3)).sqrt().topk(min(count, len(tiles)))
    return TilePool(tiles[indices].permute(0, 2, 3, 1).contiguous(), difficulty)
