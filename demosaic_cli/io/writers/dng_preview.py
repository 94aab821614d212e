"""The JPEG preview of a linear DNG, collected from the image's strips as they are written."""

import math

import cv2
import numpy as np
import tifffile

from demosaic_cli.core.image import StripStream
from demosaic_cli.core.profile import CameraProfile

MAX_PREVIEW_SIZE = 1600
PREVIEW_QUALITY = 88
_PREVIEW_ROWS_PER_STRIP = 32
_PREVIEW_COLOR_SPACE_TAG, _SRGB_PREVIEW = 50970, 2


class PreviewBuilder:
    """Keeps a copy of a stream, downscaled by an integer factor to at most `MAX_PREVIEW_SIZE`."""

    def __init__(self) -> None:
        self._strips: list[np.ndarray] = []

    def observe_stream(self, pixels: StripStream) -> StripStream:
        """Return the uint16 `pixels` unchanged, as a stream that adds each strip to the preview."""
        factor = min(math.ceil(max(pixels.shape) / MAX_PREVIEW_SIZE), *pixels.shape[:2])
        strips = pixels.regroup_rows(_PREVIEW_ROWS_PER_STRIP * factor).strips
        return pixels._replace(strips=(self._add_strip(strip, factor) for strip in strips))

    def _add_strip(self, strip: np.ndarray, factor: int) -> np.ndarray:
        height, width = strip.shape[0] // factor, strip.shape[1] // factor
        if height:
            whole_blocks = strip[: height * factor, : width * factor]
            self._strips.append(cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA))
        return strip

    def write_preview(self, writer: tifffile.TiffWriter, profile: CameraProfile) -> None:
        """Render the added strips with the balance, matrix and exposure of `profile`, as the next image."""
        pixels = _render_srgb(np.concatenate(self._strips), profile)
        writer.write(
            pixels,
            photometric="rgb",
            compression="jpeg",
            compressionargs={"level": PREVIEW_QUALITY},
            subfiletype=tifffile.FILETYPE.REDUCEDIMAGE,
            rowsperstrip=len(pixels) + -len(pixels) % 16,
            metadata=None,
            software=False,
            extratags=[(_PREVIEW_COLOR_SPACE_TAG, "I", 1, _SRGB_PREVIEW, False)],
        )


def _render_srgb(camera_rgb: np.ndarray, profile: CameraProfile) -> np.ndarray:
    """Convert the uint16 `camera_rgb` to uint8 sRGB. Clipping at a common level keeps highlights neutral."""
    import torch

    from demosaic_cli.color.curves import SRGB

    gains = np.array(profile.as_shot or (1, 1, 1)) / min(profile.as_shot or (1,))
    matrix = np.eye(3) if profile.camera_to_srgb is None else profile.camera_to_srgb
    # On uint16, OpenCV saturates.
    linear = cv2.transform(cv2.transform(camera_rgb, np.diag(gains)), matrix * 2**profile.baseline_exposure)
    table = SRGB.encode(torch.linspace(0, 1, 65536)).mul(255).round().byte().numpy()
    return table[linear.view(np.uint16)]
