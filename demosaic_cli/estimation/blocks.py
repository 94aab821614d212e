"""Square blocks of CFA samples, on which noise and chromatic aberration are estimated."""

import math

import numpy as np
import torch

from demosaic_cli.color.curves import SRGB
from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import CANONICAL_PATTERNS, CfaPattern
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.padding import repeat_sites


def get_block_pattern(frame: Mosaic) -> CfaPattern:
    """Return the pattern at each of `get_block_origins(frame, ...)`."""
    return CANONICAL_PATTERNS[frame.cfa.family or ""]


def get_block_origins(frame: Mosaic, size: int, max_count: int) -> np.ndarray:
    """Return the rows and columns (2, count) of at most about `max_count` evenly spaced blocks of `size`."""
    area, period = frame.image_area, frame.cfa.period[0]
    stride = period * math.ceil(math.sqrt(area.height * area.width / max_count) / period)
    axes = (
        np.arange(start + (phase - start) % period, start + length - size + 1, stride)
        for start, length, phase in zip(area[:2], area[2:], frame.cfa.phase, strict=True)
    )
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (2, -1))


def extract_blocks(frame: Mosaic, origins: np.ndarray, size: int, step: int = 1) -> np.ndarray:
    """Return every `step`th sample of the blocks at `origins`: linear, from 0 at black to 1 at white."""
    black = repeat_sites(frame.get_site_blacks(Box(*frame.cfa.phase, size, size)), (size, size))
    black = black[::step, ::step].astype(np.float32)
    if not origins.size:
        return np.empty((0, *black.shape), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(frame.samples, (size, size))[..., ::step, ::step]
    blocks = np.ascontiguousarray(windows[*origins], np.float32)
    blocks -= black
    blocks /= np.float32(frame.white) - black
    return SRGB.decode(torch.from_numpy(blocks)).numpy() if frame.transfer == "srgb" else blocks
