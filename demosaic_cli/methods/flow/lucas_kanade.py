"""Subpixel refinement of a half-resolution flow by the Lucas-Kanade method."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from demosaic_cli.methods.flow.planes import (
    blur_planes,
    convert_flow_to_positions,
    halve_planes,
    resize_planes,
    sample_planes,
)

WINDOW_RADIUS, WINDOW_SIGMA = 4, 1.7


class LucasKanade:
    """Refines the flows from `target` (1, H, W), whose highlights `gain` scales to about 255."""

    def __init__(self, target: Tensor, gain: float) -> None:
        self.target, padded = target, pad(target * (0.6 * gain), (1, 1, 1, 1), "replicate")[0]
        self.gradients = gradients = target.new_empty(2, *target.shape[1:])
        torch.sub(padded[1:-1, 2:], padded[1:-1, :-2], out=gradients[0])
        torch.sub(padded[2:, 1:-1], padded[:-2, 1:-1], out=gradients[1])
        squares, (xy,) = _average_window(gradients * gradients), _average_window(gradients[:1] * gradients[1])
        # Damping limits the update along edges and in flat regions, where motion is unobservable.
        xx, yy = squares + (0.03 * (squares[0] + squares[1]) + 0.5)
        self.inverse = torch.stack([yy, -xy, xx]).mul_(gain / (xx * yy - xy * xy))
        """The xx, xy and yy entries of the inverse structure tensor."""

    def refine_flow(self, flow: Tensor, frame: Tensor, mode: str) -> None:
        """Update `flow` (2, H/2, W/2) to `frame` (1, H, W) in place, by at most one pixel."""
        positions = convert_flow_to_positions(resize_planes(flow, *frame.shape[1:]))
        error = sample_planes(frame, positions, mode).sub_(self.target)
        error_x, error_y = _average_window(torch.mul(self.gradients, error, out=positions))
        flow.sub_((self.inverse[:2] * error_x).addcmul_(self.inverse[1:], error_y).clamp_(-1, 1))


def _average_window(values: Tensor) -> Tensor:
    return blur_planes(halve_planes(values), WINDOW_RADIUS, WINDOW_SIGMA)
