"""Splitting an image into tiles, and processing them in parallel."""

from collections.abc import Callable, Generator
from functools import partial
from typing import NamedTuple

import torch

from demosaic_cli.core.box import Box
from demosaic_cli.engine.options import MIN_TILE_SIZE
from demosaic_cli.engine.runner import ModelRunner
from demosaic_cli.engine.workers import get_worker_count, map_parallel
from demosaic_cli.errors import DemosaicError, SettingError

GPU_TILE_SIZE = 2048
# A smaller tile costs more in halo and in Python calls than it gains in parallelism.
MIN_BALANCED_TILE_SIZE = 192
# With more tiles than this for each worker, the idle time at the end is negligible.
MAX_BALANCED_ROUND_COUNT = 4

Progress = Callable[[float], None]
"""Receives the completed fraction of a job."""


class Tile(NamedTuple):
    core: Box
    """The pixels that this tile produces."""
    cell: Box
    """The cell of the tile grid that contains `core`. It is aligned for the model."""


def plan_tiles(area: Box, phase: tuple[int, int], size: int, alignment: int) -> list[Tile]:
    """Cover `area` with equal cells of at most `size` pixels a side.

    Cell edges are multiples of `alignment` from `phase` for every `size`, so strided layers see each
    pixel in the same phase.
    """
    aligned = area.align_to_grid(phase, alignment)
    height, width = (
        _divide_evenly(length // alignment, size // alignment) * alignment for length in aligned[2:]
    )
    cells = (
        Box(top, left, height, width)
        for top in range(aligned.top, area.top + area.height, height)
        for left in range(aligned.left, area.left + area.width, width)
    )
    return [Tile(cell.intersect_with(area), cell) for cell in cells]


def _divide_evenly(length: int, max_step: int) -> int:
    """Return the smallest step that covers `length` in as few steps as `max_step` does."""
    step_count = -(-length // max(1, max_step))
    return -(-length // step_count)


class Tiler:
    """Plans and processes tiles. Without a `size`, each model gets the size that its spec declares."""

    def __init__(self, size: int | None) -> None:
        if size is not None and size < MIN_TILE_SIZE:
            raise SettingError(f"`tile` must be at least {MIN_TILE_SIZE} pixels, got {size}")
        self.size = size

    def get_tile_size(self, runner: ModelRunner) -> int:
        if runner.device.type != "cpu":
            return self.size or GPU_TILE_SIZE
        if runner.is_int8:
            return self.size or runner.spec.tile
        # A wider type gets a smaller tile, with the same number of bytes.
        return self.size or round(runner.spec.tile * (2 / runner.mode.dtype.itemsize) ** 0.5)

    def plan_tiles(self, area: Box, phase: tuple[int, int], runner: ModelRunner) -> list[Tile]:
        """Cover `area`. Without a `size`, a small area gets the tiles that the CPU's cores finish soonest."""
        size, worker_count = self.get_tile_size(runner), get_worker_count(runner.device)
        tiles = plan_tiles(area, phase, size, runner.spec.alignment)
        if self.size or runner.device.type != "cpu" or len(tiles) > MAX_BALANCED_ROUND_COUNT * worker_count:
            return tiles

        def estimate_duration(tiles: list[Tile]) -> int:
            cell = tiles[0].cell.expand_by(runner.halo)
            return -(-len(tiles) // worker_count) * cell.height * cell.width

        sizes = range(size - size // 8, max(MIN_BALANCED_TILE_SIZE, size // 3) - 1, -(size // 8))
        return min(
            [tiles, *(plan_tiles(area, phase, each, runner.spec.alignment) for each in sizes)],
            key=estimate_duration,
        )

    def process_tiles(
        self, process: Callable[[Tile], None], tiles: list[Tile], runner: ModelRunner
    ) -> Generator[Tile]:
        """Apply `process` to `tiles` in parallel, and yield each tile in order once it is done.

        A tile that exhausts GPU memory is split into tiles of half the size, which later plans keep to.
        """
        return map_parallel(partial(self._process_or_split, process, runner), tiles, runner.device)

    def _process_or_split(self, process: Callable[[Tile], None], runner: ModelRunner, tile: Tile) -> Tile:
        size = max(tile.core.height, tile.core.width)
        try:
            process(tile)
            return tile
        except torch.OutOfMemoryError as error:
            if size < 2 * max(MIN_TILE_SIZE, runner.spec.alignment):
                raise DemosaicError(
                    f"{runner.device} is out of memory with tiles of {size} pixels"
                ) from error
        self.size = min(self.size or size, size // 2)
        for smaller in self.plan_tiles(tile.core, tile.cell[:2], runner):
            self._process_or_split(process, runner, smaller)
        return tile
