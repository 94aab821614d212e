"""Synthetic images of content that is rare in photos: gratings, meshes, text and saturated edges."""

import string

import cv2
import numpy as np

from demosaic_cli.train.data.synthetic_motion import generate_smooth_noise, sample_log_uniform

OVERSAMPLING = 4


def generate_tile(size: int, rng: np.random.Generator) -> np.ndarray:
    """Generate a uint8 sRGB tile (size, size, 3), rendered oversampled, blurred and downscaled."""
    render_size = size * OVERSAMPLING
    image = _generate_color_field(render_size, rng)
    for _ in range(rng.integers(1, 4)):
        alpha = (_generate_grating, _generate_grating, _generate_text, _generate_lines)[rng.integers(4)](
            render_size, rng
        )
        if rng.random() < 0.6:
            alpha *= generate_smooth_noise(rng, int(rng.integers(2, 5)), render_size) > rng.uniform(-0.7, 0.2)
        image += alpha[..., None] * (_generate_color_field(render_size, rng) - image)
    image = cv2.GaussianBlur(image, (0, 0), OVERSAMPLING * rng.uniform(0.15, 0.5))
    downscaled = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
    grain = rng.normal(0, rng.uniform(0, 1.5), (size, size, 1))
    return np.rint(downscaled + grain).clip(0, 255).astype(np.uint8)


def _generate_color_field(size: int, rng: np.random.Generator) -> np.ndarray:
    """Generate one color (size, size, 3), usually of low saturation, under uneven illumination."""
    color = rng.uniform(15, 240) + rng.normal(0, sample_log_uniform(rng, 3, 70), 3)
    illumination = 1 + rng.uniform(0, 0.15) * generate_smooth_noise(rng, int(rng.integers(2, 12)), size)
    return (illumination[..., None] * color.clip(0, 255)).astype(np.float32)


def _generate_grating(size: int, rng: np.random.Generator) -> np.ndarray:
    """Generate the mask (size, size) of one or two crossed gratings in perspective, often near an axis."""
    y, x = np.mgrid[:size, :size].astype(np.float32) / size - 0.5
    angle = rng.integers(2) * np.pi / 2 + rng.normal(0, rng.choice([0.04, 1.0]))
    alpha = np.zeros((size, size), np.float32)
    for rotation in (0, np.pi / 2)[: rng.integers(1, 3)]:
        position = x * np.cos(angle + rotation) + y * np.sin(angle + rotation)
        position /= 1 + rng.uniform(-0.4, 0.4) * x + rng.uniform(-0.4, 0.4) * y
        position += generate_smooth_noise(rng, 4, size) * sample_log_uniform(rng, 1e-4, 0.02)
        frequency = size / OVERSAMPLING / sample_log_uniform(rng, 2.1, 9)
        alpha = np.maximum(alpha, position * frequency % 1 < rng.uniform(0.15, 0.6))
    return alpha


def _generate_text(size: int, rng: np.random.Generator) -> np.ndarray:
    mask, height = np.zeros((size, size), np.uint8), round(OVERSAMPLING * sample_log_uniform(rng, 5, 18))
    font = int(rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_COMPLEX]))
    for baseline in range(height, size + height, height * 3 // 2):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + " " * 8), 30))
        cv2.putText(mask, text, (0, baseline), font, height / 24, [255], max(2, height // 9))
    rotation = cv2.getRotationMatrix2D((size / 2, size / 2), rng.normal(0, 8), 1)
    return cv2.warpAffine(mask, rotation, (size, size)).astype(np.float32) / 255


def _generate_lines(size: int, rng: np.random.Generator) -> np.ndarray:
    mask = np.zeros((size, size), np.uint8)
    for start, end in rng.integers(-size // 4, size * 5 // 4, (rng.integers(3, 25), 2, 2)).tolist():
        cv2.line(mask, start, end, [255], round(sample_log_uniform(rng, 2, 24)))
    return mask.astype(np.float32) / 255
