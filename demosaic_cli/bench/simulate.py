"""Simulation of a mosaic from an RGB image."""

import numpy as np

from demosaic_cli.bench.protocols import EvaluationProtocol
from demosaic_cli.color.matrices import TYPICAL_CAMERA_TO_SRGB
from demosaic_cli.core.cfa import parse_pattern
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import CameraProfile

BLACK_LEVEL, WHITE_LEVEL = 512, 16383
SENSITIVITY = (0.5, 1.0, 0.65)
SHOT_NOISE, READ_NOISE = 0.0016, 0.004


def sample_cfa(rgb: np.ndarray, pattern: str) -> np.ndarray:
    """Return the samples (H, W) of `rgb` (H, W, 3) that the CFA `pattern` selects."""
    cfa, samples = parse_pattern(pattern), np.empty(rgb.shape[:2], rgb.dtype)
    height, width = cfa.period
    for (y, x), channel in np.ndenumerate(cfa.color_indices):
        samples[y::height, x::width] = rgb[y::height, x::width, channel]
    return samples


def simulate_mosaic(
    image: np.ndarray, protocol: EvaluationProtocol, pattern: str = "RGGB", seed: int = 0
) -> Mosaic:
    """Mosaic `image`, sRGB (H, W, 3) in uint8 or uint16, under `protocol`. `seed` selects the noise."""
    if not protocol.simulates_sensor:
        return Mosaic(sample_cfa(image, pattern), pattern, transfer="srgb")
    encoded = np.linspace(0, 1, np.iinfo(image.dtype).max + 1)
    # In float64 and independent of the pipeline's curves, so that a bug there cannot cancel out.
    decoded = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    srgb_to_sensor = np.diag(SENSITIVITY) @ np.linalg.inv(TYPICAL_CAMERA_TO_SRGB)
    signal = sample_cfa(decoded[image] @ srgb_to_sensor.T, pattern) / 2**protocol.underexposure_stops
    if protocol.noise_scale:
        noise_std = np.sqrt(protocol.noise_scale * (SHOT_NOISE * signal.clip(0) + READ_NOISE**2))
        signal += np.random.default_rng(seed).normal(scale=noise_std)
    samples = (
        np.rint(BLACK_LEVEL + signal * (WHITE_LEVEL - BLACK_LEVEL)).clip(0, WHITE_LEVEL).astype(np.uint16)
    )
    red, green, blue = SENSITIVITY
    profile = CameraProfile(
        as_shot=(1 / red, 1 / green, 1 / blue),
        camera_to_srgb=TYPICAL_CAMERA_TO_SRGB,
        baseline_exposure=protocol.underexposure_stops,
    )
    return Mosaic(samples, pattern, BLACK_LEVEL, WHITE_LEVEL, "linear", profile)
