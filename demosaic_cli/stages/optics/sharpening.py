"""Capture sharpening."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import max_pool2d

from demosaic_cli.core.box import Box
from demosaic_cli.core.profile import Noise
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData

HALO = 2
# Detail of this many noise standard deviations gets half of the gain.
NOISE_THRESHOLD = 2
# The fraction of an overshoot beyond the neighbors' range that is kept.
OVERSHOOT = 0.25
# The fraction of the noise variance that a denoiser leaves at strength 1, at most.
DENOISED_VARIANCE = 0.1


@dataclass(frozen=True)
class Sharpen(Stage):
    """Applies an unsharp mask to the luminance of linear, white-balanced camera RGB, keeping its hue."""

    amount: float
    noise: Noise
    """Of the luminance."""

    def get_source_box(self, box: Box) -> Box:
        return box.expand_by(HALO)

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        red, green, blue = tile.values
        luminance = (red + blue).add_(green, alpha=2).div_(4)
        blurred = _apply_binomial_blur(luminance)
        detail = _crop_border(luminance) - blurred
        # Averaging the energy separates edges from single noisy pixels.
        energy = _apply_binomial_blur(detail.square())
        level = _crop_border(blurred).clamp(min=0)
        threshold = (level * self.noise.shot + self.noise.read).mul_(NOISE_THRESHOLD**2)
        gain = energy.square_().div_(energy + threshold.square_() + 1e-30)
        center = _crop_border(luminance, HALO)
        sharpened = center + 2 * self.amount * gain * _crop_border(detail)
        neighbors = _crop_border(luminance)[None]
        limited = sharpened.clamp(-max_pool2d(-neighbors, 3, 1)[0], max_pool2d(neighbors, 3, 1)[0])
        change = limited.lerp_(sharpened, OVERSHOOT).sub_(center)
        ratio = change.div_(center.abs() + self.noise.read**0.5 + 1e-6).clamp_(-0.75, 1).add_(1)
        return _crop_border(tile.values, HALO) * ratio


def _crop_border(values: Tensor, width: int = 1) -> Tensor:
    return values[..., width:-width, width:-width]


def _apply_binomial_blur(values: Tensor) -> Tensor:
    """Blur `values` (H, W) with the kernel (1, 2, 1) / 4 on both axes, to (H - 2, W - 2)."""
    rows = (values[:-2] + values[2:]).add_(values[1:-1], alpha=2)
    return (rows[:, :-2] + rows[:, 2:]).add_(rows[:, 1:-1], alpha=2).div_(16)


def plan_sharpening(analysis: ClipAnalysis) -> list[Stage]:
    if not analysis.settings.sharpen:
        return []
    shot, read = analysis.sensor_noise.noise
    fraction = DENOISED_VARIANCE ** min(analysis.denoise_strength, 1) if analysis.noise else 1
    gain = float(analysis.model_gains @ (0.25, 0.5, 0.25))
    return [Sharpen(analysis.settings.sharpen, Noise(shot * gain * fraction, read * gain**2 * fraction))]
