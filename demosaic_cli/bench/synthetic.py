"""Synthetic images and clips, for tests that need no dataset."""

import math

import cv2
import numpy as np


def generate_scene(height: int = 192, width: int = 256, seed: int = 0) -> np.ndarray:
    """Generate overlapping disks of many sizes under a fine gray grating: sRGB (H, W, 3) in uint8."""
    rng, oversampling = np.random.RandomState(seed), 3
    canvas = np.full((oversampling * height, oversampling * width, 3), 128, np.uint8)
    count = max(height * width // 60, 8)
    for radius in np.sort(oversampling * 2 / np.sqrt(rng.uniform(0.003, 1, count)))[::-1]:
        center = rng.randint(oversampling * width), rng.randint(oversampling * height)
        color = rng.uniform(50, 200) + rng.normal(0, 14, 3)
        cv2.circle(canvas, center, round(radius), color.clip(20, 235).tolist(), thickness=-1)
    scene = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    y, x = np.mgrid[:height, :width]
    grating = 12 * np.sin(1.9 * x + 0.5 * y) * np.sin(x / 23) * np.sin(y / 17)
    return np.rint(scene + grating[..., None]).astype(np.uint8)


def generate_clip(
    count: int = 5, height: int = 96, width: int = 128, speed: tuple[float, float] = (0.7, 1.3), seed: int = 0
) -> list[np.ndarray]:
    """Generate `count` frames of a scene that translates by `speed` (y, x) pixels per frame."""
    padding = [math.ceil(count * pixels) + 4 for pixels in speed]
    scene = generate_scene(height + padding[0], width + padding[1], seed)
    shifts = (
        np.array([[1, 0, -2 - index * speed[1]], [0, 1, -2 - index * speed[0]]], float)
        for index in range(count)
    )
    return [cv2.warpAffine(scene, shift, (width, height), flags=cv2.INTER_LANCZOS4) for shift in shifts]
