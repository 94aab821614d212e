"""Estimation of Poisson-Gaussian noise in a mosaic."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.padding import repeat_sites
from demosaic_cli.core.profile import Noise
from demosaic_cli.estimation.blocks import extract_blocks, get_block_origins, get_block_pattern

BLOCK_SIZE, COMPONENT_COUNT = 8, 8
MAX_BLOCKS, MIN_BLOCKS = 60_000, 40
MAX_LEVEL_BINS = 12
FLAT_FRACTION = 0.04
# Blocks with up to this multiple of the flattest ones' texture count too, which reduces the sampling error.
TEXTURE_TOLERANCE = 1.25
# Two estimates from pure noise can differ by this factor.
SAMPLING_TOLERANCE = 1.15
# Compression can remove the highest frequencies of all colors without removing all noise.
MIN_NOISE_FRACTION = 0.25
# A smaller frame may contain no flat region, so that its estimate consists of texture.
MIN_RELIABLE_PIXELS = 500_000
# For the excess energy at middle frequencies, at low ones and in all blocks. Fitted on validation images.
TEXTURE_EXPONENTS = (2, 0.5, 1)
# Of a chi-squared variable with COMPONENT_COUNT degrees of freedom.
_MEDIAN_OVER_MEAN = 0.918

_POSITIONS = np.indices((BLOCK_SIZE, BLOCK_SIZE)).reshape(2, -1).T
_SAME_PARITY = (_POSITIONS[:, None] % 2 == _POSITIONS % 2).all(axis=2)
_DISTANCES = np.linalg.norm(_POSITIONS[:, None] - _POSITIONS, axis=2)


class NoiseEstimate(NamedTuple):
    noise: Noise
    certain_fraction: float = 1.0
    """The fraction of the variance that cannot be texture, from 0 to 1."""


def estimate_noise(frames: Sequence[Mosaic]) -> NoiseEstimate:
    """Estimate the noise of `frames` from green's highest frequencies, in the flattest blocks per level.

    Flatness is measured on a block's other components, whose noise is independent, so the selection
    does not bias the estimate. Of RGB frames only green is used.
    """
    frames = [
        replace(frame, samples=frame.samples[..., 1], pattern="RGGB") if frame.is_rgb else frame
        for frame in frames
    ]
    blocks = torch.cat([_sample_blocks(frame, MAX_BLOCKS // len(frames)) for frame in frames])
    colors = repeat_sites(get_block_pattern(frames[0]).color_indices, (BLOCK_SIZE, BLOCK_SIZE)).ravel()
    green = blocks[:, torch.from_numpy(colors == 1)]
    # Saturation reduces the variance, and constant borders have none.
    blocks = blocks[(green.amax(dim=1) < 0.98) & (green.amax(dim=1) > green.amin(dim=1))]
    if len(blocks) < MIN_BLOCKS:
        return NoiseEstimate(Noise(0.0, 0.0))
    is_small = math.prod(frames[0].image_area[2:]) < MIN_RELIABLE_PIXELS
    levels, variances, is_white = _measure_green_variances(blocks, colors).T
    green_noise = _fit_noise_model(levels, variances, is_white * (not is_small))
    unclipped = blocks[(blocks <= min(float(blocks.min()), 0)).sum(dim=1) <= 1]
    if len(unclipped) < MIN_BLOCKS:
        return NoiseEstimate(green_noise)
    fraction, certain_fraction = _estimate_noise_fractions(unclipped, colors, green_noise)
    noise = Noise(green_noise.shot * fraction, green_noise.read * fraction)
    return NoiseEstimate(noise, certain_fraction if is_small else 1.0)


def _measure_green_variances(blocks: Tensor, colors: np.ndarray) -> np.ndarray:
    """Return (level, variance, whether it is white noise) for the flattest `blocks` of each level bin."""
    red, green, blue = (blocks[:, torch.from_numpy(colors == color)] for color in range(3))
    basis = _compute_frequency_basis(np.exp(-_DISTANCES / BLOCK_SIZE), colors, colors == 1)
    energy = (green @ basis).square_()
    level, variance = green.mean(dim=1).clamp_(min=0), energy[:, :COMPONENT_COUNT].mean(dim=1)
    green_texture = energy[:, COMPONENT_COUNT:].mean(dim=1)
    texture = green_texture + (red.var(dim=1) + blue.var(dim=1)) / 2
    is_clipped = green <= min(float(blocks.min()), 0)
    points, level_count = [], int(np.clip(FLAT_FRACTION * len(level) / MIN_BLOCKS, 1, MAX_LEVEL_BINS))
    for bin_indices in level.argsort().tensor_split(level_count):
        bin_texture = texture[bin_indices]
        max_texture = TEXTURE_TOLERANCE * bin_texture[_select_flattest(bin_texture)].max()
        flattest = bin_indices[bin_texture <= max_texture]
        flat_variance = max(_estimate_mean_variance(variance[flattest]), 1e-14)
        is_white = float(green_texture[flattest].mean()) < SAMPLING_TOLERANCE * flat_variance
        flat_variance /= _compute_clipped_variance(float(is_clipped[flattest].float().mean()))
        points.append((float(level[flattest].mean()), flat_variance, is_white))
    return np.array(points)


def _compute_clipped_variance(clipped_fraction: float) -> float:
    """Return the variance of a standard normal variable whose lowest `clipped_fraction` is clipped."""
    kept = 1 - min(max(clipped_fraction, 1e-6), 0.9)
    offset = NormalDist().inv_cdf(kept)
    mean = offset * kept + NormalDist().pdf(offset)
    return kept + offset * mean - mean**2


def _estimate_noise_fractions(blocks: Tensor, colors: np.ndarray, green_noise: Noise) -> tuple[float, float]:
    """Return the fraction of `green_noise` that is noise in `blocks`, and the certain fraction of that.

    Texture is correlated between colors, so the balanced samples form one denser grid. Its highest
    frequencies contain much less texture than those of green alone, and the same noise.
    """
    same_color = colors[:, None] == colors
    level = (blocks @ torch.from_numpy(same_color / same_color.sum(axis=0)).float()).clamp_(min=0)
    variance = green_noise.shot * level + green_noise.read
    gains = (level + variance.sqrt()).reciprocal_()
    luma_covariance = np.exp(-_DISTANCES / BLOCK_SIZE) + 0.3 * np.exp(-((_DISTANCES / 3) ** 2))
    chroma_covariance = 0.09 * np.exp(-((_DISTANCES / 6) ** 2)) * same_color
    basis = _compute_frequency_basis(luma_covariance + chroma_covariance, colors, colors >= 0)
    variance_ratios = ((blocks * gains) @ basis).square_() / ((variance * gains.square()) @ basis.square())
    high, middle, low = variance_ratios.tensor_split([COMPONENT_COUNT, 4 * COMPONENT_COUNT], dim=1)
    flattest = _select_flattest(variance_ratios[:, COMPONENT_COUNT:].mean(dim=1))
    fraction = max(_estimate_mean_variance(high[flattest].mean(dim=1)), 1e-9)
    # Noise is white and stationary. Texture has more energy at lower frequencies and in other blocks.
    excesses = [
        float(band.mean(dim=1).median()) / fraction for band in (middle[flattest], low[flattest], high)
    ]
    texture_factor = float(np.prod(np.maximum(excesses, 1) ** TEXTURE_EXPONENTS))
    return (
        min(max(SAMPLING_TOLERANCE * fraction, MIN_NOISE_FRACTION), 1.0),
        1 / (SAMPLING_TOLERANCE * texture_factor),
    )


def _select_flattest(texture: Tensor) -> Tensor:
    return texture.argsort()[: max(MIN_BLOCKS, round(FLAT_FRACTION * len(texture)))]


def _estimate_mean_variance(variances: Tensor) -> float:
    """Estimate the mean of the chi-squared `variances` robustly, from their median."""
    return float(variances.quantile(0.5)) / _MEDIAN_OVER_MEAN


def _sample_blocks(frame: Mosaic, max_count: int) -> Tensor:
    """Sample about `max_count` or fewer blocks (count, BLOCK_SIZE²) of `frame`."""
    blocks = extract_blocks(frame, get_block_origins(frame, BLOCK_SIZE, max_count), BLOCK_SIZE)
    return torch.from_numpy(blocks).flatten(1)


def _compute_frequency_basis(correlation: np.ndarray, colors: np.ndarray, site_mask: np.ndarray) -> Tensor:
    """Return the eigenvectors of `correlation` on `site_mask`, in order of increasing variance.

    Sites of equal `colors` and parity share a gain, so the components constant over them are excluded.
    """
    same_gain = _SAME_PARITY & (colors[:, None] == colors)
    covariance = (correlation + 1e4 * same_gain)[np.ix_(site_mask, site_mask)]
    level_count = len(np.unique(same_gain[site_mask], axis=0))
    return torch.from_numpy(np.linalg.eigh(covariance).eigenvectors[:, :-level_count]).float()


def _fit_noise_model(level: np.ndarray, variance: np.ndarray, is_white: np.ndarray) -> Noise:
    """Fit `variance` = shot * `level` + read. Unless `is_white`, a positive residual may be texture."""
    # Read noise is parameterized in electrons, so that a prior can couple the two terms.
    electrons = np.geomspace(0.5, 2000, 54)[:, None]
    shot = np.geomspace(1e-8, 0.2, 700)[:, None, None]
    log_ratio = np.log(variance / (shot * level + (shot * electrons) ** 2))
    cost = np.where(log_ratio > 0, np.log1p(8 * log_ratio.clip(0)) / 16, -log_ratio)
    cost = np.where(is_white, np.abs(log_ratio), cost).sum(axis=2)
    cost += 0.02 * np.abs(np.log(electrons[:, 0] / 3))
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return Noise(float(shot.flat[row]), float((shot.flat[row] * electrons.flat[column]) ** 2))
