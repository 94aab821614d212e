"""Full-reference image quality metrics."""

from typing import NamedTuple

import cv2
import numpy as np

_SSIM_RADIUS = 5


class PsnrScores(NamedTuple):
    psnr: float
    """The mean of the three channels' PSNRs."""
    cpsnr: float
    """The PSNR of the three channels pooled."""
    psnr_r: float
    psnr_g: float
    psnr_b: float


def convert_to_uint8(image: np.ndarray) -> np.ndarray:
    return np.rint(image / 257).astype(np.uint8) if image.dtype == np.uint16 else image


def compute_psnr(result: np.ndarray, ground_truth: np.ndarray) -> PsnrScores:
    """Compute the PSNRs in dB of two (H, W, 3) images at 8 bits. uint16 inputs are rounded first."""
    squared = np.square(convert_to_uint8(result).astype(np.float32) - convert_to_uint8(ground_truth)).reshape(
        -1, 3
    )
    # The squared error of a channel is at least 1, which keeps the PSNR of an exact match finite.
    errors = np.maximum(squared.sum(axis=0, dtype=np.float64), 1) / len(squared)
    channels = _convert_mse_to_psnr(errors)
    return PsnrScores(float(channels.mean()), float(_convert_mse_to_psnr(errors.mean())), *channels.tolist())


def _convert_mse_to_psnr(mean_squared_error: np.ndarray) -> np.ndarray:
    return 10 * np.log10(255**2 / mean_squared_error)


def compute_ssim(result: np.ndarray, ground_truth: np.ndarray) -> float:
    """Compute the SSIM of Wang et al. with an 11×11 Gaussian window, averaged over the channels."""

    def blur_image(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (2 * _SSIM_RADIUS + 1,) * 2, 1.5, borderType=cv2.BORDER_REFLECT)

    x, y = (convert_to_uint8(image) / 255 for image in (result, ground_truth))
    mean_x, mean_y = blur_image(x), blur_image(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    structure = (2 * (blur_image(x * y) - product) + 0.03**2) / (
        blur_image(x * x + y * y) - squares + 0.03**2
    )
    similarity = structure * (2 * product + 0.01**2) / (squares + 0.01**2)
    interior = similarity[_SSIM_RADIUS:-_SSIM_RADIUS, _SSIM_RADIUS:-_SSIM_RADIUS]
    return float((interior if interior.size else similarity).mean())
