"""The estimates and choices that are made once per clip, and from which its stages are planned."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.color.curves import ROOT, SRGB, TransferFunction, create_root_curve
from demosaic_cli.color.noise import compute_curve_toe, is_noise_negligible
from demosaic_cli.core.gain_map import compute_peak_gain
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import CameraProfile, Noise
from demosaic_cli.estimation.noise import NoiseEstimate, estimate_noise
from demosaic_cli.stages.rendering.color_analysis import ColorAnalysis


@dataclass
class ClipAnalysis(ColorAnalysis):
    """Adds what depends on the method: the noise that it removes, and the encoding in which it works."""

    is_learned: bool
    """Whether the method is a network."""
    denoise_strength: float = 0.0

    @cached_property
    def sensor_noise(self) -> NoiseEstimate:
        """The noise of the CFA samples, as recorded or else estimated."""
        recorded = self.reference.profile.noise
        return NoiseEstimate(recorded) if recorded else estimate_noise(self.probes)

    @cached_property
    def noise(self) -> Noise | None:
        """The noise that the method is to remove, scaled by `denoise_strength`."""
        if self.reference.is_rgb or not self.denoise_strength:
            return None
        (shot, read), certain_fraction = self.sensor_noise
        source = "as recorded" if self.reference.profile.noise else "estimated from the samples"
        note = f"noise variance {shot:.2g} x + {math.sqrt(read):.2g}^2, {source}"
        noise = Noise(shot * self.denoise_strength**2, read * self.denoise_strength**2)
        gain = 2**self.exposure_stops * float(self.output_gains[1])
        if not self.settings.is_display_referred:
            # The output's exposure is chosen later, in an editor.
            gain = max(gain, 1 / max(float(np.percentile(self.cells[1], 99)), 1e-6))
        certain_noise = Noise(noise.shot * certain_fraction, noise.read * certain_fraction)
        is_negligible = is_noise_negligible(certain_noise, self.cells[1], gain)
        self.notes.append(f"{note}: too faint to remove" if is_negligible else note)
        return None if is_negligible else noise

    @cached_property
    def curve_toe(self) -> Tensor:
        """The toe of `model_curve` for a method that removes `noise`."""
        assert self.noise
        # A toe below that of the real noise would bias the encoded shadows.
        shot, read = torch.tensor(self.noise) / min(self.denoise_strength, 1) ** 2
        green = float(self.model_gains[1])
        return compute_curve_toe(shot * green, read * green**2)

    @cached_property
    def model_curve(self) -> TransferFunction:
        """The encoding in which the method works. On linear values it would lose 2 to 3 dB."""
        if self.noise:
            return create_root_curve(self.curve_toe)
        return ROOT if self.is_learned and not self.is_encoded else SRGB

    def get_dng_white_level(self, frame: Mosaic) -> float:
        """Return the level of `frame`, after its gain maps, that DNG output stores as white."""
        return self.get_float_scale(frame) * compute_peak_gain(frame.profile.gain_maps)

    def get_output_profile(self, frame: Mosaic) -> CameraProfile:
        """Return the metadata of `frame`, and the parameters that remain to be applied to its output."""
        profile, for_dng = frame.profile, self.settings.for_dng
        if self.settings.color != "camera":
            return CameraProfile(metadata=profile.metadata)
        red, green, blue = self.output_gains
        dng_stops = self.get_exposure_stops(frame) + math.log2(self.get_dng_white_level(frame))
        is_noise_changed = (
            self.denoise_strength
            or self.settings.sharpen
            or profile.gain_maps
            or self.get_float_scale(frame) != 1
        )
        return replace(
            profile,
            as_shot=(red, green, blue),
            camera_to_srgb=self.camera_to_srgb,
            noise=None if is_noise_changed else profile.noise,
            baseline_exposure=dng_stops if for_dng else profile.baseline_exposure,
            gain_maps=(),
            warps=(),
            orientation=profile.orientation if for_dng else 1,
        )
