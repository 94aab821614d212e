"""Writing frames as bare RGB samples, with no container."""

from collections.abc import Iterable
from typing import IO

import numpy as np

from demosaic_cli.core.image import RgbImage
from demosaic_cli.errors import SettingError


def write_bare_frames(frames: Iterable[RgbImage], stream: IO[bytes]) -> None:
    """Write `frames` to the buffered `stream` as ffmpeg's rgb24, rgb48le or rgbf32le, flushing each one.

    The stream has no frame boundaries, so a change of size or depth raises `SettingError`.
    """
    expected_layout = None
    for frame in frames:
        pixels = np.ascontiguousarray(frame.pixels, frame.pixels.dtype.newbyteorder("<"))
        layout = f"{pixels.shape[1]}x{pixels.shape[0]} {pixels.dtype.name}"
        expected_layout = expected_layout or layout
        if layout != expected_layout:
            raise SettingError(f"`frames` must all be {expected_layout}, got {layout}")
        stream.write(pixels.data)
        stream.flush()
