"""Resampling and filtering of float32 planes (C, H, W).

A CPU uses OpenCV, which is several times as fast as torch there. Other devices use torch.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, grid_sample, interpolate, pad

from demosaic_cli.utils.tensors import convert_to_tensor

_INTERPOLATIONS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
_BORDERS = {
    "zeros": cv2.BORDER_CONSTANT,
    "border": cv2.BORDER_REPLICATE,
    "reflection": cv2.BORDER_REFLECT_101,
}


def convert_flow_to_positions(flow: Tensor) -> Tensor:
    """Add each pixel's own x and y to the displacements `flow` (2, H, W), in place."""
    flow[0].add_(torch.arange(flow.shape[2], dtype=flow.dtype, device=flow.device))
    flow[1].add_(torch.arange(flow.shape[1], dtype=flow.dtype, device=flow.device)[:, None])
    return flow


def sample_planes(
    planes: Tensor, positions: Tensor, mode: str, padding: str = "border", output: Tensor | None = None
) -> Tensor:
    """Sample `planes` at the x and y `positions` (2, h, w), into the contiguous `output` (C, h, w) if given.

    `mode` and `padding` are as in `grid_sample`.
    """
    output = planes.new_empty(len(planes), *positions.shape[1:]) if output is None else output
    if planes.is_cpu:
        x, y = positions.numpy()
        for plane, result in zip(planes.numpy(), output.numpy(), strict=True):
            cv2.remap(plane, x, y, _INTERPOLATIONS[mode], result, _BORDERS[padding])
        return output
    scales = (2 / max(1, size - 1) for size in planes.shape[:0:-1])
    grid = torch.stack([axis * scale for axis, scale in zip(positions, scales, strict=True)], dim=2).sub_(1)
    return output.copy_(grid_sample(planes[None], grid[None], mode, padding, align_corners=True)[0])


def resize_planes(planes: Tensor, height: int, width: int) -> Tensor:
    """Return a bilinearly resized copy of `planes`. Halving the size averages 2×2 pixels."""
    if not planes.is_cpu:
        return interpolate(planes[None], (height, width), mode="bilinear")[0]
    output = planes.new_empty(len(planes), height, width)
    for plane, result in zip(planes.numpy(), output.numpy(), strict=True):
        cv2.resize(plane, (width, height), result)
    return output


def halve_planes(planes: Tensor) -> Tensor:
    return resize_planes(planes, *(-(-size // 2) for size in planes.shape[1:]))


def blur_planes(planes: Tensor, radius: int, sigma: float) -> Tensor:
    """Apply a Gaussian filter with replicated borders. A `sigma` of 0 selects binomial weights."""
    taps = cv2.getGaussianKernel(2 * radius + 1, sigma).astype(np.float32)
    if not planes.is_cpu:
        kernel = convert_to_tensor(planes.device, np.tile(taps, (len(planes), 1, 1, 1)))
        columns = conv2d(pad(planes[None], [radius] * 4, "replicate"), kernel, groups=len(planes))
        return conv2d(columns, kernel.view(len(planes), 1, 1, -1), groups=len(planes))[0]
    output = planes.new_empty(planes.shape)
    for plane, result in zip(planes.numpy(), output.numpy(), strict=True):
        cv2.sepFilter2D(plane, -1, taps, taps, result, borderType=cv2.BORDER_REPLICATE)
    return output
