"""Estimation of lateral chromatic aberration in a mosaic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.padding import repeat_sites
from demosaic_cli.core.warp import LensGeometry
from demosaic_cli.estimation.blocks import extract_blocks, get_block_origins, get_block_pattern
from demosaic_cli.estimation.green import interpolate_green

# A block's margin supplies the displaced green. Both sizes are multiples of every CFA period.
BLOCK_SIZE, BLOCK_MARGIN = 48, 12
# OpenCV limits the stacked blocks to 32,767 rows.
MAX_BLOCKS, MIN_BLOCKS, CANDIDATES_PER_BLOCK = 600, 24, 6
# The Gaussian blur of green in each iteration: a wide one finds large shifts, and a narrow one refines them.
BLUR_SIGMAS = (2.5, 2.5, 2.5, 1.2, 0.7, 0.7)
# In pixels: the error of a block's shift that colored edges cause, and the range of shifts to correct.
BLOCK_SHIFT_STD, MIN_SHIFT, MAX_SHIFT = 0.1, 0.25, 12
MIN_SIGNIFICANCE = 6


class RadialShift(NamedTuple):
    """A color's outward shift from green in pixels: `linear` r + `cubic` r³, where r is 1 at a corner."""

    linear: float
    cubic: float

    def compute_max_shift(self) -> float:
        radius = np.linspace(0, 1, 33)
        return float(np.abs(radius * (self.linear + self.cubic * radius**2)).max())


def normalize_coordinates(
    frame: Mosaic, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` and `columns` relative to the center of the image, in units of half its diagonal."""
    y, x = LensGeometry(frame.image_area, (0.5, 0.5)).normalize_positions(rows, columns)
    return y.astype(np.float32), x.astype(np.float32)


def estimate_aberration(frames: Sequence[Mosaic]) -> dict[int, RadialShift]:
    """Return the shift of red (key 0) and of blue (key 2) in `frames`, where it is large and certain."""
    selections = [_select_blocks(frame, MAX_BLOCKS // len(frames)) for frame in frames]
    blocks, centers = (np.concatenate(parts) for parts in zip(*selections, strict=True))
    if len(blocks) < MIN_BLOCKS:
        return {}
    pattern = get_block_pattern(frames[0])
    green = interpolate_green(blocks.reshape(-1, BLOCK_SIZE), pattern)
    blurred = {sigma: cv2.GaussianBlur(green, (0, 0), sigma) for sigma in set(BLUR_SIGMAS)}
    core_colors = repeat_sites(pattern.color_indices, (BLOCK_SIZE - 2 * BLOCK_MARGIN,) * 2)
    radii = np.linalg.norm(centers, axis=1).clip(1e-6)
    terms, directions = np.stack([radii, radii**3], axis=1), centers / radii[:, None]
    shifts = {}
    for color in (0, 2):
        sites = np.argwhere(core_colors == color).T + BLOCK_MARGIN
        samples, coefficients, significance = blocks[:, *sites], np.zeros(2), 0.0
        for sigma in BLUR_SIGMAS:
            expected = (terms @ coefficients).clip(-MAX_SHIFT, MAX_SHIFT)
            residuals, variances = _measure_shifts(samples, sites, blurred[sigma], directions, expected)
            coefficients, significance = _fit_shifts(terms, expected + residuals, variances)
        shift = RadialShift(*map(float, coefficients))
        if significance > MIN_SIGNIFICANCE and MIN_SHIFT < shift.compute_max_shift() < MAX_SHIFT:
            shifts[color] = shift
    return shifts


def _select_blocks(frame: Mosaic, max_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unclipped, root-encoded blocks of `frame` with high contrast, and their centers (N, 2)."""
    candidate_count = min(CANDIDATES_PER_BLOCK * max_count, math.prod(frame.image_area[2:]) // 24**2 + 1)
    origins = get_block_origins(frame, BLOCK_SIZE, candidate_count)
    step = frame.cfa.period[0]
    cores = extract_blocks(frame, origins + BLOCK_MARGIN, BLOCK_SIZE - 2 * BLOCK_MARGIN, max(step, 4))
    contrast = np.sqrt(cores.clip(0)).std(axis=(1, 2)) * (cores.max(axis=(1, 2)) < 0.98)
    # The best of each run of candidates, so that one detailed region cannot dominate the fit.
    run_length = len(contrast) // max_count + 1
    runs = np.pad(contrast, (0, -len(contrast) % run_length)).reshape(-1, run_length)
    selected = (runs.argmax(axis=1) + run_length * np.arange(len(runs)))[runs.max(axis=1) > 0]
    blocks = np.sqrt(extract_blocks(frame, origins[:, selected], BLOCK_SIZE).clip(0))
    return blocks, np.stack(normalize_coordinates(frame, *origins[:, selected] + BLOCK_SIZE / 2), axis=1)


def _measure_shifts(
    samples: np.ndarray, sites: np.ndarray, green: np.ndarray, directions: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's shift beyond `expected` along `directions` (N, 2), and its variance.

    `samples` (N, count) at `sites` (2, count) are regressed on the displaced `green` and on its derivative.
    """
    tops = np.arange(len(samples), dtype=np.float32)[:, None] * BLOCK_SIZE
    rows, columns = sites.astype(np.float32)
    inner, outer = (
        cv2.remap(green, columns - shift[:, 1:], tops + rows - shift[:, :1], cv2.INTER_LINEAR)
        for shift in (((expected[:, None] + step) * directions).astype(np.float32) for step in (0.5, -0.5))
    )
    variables = np.stack([(inner + outer) / 2, inner - outer, samples], axis=1)
    variables -= variables.mean(axis=2, keepdims=True)
    moments = (variables @ variables.mT).astype(np.float64) + 1e-7 * np.eye(3)
    inverse = np.linalg.pinv(moments[:, :2, :2], hermitian=True)
    gain, slope = (inverse @ moments[:, :2, 2:])[..., 0].T
    error = (moments[:, 2, 2] - gain * moments[:, 0, 2] - slope * moments[:, 1, 2]).clip(0) / sites.shape[1]
    gain = gain.clip(1e-3)
    # Neighboring errors are correlated, which leaves about a quarter as many independent samples.
    return (slope / gain).clip(-4, 4), 4 * error * inverse[:, 1, 1] / gain**2 + BLOCK_SHIFT_STD**2


def _fit_shifts(terms: np.ndarray, shifts: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit `shifts` to `terms` (N, 2) robustly. Return the coefficients and their size in standard errors."""
    weights = 1 / variances
    for _ in range(4):
        # The prior keeps the cubic term small unless the blocks cover enough radii to determine it.
        information = (terms.T * weights) @ terms + np.diag([0.01, 4])
        coefficients = np.linalg.solve(information, terms.T @ (weights * shifts))
        squared_errors = (shifts - terms @ coefficients) ** 2 / variances
        scale = max(1.0, 2.2 * float(np.median(squared_errors)))
        weights = 1 / (variances * (scale + squared_errors / 4))
    return coefficients, math.sqrt(coefficients @ information @ coefficients)
