"""The interface of processing stages, which run on one tile at a time."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic


class TileData(NamedTuple):
    values: Tensor
    """float32 (C, box.height, box.width). After the model, C is 3. Before it, C is 1 for CFA samples,
    2 once their noise standard deviation is appended, and 3 for RGB samples."""
    box: Box
    """In sensor coordinates. Before the model, its height is a multiple of the CFA period."""
    frame: Mosaic
    """The whole frame, for its tags."""

    @property
    def period_rows(self) -> Tensor:
        """A view (C, box.height / period height, period height, box.width) of `values`."""
        return self.values.unflatten(1, (-1, self.frame.cfa.period[0]))

    def broadcast_sites(self, site_values: np.ndarray) -> Tensor:
        """Repeat one value for each site of the period at `box`, to broadcast over `period_rows`."""
        values = site_values.astype(np.float32)
        return self.upload_constant(_repeat_sites(values.tobytes(), len(values), self.box.width))

    def broadcast_colors(self, rgb_values: np.ndarray) -> Tensor:
        """Repeat one value for each filter color, to broadcast over `period_rows`."""
        if self.frame.is_rgb:
            return self.upload_constant(torch.from_numpy(rgb_values).float()).view(3, 1, 1, 1)
        return self.broadcast_sites(rgb_values[self.frame.cfa.shift_origin(*self.box[:2]).color_indices])

    def upload_constant(self, constant: Tensor) -> Tensor:
        """Return the CPU tensor `constant` on the device of `values`, without waiting for a CUDA stream."""
        return constant.to(self.values.device, non_blocking=self.values.is_cuda)


@lru_cache(maxsize=64)
def _repeat_sites(site_values: bytes, period_height: int, width: int) -> Tensor:
    sites = np.frombuffer(site_values, np.float32).reshape(period_height, -1)
    return torch.from_numpy(sites[:, np.arange(width) % sites.shape[1]].copy(order="C"))


class Stage:
    """A processing step before the model (a sensor stage) or after it (an RGB stage)."""

    def bind_frame(self, frame: Mosaic) -> Stage | None:
        """Return the stage for the tags and samples of `frame`, or None if `frame` needs none.

        The result is cached for as long as `frame` exists, so it must not refer to `frame`.
        """
        return self

    def merge_with(self, successor: Stage) -> Stage | None:
        """Return one stage that equals this one followed by `successor` and is faster, if there is one."""
        return None

    def get_source_box(self, box: Box) -> Box:
        """Return the input region that the output region `box` depends on."""
        return box

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        """Return the values for `box`. `tile` covers `get_source_box(box)`, and may be overwritten."""
        raise NotImplementedError


def bind_stages(stages: Sequence[Stage], frame: Mosaic) -> list[Stage]:
    """Return those of `stages` that `frame` needs, bound to it, with adjacent ones merged where possible."""
    bound: list[Stage] = []
    for stage in filter(None, (stage.bind_frame(frame) for stage in stages)):
        if bound and (merged := bound[-1].merge_with(stage)):
            bound[-1] = merged
        else:
            bound.append(stage)
    return bound


def get_source_boxes(stages: Sequence[Stage], box: Box) -> list[Box]:
    """Return the input region of each of `stages` for the final region `box`, followed by `box`."""
    boxes = [box]
    for stage in reversed(stages):
        boxes.insert(0, stage.get_source_box(boxes[0]))
    return boxes


def run_stages(stages: Sequence[Stage], values: Tensor, boxes: Sequence[Box], frame: Mosaic) -> Tensor:
    """Apply `stages` to `values`, which cover the first of `boxes`, the result of `get_source_boxes`."""
    for stage, source_box, box in zip(stages, boxes, boxes[1:], strict=False):
        values = stage.process_tile(TileData(values, source_box, frame), box)
    return values
