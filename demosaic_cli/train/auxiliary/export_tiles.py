"""Exporting the hardest tiles of many photos as lossless sheets: a compact training set for another machine.

python -m demosaic_cli.train.auxiliary.export_tiles OUTPUT_DIRECTORY PATCH_SIZE SHEET_COUNT PHOTOS...
"""

import sys
from pathlib import Path

import torch
from PIL import Image

from demosaic_cli.errors import SettingError
from demosaic_cli.io.readers.rgb import find_images
from demosaic_cli.train.data.image_pool import load_tile_pool
from demosaic_cli.utils.atomic_write import open_atomically

MAX_SHEET_SIZE = 1536
MAX_DIFFICULTY = 0.04


def export_tiles(output_directory: Path, patch_size: int, sheet_count: int, photos: list[Path]) -> None:
    """Write `sheet_count` WebP grids of the tiles that `demosaic train --patch patch_size` cuts them into."""
    tile_size = patch_size * 3 // 2
    row_count = MAX_SHEET_SIZE // tile_size
    pool = load_tile_pool(find_images(photos), tile_size, print, 2)
    if pool is None or len(pool.tiles) < sheet_count * row_count**2:
        raise SettingError(f"the photos have too few tiles of {tile_size} pixels for {sheet_count} sheets")
    generator = torch.Generator().manual_seed(0)
    weights = pool.difficulty.clamp(1e-4, MAX_DIFFICULTY)
    selected = torch.multinomial(weights, sheet_count * row_count**2, generator=generator)
    shuffled = selected[torch.randperm(len(selected), generator=generator)]
    for index, grid in enumerate(shuffled.view(sheet_count, row_count, row_count)):
        sheet = pool.tiles[grid].transpose(1, 2).reshape(row_count * tile_size, -1, 3)
        with open_atomically(output_directory / f"{index:04}.webp", overwrite=False) as file:
            Image.fromarray(sheet.numpy()).save(file, "WEBP", lossless=True, method=1, quality=20)


if __name__ == "__main__":
    export_tiles(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), [Path(name) for name in sys.argv[4:]])
