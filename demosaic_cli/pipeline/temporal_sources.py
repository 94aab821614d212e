"""Frame sources that have the neighboring frames as context."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.clip import Clip
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.engine.alignment import AlignedFrames, CachedFrame, align_frames
from demosaic_cli.engine.padding import pad_region
from demosaic_cli.engine.runner import ModelRunner
from demosaic_cli.engine.tiling import Tile, Tiler
from demosaic_cli.engine.workers import call_in_worker
from demosaic_cli.methods.temporal.base import TemporalMethod
from demosaic_cli.pipeline.frame_sources import FrameSource
from demosaic_cli.pipeline.frame_windows import Window, read_windows
from demosaic_cli.stages.plan import ProcessingPlan


@dataclass(frozen=True, eq=False)
class TemporalSource(FrameSource):
    extent: Box
    """The region that the aligned frames cover, in sensor coordinates."""
    aligned: AlignedFrames

    def demosaic_box(self, tile: Tile, box: Box) -> Tensor:
        if self.aligned.is_moving is None:
            return super().demosaic_box(tile, box)
        region = box.relative_to(self.extent)
        is_moving = pad_region(self.aligned.is_moving, region)
        # Testing the mask on another device would wait for it.
        if is_moving.is_cpu and is_moving.numpy().all():
            return super().demosaic_box(tile, box)
        first_pass = pad_region(self.aligned.target, region)
        if is_moving.is_cpu and not is_moving.numpy().any():
            return first_pass.clone()
        return torch.where(is_moving, super().demosaic_box(tile, box), first_pass)

    def build_inputs(self, box: Box) -> Sequence[Tensor]:
        return [values[None] for values in self.aligned.build_inputs(box.relative_to(self.extent))]


class SlidingWindow:
    """Runs the first pass once per frame, and caches it on the device only while a target needs it."""

    def __init__(self, clip: Clip, plan: ProcessingPlan, runner: ModelRunner, tiler: Tiler) -> None:
        assert isinstance(runner.network, TemporalMethod)
        self.clip, self.plan, self.runner, self.tiler = clip, plan, runner, tiler
        self.network, self.first_pass = runner.network, runner.create_first_pass()
        self.extent = clip.probes[0].image_area.align_to_grid(clip.probes[0].cfa.phase, 2)
        self._cache: dict[int, CachedFrame] = {}

    def create_sources(self, indices: Iterable[int]) -> Iterator[FrameSource]:
        """Yield a source for each of the ascending `indices`. The next is aligned while one is in use."""
        with ThreadPoolExecutor(1) as executor:
            windows = read_windows(self.clip, indices, self.runner.spec.context)
            futures = (executor.submit(self._create_source, window) for window in windows)
            for future, _ in pairwise(chain(futures, [None])):
                assert future
                yield future.result()

    def _create_source(self, window: Window) -> FrameSource:
        frames, indices = dict(window), [index for index, _ in window]
        self._cache = {index: cached for index, cached in self._cache.items() if index in frames}
        for index in sorted(frames.keys() - self._cache.keys()):
            self._cache[index] = self._run_first_pass(frames[index])
        aligned = call_in_worker(partial(align_frames, self._cache, indices), self.runner.device)
        return TemporalSource(frames[indices[0]], self.plan, self.runner, self.extent, aligned)

    def _run_first_pass(self, frame: Mosaic) -> CachedFrame:
        shape, device = (self.network.channel_count, *self.extent[2:]), self.runner.device
        planes = call_in_worker(lambda: torch.empty(shape, dtype=torch.float32, device=device), device)
        source = FrameSource(frame, self.plan, self.first_pass)
        tiles = self.tiler.plan_tiles(self.extent, source.phase, self.first_pass)
        list(self.tiler.process_tiles(partial(self._store_tile, source, planes), tiles, self.first_pass))
        return CachedFrame(planes, self.network, self.runner.mode)

    def _store_tile(self, source: FrameSource, planes: Tensor, tile: Tile) -> None:
        planes[:, *tile.core.relative_to(self.extent).slices] = source.demosaic_box(tile, tile.core)
