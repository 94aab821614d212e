"""Extending images and CFA periods beyond their bounds."""

import numpy as np

from demosaic_cli.core.box import Box


def get_padded_indices(start: int, count: int, size: int, period: int = 2) -> np.ndarray:
    """Map the positions `start` to `start + count - 1` into an axis of length `size`.

    Each position keeps its remainder modulo `period`. Up to period 2 the axis is reflected about its
    outermost pixel. Reflection breaks longer periods, so the outermost period is repeated instead.
    In an axis shorter than `period`, the missing remainders map to the last pixel.
    """
    positions = np.arange(start, start + count)
    if period <= 2:
        return size - 1 - abs(positions % max(1, 2 * size - 2) - (size - 1))
    anchors = positions.clip(0, max(0, size - period))
    return (anchors + (positions - anchors) % period).clip(max=size - 1)


def crop_with_padding(pixels: np.ndarray, box: Box, period: tuple[int, int] = (2, 2)) -> np.ndarray:
    """Return the region `box` of `pixels` (H, W, ...), padded as by `get_padded_indices`.

    The result is a view if `box` lies inside the image.
    """
    height, width = pixels.shape[:2]
    if Box(0, 0, height, width).contains_box(box):
        return pixels[box.slices]
    rows = get_padded_indices(box.top, box.height, height, period[0])
    columns = get_padded_indices(box.left, box.width, width, period[1])
    # The inner columns are copied as one block, which is several times as fast as indexing them.
    first, end = np.clip([-box.left, width - box.left], 0, box.width)
    padded = np.empty((box.height, box.width, *pixels.shape[2:]), pixels.dtype)
    padded[:, first:end] = pixels[rows, box.left + first : box.left + end]
    outer = np.r_[:first, end : box.width]
    padded[:, outer] = pixels[rows[:, None], columns[outer]]
    return padded


def repeat_sites(site_values: np.ndarray | list[list[int]], shape: tuple[int, ...]) -> np.ndarray:
    """Repeat `site_values`, one for each site of a CFA period, to fill `shape` (height, width)."""
    repeats = [-(-size // period) for size, period in zip(shape, np.shape(site_values), strict=True)]
    return np.tile(site_values, repeats)[: shape[0], : shape[1]]
