"""Synthetic clips from still photos, with motion, occlusion, blur and flicker."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

OVERSAMPLING = 2


def synthesize_layered_motion(
    photos: Sequence[np.ndarray], frame_offsets: Sequence[int], size: int, rng: np.random.Generator
) -> np.ndarray:
    """Render one uint8 frame (size, size, 3) per offset, oversampled so that it aliases like video."""
    render_size = round(size * rng.uniform(1.4, OVERSAMPLING))
    frames = _render_layer(
        photos[int(rng.integers(len(photos)))], frame_offsets, size, render_size, rng, has_alpha=False
    )
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        layer = _render_layer(
            photos[int(rng.integers(len(photos)))], frame_offsets, size, render_size, rng, has_alpha=True
        )
        for frame, foreground in zip(frames, layer, strict=True):
            frame.paste(foreground, mask=foreground)
    resampling = Image.Resampling(
        int(rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.HAMMING]))
    )
    return _degrade_frames(
        np.stack([np.asarray(frame.resize((size, size), resampling)) for frame in frames]), rng
    )


def synthesize_small_motion(
    photos: Sequence[np.ndarray], frame_offsets: Sequence[int], size: int, rng: np.random.Generator
) -> np.ndarray:
    """Render one uint8 frame (size, size, 3) per offset, translated by about one pixel per frame.

    A network without optical flow needs these simple cases to learn to use its context frames:
    after a one-pixel shift, a neighbor has sampled the target's missing colors.
    """
    photo = photos[int(rng.integers(len(photos)))]
    origin = rng.integers(np.array(photo.shape[1::-1]) - size + 1)
    velocity = rng.integers(-1, 2, 2) + rng.normal(0, rng.uniform(0.05, 0.45), 2)
    shifts = (
        origin + frame_offset * velocity + bool(frame_offset) * rng.normal(0, 0.1, 2)
        for frame_offset in frame_offsets
    )
    frames = [
        warp_image(photo, _create_coordinate_grid(size) + shift.astype(np.float32), cv2.INTER_LANCZOS4)
        for shift in shifts
    ]
    return _degrade_frames(np.stack(frames), rng)


def _create_coordinate_grid(size: int) -> np.ndarray:
    return np.dstack(np.meshgrid(*[np.arange(size, dtype=np.float32)] * 2))


def generate_smooth_noise(
    rng: np.random.Generator, grid_size: int, size: int, channel_count: int = 1
) -> np.ndarray:
    """Upsample Gaussian noise from `grid_size` to `size` pixels on each axis."""
    coarse = rng.standard_normal((grid_size, grid_size, channel_count), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _render_layer(
    photo: np.ndarray,
    frame_offsets: Sequence[int],
    size: int,
    render_size: int,
    rng: np.random.Generator,
    has_alpha: bool,
) -> list[Image.Image]:
    """Render a crop of `photo` with translation, jitter and deformation; `has_alpha` adds a random mask."""
    speed = sample_log_uniform(rng, 0.15, 3) if rng.random() < 0.8 else sample_log_uniform(rng, 3, 30)
    speed *= render_size / size
    velocity = rng.normal(0, speed, 2) + generate_smooth_noise(rng, 2, render_size, 2) * speed * rng.uniform(
        0, 0.3
    )
    if rng.random() < 0.35:
        velocity += generate_smooth_noise(rng, int(rng.integers(4, 24)), render_size, 2) * sample_log_uniform(
            rng, 0.05, 1
        )
    jitter_std = speed * rng.uniform(0, 0.4)
    origin = rng.uniform(0, 1, 2) * (np.array(photo.shape[1::-1]) - render_size)
    grid = _create_coordinate_grid(render_size)
    alpha = np.uint8(255) * (
        generate_smooth_noise(rng, int(rng.integers(3, 16)), render_size) > rng.uniform(0.3, 1.2)
    )
    velocity, frames = velocity.astype(np.float32), []
    for frame_offset in frame_offsets:
        positions = grid + frame_offset * velocity + rng.normal(0, jitter_std, 2).astype(np.float32)
        pixels = warp_image(photo, positions + origin.astype(np.float32), cv2.INTER_CUBIC)
        frames.append(
            Image.fromarray(
                np.dstack([pixels, warp_image(alpha, positions, cv2.INTER_LINEAR)]) if has_alpha else pixels
            )
        )
    return frames


def warp_image(pixels: np.ndarray, positions: np.ndarray, interpolation: int) -> np.ndarray:
    return cv2.remap(pixels, positions, None, interpolation, borderMode=cv2.BORDER_REFLECT_101)


def _degrade_frames(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add random blur, flicker, and luma and chroma noise to uint8 `frames` (N, size, size, 3)."""
    count, size = frames.shape[:2]
    values = frames.astype(np.float32)
    if rng.random() < 0.3:
        blur = rng.uniform(0.3, 0.9)
        for frame in values:
            sigma_x, sigma_y = blur * rng.uniform(0.6, 1.2, 2)
            frame[:] = cv2.GaussianBlur(frame, (5, 5), sigma_x, sigmaY=sigma_y)
    if rng.random() < 0.3:
        values *= rng.normal(1, sample_log_uniform(rng, 0.002, 0.03), (count, 1, 1, 1))
    if rng.random() < 0.6:
        grain_std = sample_log_uniform(rng, 0.3, 3)
        values += grain_std * rng.standard_normal((count, size, size, 1), np.float32)
        for frame in values:
            frame += grain_std * rng.uniform(0.1, 0.5) * generate_smooth_noise(rng, size // 3, size, 3)
    return np.rint(values).clip(0, 255).astype(np.uint8)
