"""Random color augmentation and camera simulation."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from demosaic_cli.color.curves import ROOT, ROOT_TOE, SRGB
from demosaic_cli.color.matrices import TYPICAL_CAMERA_TO_SRGB
from demosaic_cli.color.noise import compute_curve_toe, encode_with_noise_std
from demosaic_cli.methods.packing import sample_rggb
from demosaic_cli.methods.spec import Recipe


def apply_color_matrices(matrices: Tensor, rgb: Tensor) -> Tensor:
    """Multiply each image of `rgb` (B, 3, H, W) by its matrix in `matrices` (B, 3, 3)."""
    return (matrices @ rgb.flatten(2)).view(rgb.shape)


def _compute_noise_std(signal: Tensor, gain: Tensor, shot: Tensor, read: Tensor) -> Tensor:
    return (gain * (shot * signal.clamp(min=0) + gain * read)).sqrt_()


class SimulatedCapture(NamedTuple):
    mosaics: Tensor
    """(B, C, H, W), encoded as network inputs."""
    camera_to_srgb: Tensor
    toe: Tensor
    """The toe of each mosaic's root curve, (B, 1, 1, 1)."""


class CameraSimulator:
    """Random augmentations, all determined by the state of `generator`."""

    def __init__(self, recipe: Recipe, device: torch.device, seed: int) -> None:
        self.recipe, self.device = recipe, device
        self.generator = torch.Generator(device).manual_seed(seed)
        self.identity = torch.eye(3, device=device)
        self.typical_camera = torch.tensor(TYPICAL_CAMERA_TO_SRGB, dtype=torch.float32, device=device)

    def sample_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self.generator)

    def sample_bernoulli(self, probability: float, *shape: int) -> Tensor:
        return self.sample_uniform(0, 1, *shape) < probability

    def augment_colors(self, patches: Tensor) -> Tensor:
        """Permute the channels of some `patches` and saturate others, since saturated edges are rare."""
        if not self.recipe.recolour:
            return patches
        count = len(patches)
        permutation = self.identity[
            (self.sample_uniform(0, 1, count, 3) * self.sample_bernoulli(0.2, count, 1)).argsort(stable=True)
        ]
        saturation = self.sample_uniform(0, 0.7, count, 1, 1) * self.sample_bernoulli(0.25, count, 1, 1)
        return apply_color_matrices(permutation + saturation * (permutation - 1 / 3), patches).clamp_(0, 1)

    def apply_lens_blur(self, patches: Tensor) -> Tensor:
        """Add to `patches` the blur and lateral chromatic aberration that downscaling removed."""
        count = len(patches)
        blur = self.sample_uniform(0, 0.2, count, 1, 1, 1) * self.sample_uniform(0.8, 1.25, count, 3, 1, 1)
        for _ in range(2):
            shift = (
                blur * self.sample_uniform(-1, 1, count, 3, 1, 1) * self.sample_uniform(0, 1, count, 1, 1, 1)
            )
            padded = pad(patches, (1, 1, 0, 0), mode="replicate")
            left, right = padded[..., :-2] - patches, padded[..., 2:] - patches
            patches = (patches + (blur + shift) * left + (blur - shift) * right).mT
        return patches

    def add_film_grain(self, patches: Tensor) -> Tensor:
        """Add grain that is independent between channels, as in film, to 20% of `patches`."""
        count, _, height, width = patches.shape
        white_noise = torch.randn(
            count, 3, height + 1, width + 1, generator=self.generator, device=self.device
        )
        grain = torch.lerp(
            white_noise[..., 1:, 1:],
            2 * avg_pool2d(white_noise, 2, 1),
            self.sample_uniform(0.3, 1, count, 1, 1, 1),
        )
        strength = self.sample_log_uniform(0.002, 0.012, count, 1, 1, 1) * self.sample_bernoulli(
            0.2, count, 1, 1, 1
        )
        return patches.addcmul(grain, strength * self.sample_uniform(0.5, 1.5, count, 3, 1, 1)).clamp_(0, 1)

    def sample_cfa(self, rgb: Tensor) -> Tensor:
        """Return the mosaics (B, 1, H, W) of `rgb` (B, 3, H, W)."""
        return sample_rggb(rgb)

    def simulate_capture(self, ground_truth: Tensor, noisy: bool = False) -> SimulatedCapture:
        """Mosaic the sRGB `ground_truth` (B, 3, H, W) with random cameras; `noisy` gives denoiser inputs."""
        count = len(ground_truth)
        crosstalk = self.typical_camera * self.sample_uniform(0.4, 1.4, count, 1, 1)
        crosstalk = (crosstalk + self.sample_uniform(-0.12, 0.12, count, 3, 3)) * (1 - self.identity)
        matrix = crosstalk + torch.diag_embed(1 - crosstalk.sum(2))
        exposure_stops = self.sample_uniform(-6, 0.5, count, 1, 1) * self.sample_bernoulli(0.5, count, 1, 1)
        balance_error = self.sample_uniform(-0.6, 0.6, count, 1, 3) * self.sample_bernoulli(0.25, count, 1, 1)
        camera_to_srgb = matrix / (exposure_stops + balance_error).exp2()

        rgb = apply_color_matrices(torch.linalg.inv_ex(camera_to_srgb).inverse, SRGB.decode(ground_truth))
        green_imbalance = self.sample_uniform(-0.012, 0.012, count, 1, 1) * self.sample_bernoulli(
            0.15, count, 1, 1
        )
        rgb[:, 1, ::2] *= 1 + green_imbalance
        rgb[:, 1, 1::2] *= 1 - green_imbalance
        mosaic = self.sample_cfa(rgb)
        if noisy:
            noisy_mosaic, toe = self._add_noise(mosaic, exposure_stops[..., None].exp2())
            return SimulatedCapture(noisy_mosaic, camera_to_srgb, toe)
        shot = self.sample_uniform(-16, -10, count, 1, 1, 1).exp2() * self.sample_bernoulli(
            0.1, count, 1, 1, 1
        )
        shot = shot * exposure_stops[..., None].exp2()
        noise_std = (shot * (mosaic.clamp(min=0) + 8 * shot)).sqrt_()
        noise = torch.randn(mosaic.shape, generator=self.generator, device=self.device)
        return SimulatedCapture(
            ROOT.encode(mosaic.addcmul_(noise_std, noise)), camera_to_srgb, torch.full_like(shot, ROOT_TOE)
        )

    def sample_log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.sample_uniform(math.log(low), math.log(high), *shape).exp_()

    def _add_noise(self, mosaic: Tensor, exposure: Tensor) -> tuple[Tensor, Tensor]:
        """Return a denoiser's input for `mosaic`, and its toe. The noise map is inexact, like an estimate."""
        shape = len(mosaic), 1, 1, 1
        is_low_noise = self.sample_bernoulli(0.3, *shape)
        shot = torch.where(
            is_low_noise,
            self.sample_log_uniform(2e-6, 5e-4, *shape),
            self.sample_log_uniform(5e-4, 2e-2, *shape),
        )
        # Add no noise to some low-noise samples: grain and texture can be estimated as noise.
        has_noise = ~(self.sample_bernoulli(0.5, *shape) & (shot < 1e-4))
        electrons = self.sample_log_uniform(0.7, 8, *shape) * torch.where(
            is_low_noise, self.sample_log_uniform(1, 8, *shape), 1
        )
        shot = shot * exposure
        read = (shot * electrons).square()
        # White balance amplifies red and blue, and their noise with them.
        rgb_gains = self.sample_log_uniform(1.0, 2.8, len(mosaic), 3, 1, 1)
        rgb_gains[:, 1] = 1
        gain = self.sample_cfa(rgb_gains.expand(-1, -1, *mosaic.shape[2:]))

        noise = torch.randn(mosaic.shape, generator=self.generator, device=self.device)
        noisy = mosaic + _compute_noise_std(mosaic, gain, shot, read) * noise * (
            has_noise * self.sample_log_uniform(0.92, 1.08, *shape)
        )
        noisy += has_noise * gain * read.sqrt() * self._sample_read_artifacts(noise)
        # Some cameras clip values below the black level.
        noisy = torch.where(self.sample_bernoulli(0.06, *shape), noisy.clamp(min=0), noisy)
        toe = compute_curve_toe(shot, read)
        return encode_with_noise_std(noisy, _compute_noise_std(noisy, gain, shot, read), toe), toe

    def _sample_read_artifacts(self, noise: Tensor) -> Tensor:
        """Return outliers and row noise for some images, shaped like `noise`, in units of the read noise."""
        count, _, height, _ = noise.shape
        outlier_rate = self.sample_log_uniform(1e-4, 1e-2, count, 1, 1, 1) * self.sample_bernoulli(
            0.3, count, 1, 1, 1
        )
        outliers = 3 * noise * (self.sample_uniform(0, 1, *noise.shape) < outlier_rate)
        row_amplitude = self.sample_uniform(0, 0.4, count, 1, 1, 1) * self.sample_bernoulli(
            0.2, count, 1, 1, 1
        )
        return outliers + row_amplitude * self.sample_uniform(-1, 1, count, 1, height, 1)
