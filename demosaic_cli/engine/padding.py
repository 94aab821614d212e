"""Cropping regions that extend beyond a tensor, on its device."""

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.core.padding import get_padded_indices


def pad_region(values: Tensor, box: Box, period: tuple[int, int] = (2, 2)) -> Tensor:
    """Return the region `box` of `values` (..., H, W), padded as by `get_padded_indices`, or as a view."""
    rows, columns = map(get_padded_indices, box[:2], box[2:], values.shape[-2:], period, strict=True)
    top, left = int(rows.min()), int(columns.min())
    source = values[..., top : int(rows.max()) + 1, left : int(columns.max()) + 1]
    return _select_indices(_select_indices(source, -2, rows - top), -1, columns - left)


def _select_indices(values: Tensor, dim: int, indices: np.ndarray) -> Tensor:
    """Apply `index_select`, but copy the longest ascending run of `indices` as one slice, which is faster."""

    def gather_values(part: np.ndarray) -> Tensor:
        index = torch.tensor(part.tolist())
        return values.index_select(dim, index.to(values.device, non_blocking=values.is_cuda))

    edges = np.r_[0, np.flatnonzero(np.diff(indices) != 1) + 1, len(indices)]
    start, end = edges[np.diff(edges).argmax() :][:2].tolist()
    run = values.narrow(dim, int(indices[start]), end - start)
    if end - start == len(indices):
        return run
    before, after = ([gather_values(part)] if len(part) else [] for part in (indices[:start], indices[end:]))
    return torch.cat([*before, run, *after], dim)
