"""Optical flow to a tenth of a pixel: OpenCV's DIS on thumbnails for the large motion, then Lucas-Kanade.

Flows are (2, H/2, W/2), in full-resolution pixels. Only the thumbnails leave the device.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from torch import Tensor
from torch.nn.functional import interpolate

from demosaic_cli.methods.flow.lucas_kanade import LucasKanade
from demosaic_cli.methods.flow.planes import (
    blur_planes,
    convert_flow_to_positions,
    halve_planes,
    resize_planes,
    sample_planes,
)
from demosaic_cli.utils.tensors import convert_to_numpy, convert_to_tensor

INVERSION_STEP_COUNT = 2
CELL_SIGMA = 4.0
# DIS fails on frames smaller than its pyramid.
_MIN_SEARCH_SIZE = 32


class DenseFlow:
    """The flows from one frame, given its `luma` (1, H, W) of even size at any exposure.

    One flow is searched for each pair of consecutive frames, and cached. The backward flow is its inverse,
    and the flow to a more distant frame is a refined composition, which follows larger motion than a search.
    """

    def __init__(self, luma: Tensor) -> None:
        self.luma = luma
        self.thumbnail = convert_to_numpy(halve_planes(halve_planes(luma))[0], np.float32)
        self.gain = 255 / max(float(np.percentile(self.thumbnail[::2, ::2], 99.5)), 1e-4)
        self._next_flow: Tensor | None = None
        self._previous_flow: Tensor | None = None

    @cached_property
    def _refiner(self) -> LucasKanade:
        return LucasKanade(self.luma, self.gain)

    def estimate_flows(self, neighbors: Mapping[int, Self]) -> dict[int, Tensor]:
        """Return the flow to each of `neighbors`, whose keys are consecutive frame offsets other than 0."""
        flows: dict[int, Tensor] = {}
        for offset in sorted(neighbors, key=abs):
            frame, nearer = neighbors[offset], offset - 1 if offset > 0 else offset + 1
            start = neighbors.get(nearer, self)
            flow = start._get_next_flow(frame) if offset > 0 else start._get_previous_flow(frame)
            if nearer:
                flow = self._refine_flow(
                    _warp_flow(flow, flows[nearer]).add_(flows[nearer]), frame, "bicubic"
                )
            flows[offset] = flow
        return flows

    def _get_next_flow(self, frame: Self) -> Tensor:
        if self._next_flow is None:
            coarse = 4 * _search_flow(self.thumbnail, frame.thumbnail, self.gain)
            size = (length // 2 for length in self.luma.shape[1:])
            flow = resize_planes(convert_to_tensor(self.luma.device, coarse), *size)
            # Only the last iteration needs cubic interpolation.
            self._next_flow = self._refine_flow(flow, frame, "bilinear", "bicubic")
        return self._next_flow

    def _get_previous_flow(self, frame: Self) -> Tensor:
        if self._previous_flow is None:
            self._previous_flow = _invert_flow(frame._get_next_flow(self))
        return self._previous_flow

    def _refine_flow(self, flow: Tensor, frame: Self, *modes: str) -> Tensor:
        """Run one Lucas-Kanade iteration for each interpolation mode. A repeated frame gets zero flow."""
        if np.array_equal(self.thumbnail, frame.thumbnail):
            return flow.zero_()
        for mode in modes:
            self._refiner.refine_flow(flow, frame.luma, mode)
        return flow


class CellFlow(DenseFlow):
    """Flow (2, H, W) quantized to 2×2 Bayer cells, so that a warped mosaic keeps its samples and pattern."""

    def estimate_flows(self, neighbors: Mapping[int, Self]) -> dict[int, Tensor]:
        return {
            offset: _quantize_to_cells(flow) for offset, flow in super().estimate_flows(neighbors).items()
        }


def _quantize_to_cells(flow: Tensor) -> Tensor:
    smooth = blur_planes(flow, round(4 * CELL_SIGMA), CELL_SIGMA)
    # A one-pixel offset adds the most information, so the rounding threshold is 1.25 pixels.
    cell_offsets = (smooth / 2 + 0.375 * smooth.sign()).trunc_()
    return interpolate(2 * cell_offsets[None], scale_factor=2)[0]


def _search_flow(target: np.ndarray, frame: np.ndarray, gain: float) -> np.ndarray:
    """Return the flow (2, h, w) between two thumbnails, in their pixels. `gain` scales them to 8 bits."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setPatchStride(4)
    # Variational refinement fills occluded and textureless regions from their surroundings.
    search.setVariationalRefinementIterations(5)
    padding = [(0, max(0, _MIN_SEARCH_SIZE - size)) for size in target.shape]
    first, second = (
        np.pad(cv2.convertScaleAbs(image, alpha=gain), padding, "edge") for image in (target, frame)
    )
    flow = search.calc(first, second, None)  # type: ignore[call-overload]
    return flow[: len(target), : target.shape[1]].transpose(2, 0, 1)


def _invert_flow(flow: Tensor) -> Tensor:
    """Return the flow in the opposite direction, by fixed-point iteration."""
    inverse = -flow
    for _ in range(INVERSION_STEP_COUNT):
        inverse = _warp_flow(flow, inverse).neg_()
    return inverse


def _warp_flow(flow: Tensor, displacements: Tensor) -> Tensor:
    """Return `flow` at the pixels to which the flow `displacements` points."""
    return sample_planes(flow, convert_flow_to_positions(displacements / 2), "bilinear")
