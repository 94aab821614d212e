"""Poisson-Gaussian sensor noise: its encoding for denoisers, and the threshold for denoising."""

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.color.curves import ROOT_TOE, create_root_curve
from demosaic_cli.core.profile import Noise

# Below this standard deviation of encoded samples, denoising gains little and removes film grain.
MIN_NOISE_STD = 0.007
# A root curve with this toe has about the slope of sRGB.
_DISPLAY_TOE = 0.003


def compute_curve_toe(shot: Tensor, read: Tensor) -> Tensor:
    """Return the root curve's toe that about stabilizes the variance `shot` * signal + `read`."""
    return ROOT_TOE + 2.5 * read.sqrt() + shot


def encode_with_noise_std(linear: Tensor, noise_std: Tensor, toe: Tensor) -> Tensor:
    """Root-encode `linear` and its `noise_std`, each (B, 1, H, W), as a denoiser's input (B, 2, H, W)."""
    return torch.cat(
        [create_root_curve(toe).encode(linear), noise_std / (linear.abs() + toe).sqrt_() / 2], dim=1
    )


def is_noise_negligible(noise: Noise, greens: np.ndarray, gain: float) -> bool:
    """Test the root mean square of `noise` against `MIN_NOISE_STD`, in an output of `gain` * `greens`."""
    level = greens.clip(0)
    variance = gain**2 * (noise.shot * level + noise.read) / (4 * (gain * level + _DISPLAY_TOE))
    return bool(variance.mean() < MIN_NOISE_STD**2)
