"""Conversion from the sensor's rows and columns to an upright image with square pixels."""

import numpy as np

from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.settings import Settings, compute_resize_scale

# By EXIF orientation: whether to transpose the upright image, then flip its rows, then its columns,
# to get the sensor's layout.
ORIENTATION_TRANSFORMS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def _has_square_pixels(profile: CameraProfile) -> bool:
    return abs(profile.pixel_aspect - 1) < 0.005


class OrientedBuffer:
    """An upright image that is written in the sensor's coordinates, so that rotating costs no copy."""

    def __init__(self, height: int, width: int, dtype: type, orientation: int) -> None:
        self._is_transposed, flip_rows, flip_columns = ORIENTATION_TRANSFORMS[orientation]
        self.pixels: np.ndarray = np.empty(
            (width, height, 3) if self._is_transposed else (height, width, 3), dtype
        )
        view = _view_as_pixels(self.pixels).T if self._is_transposed else _view_as_pixels(self.pixels)
        self._sensor_view = view[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]

    def write_tile(self, region: tuple[slice, slice], pixels: np.ndarray) -> None:
        self._sensor_view[region] = _view_as_pixels(pixels)


def needs_resampling(profile: CameraProfile, settings: Settings) -> bool:
    """Return whether `resample_image` may change the size of an image."""
    return not _has_square_pixels(profile) or settings.resize is not None


def resample_image(pixels: np.ndarray, profile: CameraProfile, settings: Settings) -> np.ndarray:
    """Give the oriented `pixels` (H, W, 3) square pixels, and downscale them to `settings.resize`.

    The image is stretched along the axis on which the sensor's pixels are longer.
    """
    if not needs_resampling(profile, settings):
        return pixels
    import cv2

    is_transposed = not settings.for_dng and ORIENTATION_TRANSFORMS[profile.orientation][0]
    aspect = 1 / profile.pixel_aspect if is_transposed else profile.pixel_aspect
    if not _has_square_pixels(profile):
        size = round(pixels.shape[1] * max(1, aspect)), round(pixels.shape[0] * max(1, 1 / aspect))
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    height, width = pixels.shape[:2]
    scale = compute_resize_scale(settings.resize, height, width)
    if scale == 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _view_as_pixels(rgb: np.ndarray) -> np.ndarray:
    """Return a 2-D view with one element per pixel, which NumPy copies several times as fast."""
    return np.ascontiguousarray(rgb).view(f"V{3 * rgb.itemsize}")[..., 0]
