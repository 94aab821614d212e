"""Decoding video files through ffmpeg, without dropping or duplicating frames."""

import math
import re
import subprocess
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from demosaic_cli.errors import FileError
from demosaic_cli.io import ffmpeg
from demosaic_cli.io.readers.limits import check_mosaic_size

DECODE_ERROR_PREFIX = "truncated or corrupt"
_TRANSPOSE_ORIENTATIONS = (5, 6, 8, 7)
"""The EXIF orientation for each direction of ffmpeg's transpose filter."""
_FLIP_ORIENTATIONS = {(False, False): 1, (True, False): 2, (True, True): 3, (False, True): 4}


@dataclass(frozen=True)
class VideoFile:
    """The properties of the first video stream in `path`. `height` and `width` are as displayed."""

    path: Path
    height: int
    width: int
    pixel_format: str
    fps: Fraction | None
    transfer: str | None
    """`linear` or `srgb`, if the transfer tag is linear, sRGB or BT.709."""
    color_range: str
    """`tv` for limited range, `pc` for full range, or `unknown`."""
    orientation: int
    """The display matrix as an EXIF orientation."""

    @property
    def bits(self) -> int:
        """The bit depth of the samples: 8, 9, 10, 12, 14 or 16."""
        if depth := re.search(r"(9|10|12|14)[lb]e$", self.pixel_format):
            return int(depth[1])
        return 16 if self.pixel_format.endswith(("le", "be")) else 8

    @property
    def stored_size(self) -> tuple[int, int]:
        """The height and width before `orientation` is applied."""
        return (self.width, self.height) if self.orientation > 4 else (self.height, self.width)

    def read_frames(self) -> Generator[np.ndarray]:
        """Yield upright RGB frames (H, W, 3): uint8 for 8 bits, else uint16 at full scale."""
        pixel_format = "rgb24" if self.bits == 8 else "rgb48le"
        return self.decode_frames(pixel_format, (self.height, self.width, 3))

    def decode_frames(
        self,
        pixel_format: str,
        shape: tuple[int, ...],
        input_arguments: Sequence[str] = (),
        filters: Sequence[str] = (),
    ) -> Generator[np.ndarray]:
        """Yield each frame in `pixel_format`, as an array of `shape` in native byte order.

        `input_arguments` precede ffmpeg's `-i`, and `filters` are applied before the format conversion.
        """
        dtype = np.dtype({"le": "<u2", "be": ">u2"}.get(pixel_format[-2:], "u1"))
        frame_bytes = math.prod(shape) * dtype.itemsize
        arguments = [
            *("-xerror", *input_arguments, "-i", ffmpeg.format_file_url(self.path), "-map", "0:v:0"),
            *("-vf", ",".join([*filters, "setpts=N/TB"])),
            *("-sws_flags", "bicubic+accurate_rnd+full_chroma_int", "-fps_mode", "passthrough"),
            *("-f", "rawvideo", "-pix_fmt", pixel_format, "-"),
        ]
        with ffmpeg.open_pipe(arguments, self.path, DECODE_ERROR_PREFIX) as pipe:
            while len(data := pipe.read(frame_bytes)) == frame_bytes:
                yield np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="))


def open_video(path: Path) -> VideoFile:
    """Read the stream properties of `path` from its first frame."""
    arguments = ["-i", ffmpeg.format_file_url(path), *"-map 0:v:0 -vf showinfo -frames:v 1 -f null -".split()]
    # Only the debug log names the filters that apply the display matrix, and so tells flips from rotations.
    process = subprocess.run(ffmpeg.build_command(*arguments, verbosity="debug"), capture_output=True)
    log = process.stderr.decode(errors="replace")
    frame_info = "\n".join(re.findall(r"(?m)^\[Parsed_showinfo.*", log))
    frame = re.search(r" fmt:(\w+) .* s:(\d+)x(\d+)", frame_info)
    if not frame:
        raise FileError(path, "truncated, or not a video that ffmpeg can decode")
    check_mosaic_size(path, int(frame[3]), int(frame[2]))
    rate = re.search(r"frame_rate: ([1-9]\d*/[1-9]\d*)", frame_info)
    curve = re.search(r"color_trc:(linear|iec61966-2-1|bt709)", frame_info)
    color_range = re.search(r"color_range:(\w+)", frame_info)
    return VideoFile(
        path,
        height=int(frame[3]),
        width=int(frame[2]),
        pixel_format=frame[1],
        fps=rate and Fraction(rate[1]),
        transfer=curve and ("linear" if curve[1] == "linear" else "srgb"),
        color_range=color_range[1] if color_range else "unknown",
        orientation=_parse_orientation(log),
    )


def _parse_orientation(log: str) -> int:
    if transpose := re.search(r"(?m)^\[transpose @ \w+\] w:\d+ h:\d+ dir:([0-3])", log):
        return _TRANSPOSE_ORIENTATIONS[int(transpose[1])]
    return _FLIP_ORIENTATIONS["Filter 'hflip'" in log, "Filter 'vflip'" in log]
