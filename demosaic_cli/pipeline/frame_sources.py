"""Sources of the model's output for any region of a frame, with or without temporal context."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.engine.runner import ModelRunner
from demosaic_cli.engine.tiling import Tile
from demosaic_cli.stages.plan import ProcessingPlan


@dataclass(frozen=True, eq=False)
class FrameSource:
    """Demosaics regions of one frame on its own."""

    frame: Mosaic
    plan: ProcessingPlan
    runner: ModelRunner

    @property
    def phase(self) -> tuple[int, int]:
        """The origin of the tile grid. A pattern-blind model starts on a row with red, at any column."""
        top, left = self.frame.cfa.phase
        return top, 0 if self.runner.spec.blind else left

    def demosaic_box(self, tile: Tile, box: Box) -> Tensor:
        """Return the model's output (C, H, W) for `box`, the region that `tile` depends on."""
        # Whole cells give every tile one shape, for which kernels are cached.
        is_inside = tile.cell.contains_box(box)
        aligned = tile.cell if is_inside else box.align_to_grid(self.phase, self.runner.spec.alignment)
        output = self.runner.run_tile(*self.build_inputs(aligned.expand_by(self.runner.halo)))
        return output[0, :, *box.relative_to(aligned).slices]

    def build_inputs(self, box: Box) -> Sequence[Tensor]:
        return [self.plan.preprocess_tile(self.frame, box, self.runner.device)]
