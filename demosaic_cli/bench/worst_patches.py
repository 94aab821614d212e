"""Selection of the image patch with the largest reconstruction error."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from demosaic_cli.core.box import Box

PATCH_SIZE = 32


class WorstPatches(NamedTuple):
    box: Box
    ground_truth: np.ndarray
    results: list[np.ndarray]


def find_worst_patches(ground_truth: np.ndarray, results: Sequence[np.ndarray]) -> WorstPatches:
    """Crop where the mean PSNR of `results` is lowest; unlike mean error, no one method dominates it."""
    height, width = (min(PATCH_SIZE, size) for size in ground_truth.shape[:2])
    errors = (np.square(result.astype(np.float32) - ground_truth).mean(axis=2) for result in results)
    log_error = np.sum(
        [np.log(cv2.blur(error, (width, height), anchor=(0, 0)) + 0.1) for error in errors], axis=0
    )
    valid_region = log_error[: len(ground_truth) - height + 1, : ground_truth.shape[1] - width + 1]
    top, left = divmod(int(valid_region.argmax()), valid_region.shape[1])
    box = Box(top, left, height, width)
    return WorstPatches(
        box, ground_truth[box.slices].copy(), [result[box.slices].copy() for result in results]
    )
