"""Rendering a frame tile by tile, as a whole image or in strips for a writer."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.image import RgbImage, StripImage, StripStream
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.engine.tiling import Progress, Tile, Tiler
from demosaic_cli.pipeline.frame_sources import FrameSource
from demosaic_cli.pipeline.orientation import (
    ORIENTATION_TRANSFORMS,
    OrientedBuffer,
    needs_resampling,
    resample_image,
)
from demosaic_cli.stages.plan import PIXEL_DTYPES, ProcessingPlan


@dataclass(frozen=True)
class FrameRenderer:
    """Computes nothing until one of its `render` methods is called."""

    source: FrameSource
    tiler: Tiler
    progress: Progress

    @property
    def plan(self) -> ProcessingPlan:
        return self.source.plan

    @property
    def area(self) -> Box:
        """The region to render, in sensor coordinates."""
        return self.source.frame.image_area

    @property
    def _orientation(self) -> int:
        return 1 if self.plan.settings.for_dng else self.source.frame.profile.orientation

    @property
    def _profile(self) -> CameraProfile:
        return self.plan.get_output_profile(self.source.frame)

    def render_image(self) -> RgbImage:
        (pixels,) = self._render_regions(lambda core: self.area)
        pixels = resample_image(pixels, self.source.frame.profile, self.plan.settings)
        return RgbImage(pixels, self.plan.settings.color, self.plan.notes, self._profile)

    @contextmanager
    def render_strips(self) -> Iterator[StripImage]:
        """Stream the upright image in rows of tiles. Later strips are computed while one is in use."""
        settings = self.plan.settings
        if needs_resampling(self.source.frame.profile, settings):
            yield StripImage(
                StripStream.from_array(self.render_image().pixels), settings.color, self._profile
            )
            return
        is_transposed, flip_rows, flip_columns = ORIENTATION_TRANSFORMS[self._orientation]
        top, left, height, width = self.area
        if is_transposed:
            strips = self._render_regions(lambda core: core._replace(top=top, height=height), flip_columns)
        else:
            strips = self._render_regions(lambda core: core._replace(left=left, width=width), flip_rows)
        shape = (width, height, 3) if is_transposed else (height, width, 3)
        with closing(strips):
            pixels = StripStream(shape, np.dtype(PIXEL_DTYPES[settings.depth]), strips)
            yield StripImage(pixels, settings.color, self._profile)

    def _render_regions(
        self, get_region: Callable[[Box], Box], reverse: bool = False
    ) -> Generator[np.ndarray]:
        """Yield the upright pixels of each region. `get_region` maps a tile's core to its region."""
        tiles = self.tiler.plan_tiles(self.area, self.source.phase, self.source.runner)
        tiles.sort(key=lambda tile: get_region(tile.core), reverse=reverse)
        pending_counts = Counter(get_region(tile.core) for tile in tiles)
        buffers: dict[Box, OrientedBuffer] = {}
        render_tile = partial(self._render_tile, list(pending_counts), buffers)
        with closing(self.tiler.process_tiles(render_tile, tiles, self.source.runner)) as finished_tiles:
            for finished_count, tile in enumerate(finished_tiles, start=1):
                self.progress(finished_count / len(tiles))
                region = get_region(tile.core)
                pending_counts[region] -= 1
                if not pending_counts[region]:
                    yield buffers.pop(region).pixels

    def _render_tile(self, regions: list[Box], buffers: dict[Box, OrientedBuffer], tile: Tile) -> None:
        pixels = self.plan.postprocess_tile(
            self.source.frame, tile.core, partial(self.source.demosaic_box, tile)
        )
        region = next(region for region in regions if region.contains_box(tile.core))
        buffer = buffers.get(region) or buffers.setdefault(
            region, OrientedBuffer(region.height, region.width, pixels.dtype.type, self._orientation)
        )
        buffer.write_tile(tile.core.relative_to(region).slices, pixels)
