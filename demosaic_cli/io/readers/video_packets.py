"""Indexing the packets of a video file and checking that it is complete, without decoding it."""

import re
import struct
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from demosaic_cli.errors import FileError
from demosaic_cli.io import ffmpeg
from demosaic_cli.io.readers.limits import check_file_size
from demosaic_cli.io.readers.video import DECODE_ERROR_PREFIX

_KEYFRAME_FLAG, _DISCARD_FLAG = 1, 4
_NO_TIMESTAMP = -(2**63)
_UNKNOWN_RIFF_SIZE = 2**32 - 1
_TRANSPORT_SUFFIXES = (".ts", ".mts", ".m2ts")
_TRANSPORT_PACKET_SIZES = (188, 192)
_IN_ORDER_CODECS = frozenset(
    "cfhd dnxhd ffv1 ffvhuff huffyuv jpegls ljpeg magicyuv mjpeg png prores rawvideo utvideo v210".split()
)
"""Codecs that store exactly one frame per packet, in display order."""


@dataclass
class PacketIndex:
    """A summary of the packets of a video stream."""

    count: int = 0
    keyframes: list[int] = field(default_factory=list)
    """The ascending indices of the packets at which decoding can start."""
    is_seekable: bool = True
    """Whether packet i is frame i, so that frames can be counted and skipped without decoding."""
    span: Fraction = Fraction(0)
    """The time in seconds from the first frame to the last."""

    def find_keyframe(self, index: int) -> int:
        """Return the last keyframe at or before `index`."""
        return self.keyframes[bisect_right(self.keyframes, index) - 1]


def index_packets(path: Path) -> PacketIndex:
    """Demultiplex the first video stream of `path`. Raise `FileError` if the file is truncated."""
    arguments = ["-xerror", "-i", ffmpeg.format_file_url(path), *"-map 0:v:0 -c copy -f framecrc -".split()]
    index, header, packet_bytes = PacketIndex(), {}, 0
    time_range: list[int] = []
    with ffmpeg.open_pipe(arguments, path, DECODE_ERROR_PREFIX) as pipe:
        for line in map(bytes.decode, pipe):
            if line.startswith("#"):
                key, _, value = line.partition(":")
                header[key] = value.strip()
                continue
            dts, pts, _, packet_bytes = map(int, line.split(",")[1:5])
            flags = int(match[1], 16) if (match := re.search(r"F=0x(\w+)", line)) else _KEYFRAME_FLAG
            # A palette travels as side data, which later packets depend on.
            if flags & _DISCARD_FLAG or not packet_bytes or "Palette" in line:
                index.is_seekable = False
            if not flags & _DISCARD_FLAG:
                timestamps = [*time_range, dts if pts == _NO_TIMESTAMP else pts]
                time_range = [min(timestamps), max(timestamps)]
            if flags & _KEYFRAME_FLAG:
                index.keyframes.append(index.count)
            index.count += 1
    _check_container_size(path, packet_bytes)
    index.is_seekable &= header.get("#codec_id 0") in _IN_ORDER_CODECS and index.keyframes[:1] == [0]
    if time_range:
        index.span = (time_range[1] - time_range[0]) * Fraction(header["#tb 0"])
    return index


def format_range_test(ranges: Sequence[range]) -> str:
    """Return an ffmpeg expression, escaped for a filter list, that is nonzero if `n` is in `ranges`."""
    return "+".join(rf"between(n\,{indices[0]}\,{indices[-1]})" for indices in ranges)


def _check_container_size(path: Path, last_packet_bytes: int) -> None:
    """Detect the truncation of AVI, Y4M and MPEG-TS files, which ffmpeg takes for the end of the stream."""
    with path.open("rb") as file:
        if file.read(9) == b"YUV4MPEG2":
            file.seek(start := max(path.stat().st_size - last_packet_bytes - 256, 0))
            marker = file.read(path.stat().st_size - last_packet_bytes - start)
            if not re.search(rb"FRAME[^\n]*\n\Z", marker):
                raise FileError(path, "truncated: the last frame is incomplete")
        file.seek(0)
        prefix = file.read(1024) if path.suffix.lower() in _TRANSPORT_SUFFIXES else b""
        for packet_size in _TRANSPORT_PACKET_SIZES:
            # The sync byte, `G`, starts the last 188 bytes of each packet.
            if prefix[packet_size - 188 :: packet_size].startswith(b"GGGG"):
                check_file_size(path, -(-path.stat().st_size // packet_size) * packet_size)
        offset = file.seek(0)
        while len(chunk := file.read(8)) == 8 and chunk.startswith(b"RIFF"):
            (size,) = struct.unpack("<4xI", chunk)
            if size in (0, _UNKNOWN_RIFF_SIZE):
                return
            check_file_size(path, offset + 8 + size)
            offset = file.seek(offset + 8 + size + size % 2)
