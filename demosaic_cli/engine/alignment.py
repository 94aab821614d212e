"""Selecting the context frames of a target, and warping them onto it. All tensors stay on their device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from demosaic_cli.core.box import Box
from demosaic_cli.engine.padding import pad_region
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.flow.planes import (
    blur_planes,
    convert_flow_to_positions,
    resize_planes,
    sample_planes,
)
from demosaic_cli.methods.packing import create_missing_mask
from demosaic_cli.methods.temporal.base import LUMA_WEIGHTS, FlowEstimator, TemporalMethod

# A block of this many flow vectors a side is static if their mean, in pixels, is below the limit.
MOTION_BLOCK_SIZE, MAX_STATIC_DISPLACEMENT = 16, 0.05


def get_context_indices(target: int, length: int, count: int) -> list[int]:
    """Return the `count` frames nearest to `target`, earlier before later. A short clip repeats `target`."""
    nearest = (target + sign * distance for distance in range(1, count + 1) for sign in (-1, 1))
    return [*(index for index in nearest if 0 <= index < length), *[target] * count][:count]


@dataclass(eq=False)
class CachedFrame:
    """The first pass of a frame, kept while other frames need it as context."""

    planes: Tensor
    """Contiguous float32 (C, H, W) with even H and W, starting on a red site. With C = 1 it is a mosaic."""
    method: TemporalMethod
    mode: ExecutionMode

    @cached_property
    def flow_estimator(self) -> FlowEstimator | None:
        if len(self.planes) == 1:
            luma = blur_planes(self.planes, 1, 0)
        else:
            (red, green, blue), weights = self.planes[:3, None], LUMA_WEIGHTS
            luma = (red * weights[0]).add_(green, alpha=weights[1]).add_(blue, alpha=weights[2])
        return self.method.create_flow_estimator(luma, self.mode)


class AlignedFrames(NamedTuple):
    """A target and its context, aligned over the whole frame so that tiles cannot disagree."""

    target: Tensor
    context: Sequence[Tensor]
    positions: Sequence[Tensor] | None = None
    """For each context frame, the x and y (2, H, W) of each target pixel in it. None leaves it unaligned."""
    sampling_mask: Tensor | None = None
    """(3, H, W), 1 where a color was measured. None if the frames are mosaics."""
    is_moving: Tensor | None = None
    """Booleans (H, W), for a method that `skips_static_regions`."""

    def build_inputs(self, box: Box) -> tuple[Tensor, Tensor]:
        """Return the region `box` of the target (C, h, w) and of the warped context (N, C', h, w)."""
        target = pad_region(self.target, box)
        if self.positions is None:
            return target, torch.stack([pad_region(frame, box) for frame in self.context])
        channel_count = len(target) + 3 * (self.sampling_mask is not None)
        warped = target.new_empty(len(self.context), channel_count, *box[2:])
        for output, frame, frame_positions in zip(warped, self.context, self.positions, strict=True):
            positions = pad_region(frame_positions, box)
            if self.sampling_mask is None:
                sample_planes(frame, positions, "nearest", "reflection", output)
                continue
            sample_planes(frame[:3], positions, "bicubic", "border", output[:3])
            sample_planes(self.sampling_mask, positions, "bilinear", "zeros", output[3:6])
            if len(frame) > 3:
                sample_planes(frame[3:], positions, "bilinear", "zeros", output[6:])
        return target, warped


def align_frames(frames: Mapping[int, CachedFrame], indices: Sequence[int]) -> AlignedFrames:
    """Align the `frames` at `indices[1:]` to the one at `indices[0]`. The indices must leave no gap."""
    target, offsets = frames[indices[0]], [index - indices[0] for index in indices[1:]]
    context, size = [frames[index].planes for index in indices[1:]], target.planes.shape[1:]
    if target.flow_estimator is None:
        return AlignedFrames(target.planes, context)
    neighbors = {offset: frames[indices[0] + offset].flow_estimator for offset in offsets if offset}
    flows = {0: target.planes.new_zeros(2, 1, 1)} | target.flow_estimator.estimate_flows(neighbors)
    return AlignedFrames(
        target.planes,
        context,
        [convert_flow_to_positions(resize_planes(flows[offset], *size)) for offset in offsets],
        None if len(target.planes) == 1 else 1 - create_missing_mask(target.planes),
        _find_motion(list(flows.values()), *size) if target.method.skips_static_regions else None,
    )


def _find_motion(flows: Sequence[Tensor], height: int, width: int) -> Tensor:
    """Return booleans (`height`, `width`): whether any of `flows` moves in a pixel's or an adjacent block."""
    first, *others = (avg_pool2d(flow, MOTION_BLOCK_SIZE, ceil_mode=True).abs_() for flow in flows)
    speeds = torch.cat(others or [first]).amax(0, keepdim=True)
    return resize_planes(max_pool2d(speeds, 3, 1, 1), height, width)[0] > MAX_STATIC_DISPLACEMENT
