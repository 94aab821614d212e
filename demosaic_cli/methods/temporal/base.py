"""The interface of methods that use context frames."""

from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor

from demosaic_cli.methods.base import ExecutionMode, Method

LUMA_WEIGHTS = (0.3, 0.45, 0.25)


class FlowEstimator(Protocol):
    """The state of one frame for estimating the flows from and to it."""

    def estimate_flows(self, neighbors: Mapping[int, Any]) -> dict[int, Tensor]:
        """Return the x and y displacements (2, h, w), in pixels and at any resolution, to each neighbor.

        `neighbors` holds the estimators of the context frames, by their offset from this frame.
        """


class TemporalMethod(Method):
    """Maps a target (B, C, H, W) and its context (B, N, C', H, W), nearest frame first, to RGB.

    Unless the method is an `AligningMethod`, all of them are RGGB mosaics of one channel.
    """

    channel_count = 1
    """The number of channels in the target."""
    skips_static_regions = False
    """Whether the target is the output where nothing moves, since the context adds no samples there."""

    def create_flow_estimator(self, target: Tensor, mode: ExecutionMode) -> FlowEstimator | None:
        """Return an estimator for the luma `target` (1, H, W), or None to leave the context unaligned.

        Flow that warps mosaics must be in whole CFA cells.
        """
        return None


class AligningMethod(TemporalMethod):
    """Demosaics each frame independently, warps the context onto the target, and fuses them.

    The target is the first pass's RGB. Each context frame has six channels: its warped RGB and its warped
    sampling mask, which is zero outside the frame. Any further channels of the first pass follow, in the
    target and, warped, in the context.
    """

    channel_count = 3
    first_pass: Method
