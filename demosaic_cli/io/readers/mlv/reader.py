"""Decoding the frames and the sound of MLV recordings."""

import re
import struct
import tempfile
import wave
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np

from demosaic_cli.core.cfa import BAYER_PATTERNS
from demosaic_cli.errors import FileError
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import IndexedReader, StoredClip, StoredFrame
from demosaic_cli.io.readers.limits import read_bytes, translate_read_errors
from demosaic_cli.io.readers.mlv.blocks import Block, Recording, index_recording
from demosaic_cli.io.readers.mlv.profile import create_profile
from demosaic_cli.io.readers.packing import BitStream, unpack_rows

_BIT_DEPTHS = (10, 12, 14, 16)
_PCM_FORMAT = 1
_END_OF_IMAGE = b"\xff\xd9"
_LOSSLESS_FRAME_HEADER = re.compile(rb"\xff\xc3...(.{5})", re.DOTALL)


class _RawInfo(NamedTuple):
    width: int
    height: int
    bits: int
    black: int
    white: int
    colors: bytes

    @classmethod
    def parse(cls, block: bytes) -> _RawInfo:
        return cls(*struct.unpack_from("<2H24x3i40x4s", block, 16))

    @property
    def pattern(self) -> str:
        return "".join("RGB?"[min(color, 3)] for color in self.colors) if any(self.colors) else "RGGB"


class MlvReader(IndexedReader):
    """The reader of MLV recordings with plain or lossless frames. `paths` also lists their chunks."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        self._recordings: dict[Path, Recording] = {}
        super().__init__(paths, options)
        self.paths = [chunk for path in paths for chunk in self._recordings[path].chunks]

    def read_frame_sizes(self, path: Path) -> list[tuple[int, int]]:
        recording = self._recordings[path] = index_recording(path)
        sizes = []
        for block, headers in recording.frames:
            if any(headers.get(b"DISO", b"")[16:20]):
                raise FileError(path, "unsupported: dual ISO; merge its two exposures first, with MLV App")
            info = _RawInfo.parse(headers[b"RAWI"])
            if info.bits not in _BIT_DEPTHS or info.pattern not in BAYER_PATTERNS:
                expected = "10, 12, 14 or 16 bits and a Bayer pattern"
                raise FileError(path, f"corrupt: expected {expected}, got {info.bits} and {info.pattern}")
            if not recording.is_lossless and 8 * block.size < info.height * info.width * info.bits:
                raise FileError(
                    block.path, f"corrupt: frame {block.number} is too short for {info.width}x{info.height}"
                )
            sizes.append((info.height, info.width))
        numbers = sorted(block.number for block, _ in recording.frames)
        if skipped_count := sum(max(second - first - 1, 0) for first, second in pairwise(numbers)):
            self.notes.append(f"the camera skipped {skipped_count} of the frames of {path.name}")
        return sizes

    def read_frame(self, path: Path, index: int) -> StoredFrame:
        recording = self._recordings[path]
        block, headers = recording.frames[index]
        info = _RawInfo.parse(headers[b"RAWI"])
        decode = _decode_lossless_frame if recording.is_lossless else _decode_plain_frame
        samples = decode(block, info).reshape(info.height, info.width)
        if curve := headers.get(b"CURV"):
            samples = np.frombuffer(curve, "<u2", (len(curve) - 16) // 2, 16).take(samples, mode="clip")
        return StoredFrame(
            path,
            samples,
            info.pattern,
            "linear",
            black=info.black,
            white=info.white,
            profile=create_profile(headers, recording.fps),
            fps=recording.fps,
            from_camera=True,
        )

    def scan_clip(self) -> StoredClip:
        recordings = self._recordings.values()
        has_audio = all(entry.audio_blocks and b"WAVI" in entry.frames[0][1] for entry in recordings)
        return replace(super().scan_clip(), audio=self._extract_audio if has_audio else None)

    @contextmanager
    def _extract_audio(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as directory:
            audio_path = Path(directory, "audio.wav")
            with translate_read_errors(self.paths[0]):
                _write_wav([self._recordings[path] for path in self._files], audio_path)
            yield audio_path


def _write_wav(recordings: Sequence[Recording], audio_path: Path) -> None:
    """Write the sound of `recordings` to `audio_path`. Each but the last is fitted to its duration."""
    formats = {struct.unpack_from("<2HI6xH", entry.frames[0][1][b"WAVI"], 16) for entry in recordings}
    encoding, channel_count, sample_rate, bits = formats.pop()
    if formats or encoding != _PCM_FORMAT or bits not in (8, 16, 24, 32) or not channel_count * sample_rate:
        raise FileError(recordings[0].chunks[0], "unsupported: the sound must be PCM, in one format")
    sample_bytes = channel_count * bits // 8
    with wave.open(str(audio_path), "wb") as output:
        output.setparams((channel_count, bits // 8, sample_rate, 0, "NONE", ""))
        for recording in recordings:
            remaining_bytes = None
            if recording is not recordings[-1] and recording.fps:
                remaining_bytes = round(len(recording.frames) / recording.fps * sample_rate) * sample_bytes
            for block in recording.audio_blocks:
                output.writeframesraw(data := block.read_data()[:remaining_bytes])
                remaining_bytes = remaining_bytes and remaining_bytes - len(data)
            output.writeframesraw(bytes(remaining_bytes or 0))


def _decode_plain_frame(block: Block, info: _RawInfo) -> np.ndarray:
    """Return the flat samples of `block`: a big-endian bit stream, stored in little-endian 16-bit words."""
    sample_count = info.height * info.width
    words = read_bytes(block.path, block.offset, 2 * -(-sample_count * info.bits // 16)).view(np.uint16)
    return unpack_rows(words.byteswap().view(np.uint8)[None], BitStream(info.bits, True), sample_count)


def _decode_lossless_frame(block: Block, info: _RawInfo) -> np.ndarray:
    """Return the samples of the lossless JPEG in `block`, whose shape may differ from the frame's."""
    data = block.read_data()
    header = _LOSSLESS_FRAME_HEADER.search(data)
    height, width, component_count = struct.unpack(">2HB", header[1]) if header else (0, 0, 0)
    sample_count = height * width * component_count
    # Each sample takes at least one bit.
    if sample_count != info.height * info.width or sample_count > 8 * len(data):
        cause = f"frame {block.number} is not a lossless JPEG of {info.width}x{info.height} samples"
        raise FileError(block.path, f"corrupt: {cause}")
    # The decoder would fill in missing data without an error.
    if data.rfind(_END_OF_IMAGE) < 0:
        raise FileError(block.path, f"corrupt: the lossless JPEG of frame {block.number} is incomplete")
    return imagecodecs.jpeg8_decode(data).astype(np.uint16, copy=False)
