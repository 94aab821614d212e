"""Demosaicing by linear filters: bilinear, Malvar, He and Cutler's, and a learned one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, normalize, pad, pixel_unshuffle

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.packing import (
    create_packed_missing_mask,
    pack_bayer,
    shuffle_pixels,
    unshuffle_pixels,
)

Kernel = list[list[float]]


class LinearFilter(Method):
    """Three kernels, up to 5×5 and at any scale, that each estimate a missing color.

    `green` applies at red and blue sites, `horizontal` at a green site whose row contains the color, and
    `diagonal` gives blue at red and red at blue.
    """

    weight: Tensor

    def __init__(self, green: Kernel, horizontal: Kernel, diagonal: Kernel) -> None:
        super().__init__()
        identity, cross, row, diagonal_kernel = (
            _normalize_kernel(k) for k in ([[1.0]], green, horizontal, diagonal)
        )
        rgb_at_site = {
            (0, 0): (identity, cross, diagonal_kernel),
            (0, 1): (row, identity, row.T),
            (1, 0): (row.T, identity, row),
            (1, 1): (diagonal_kernel, cross, identity),
        }
        kernels = [pad(k, (x, 1 - x, y, 1 - y)) for (y, x), rgb in rgb_at_site.items() for k in rgb]
        self.register_buffer("weight", pixel_unshuffle(torch.stack(kernels)[:, None], 2), persistent=False)

    def interpolate(self, packed: Tensor) -> Tensor:
        """Convert `packed` (B, 4, h + 2, w + 2) to packed RGB (B, 12, h, w)."""
        return conv2d(packed, self.weight)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        return shuffle_pixels(self.interpolate(unshuffle_pixels(mosaic) if mode.halo else pack_bayer(mosaic)))


def _normalize_kernel(kernel: Kernel) -> Tensor:
    taps = torch.tensor(kernel, dtype=torch.float32)
    return pad(taps / taps.sum(), [(5 - len(kernel)) // 2] * 4)


class Bilinear(LinearFilter):
    def __init__(self) -> None:
        super().__init__(
            green=[[0, 1, 0], [1, 0, 1], [0, 1, 0]],
            horizontal=[[0, 0, 0], [1, 0, 1], [0, 0, 0]],
            diagonal=[[1, 0, 1], [0, 0, 0], [1, 0, 1]],
        )


class LearnedFilter(Bilinear):
    """A learned linear filter over 3×3 cells that preserves samples, flat fields and linear ramps."""

    ramp_nullspace: Tensor
    missing: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.change = nn.Parameter(torch.zeros_like(self.weight))
        y, x = torch.meshgrid(torch.arange(6.0), torch.arange(6.0), indexing="ij")
        ramps = []
        for sites in (y % 2 + x % 2 == color for color in range(3)):
            # Along the diagonals, each color's ramps are orthogonal.
            ramps += [
                sites.float(),
                *(sites * (coordinate - coordinate[sites].mean()) for coordinate in (y + x, y - x)),
            ]
        basis = normalize(pixel_unshuffle(torch.stack(ramps)[:, None], 2).flatten(1))
        self.register_buffer("ramp_nullspace", torch.eye(36) - basis.T @ basis, persistent=False)
        self.register_buffer("missing", create_packed_missing_mask()[:, None], persistent=False)

    def interpolate(self, packed: Tensor) -> Tensor:
        change = self.change.flatten(1) @ self.ramp_nullspace * self.missing
        return conv2d(packed, self.weight + change.view(self.weight.shape))


class Malvar(LinearFilter):
    def __init__(self) -> None:
        super().__init__(
            green=[
                [0, 0, -1, 0, 0],
                [0, 0, 2, 0, 0],
                [-1, 2, 4, 2, -1],
                [0, 0, 2, 0, 0],
                [0, 0, -1, 0, 0],
            ],
            horizontal=[
                [0, 0, 0.5, 0, 0],
                [0, -1, 0, -1, 0],
                [-1, 4, 5, 4, -1],
                [0, -1, 0, -1, 0],
                [0, 0, 0.5, 0, 0],
            ],
            diagonal=[
                [0, 0, -1.5, 0, 0],
                [0, 2, 0, 2, 0],
                [-1.5, 0, 6, 0, -1.5],
                [0, 2, 0, 2, 0],
                [0, 0, -1.5, 0, 0],
            ],
        )
