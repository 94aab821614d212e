"""Reading headerless sensor data, from files or from a pipe."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from demosaic_cli.core.clip import STREAM_PROBE_COUNT, select_frames
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import STDIN, FrameReader, IndexedReader, StoredClip, StoredFrame
from demosaic_cli.io.readers.limits import check_frame_size, read_bytes, translate_read_errors
from demosaic_cli.io.readers.packing import PACKINGS, unpack_rows
from demosaic_cli.io.readers.samples import convert_samples

_MAX_FRAME_BYTES = 2**32
_TRUNCATION_CAUSES = "truncated, or --size, --bits, --packing or --stride is wrong"


class FrameLayout:
    """The bytes of one frame of `path`, as given by the `size`, `bits`, `packing` and `stride` options."""

    def __init__(self, path: Path, options: InputOptions) -> None:
        if not options.size:
            raise SettingError("input from a pipe has no header, and requires --size and --bits or --packing")
        self.width, self.height = options.size
        check_frame_size(path, self.height, self.width)
        self.packing = PACKINGS.get(options.packing)
        bits = self.packing.bits if self.packing else options.bits
        if bits is None:
            raise SettingError("headerless input requires --bits or --packing as well as --size")
        if options.bits not in (None, bits):
            raise SettingError(f"--bits must be {bits} for --packing {options.packing}, got {options.bits}")
        if self.packing and options.byte_order != "auto":
            raise SettingError(f"--byte-order does not apply to --packing {options.packing}")
        self.white = 2**bits - 1
        self.dtype = np.dtype("u1" if bits <= 8 else ">u2" if options.byte_order == "big" else "<u2")
        # MIPI pads each row to whole groups. In GenICam a group may span two rows, unless there is a stride.
        is_continuous = not options.stride and not options.packing.startswith("mipi")
        self.row_count = 1 if is_continuous else self.height
        self.row_samples = self.width * self.height // self.row_count
        self.row_bytes = (
            self.packing.count_bytes(self.row_samples)
            if self.packing
            else self.row_samples * self.dtype.itemsize
        )
        max_stride = _MAX_FRAME_BYTES // self.height
        if options.stride and not self.row_bytes <= options.stride <= max_stride:
            raise SettingError(
                f"--stride must be at least {self.row_bytes} bytes and at most {max_stride}, "
                f"got {options.stride}"
            )
        self.frame_bytes = self.row_count * (options.stride or self.row_bytes)

    def decode_frame(self, path: Path, data: np.ndarray) -> StoredFrame:
        """Decode the `frame_bytes` uint8 values in `data`, which were read from `path`."""
        rows = data.reshape(self.row_count, -1)
        if self.packing:
            samples = unpack_rows(rows, self.packing, self.row_samples)
        else:
            samples = rows[:, : self.row_bytes].view(self.dtype)
        return StoredFrame(path, convert_samples(samples).reshape(self.height, self.width), white=self.white)


class HeaderlessReader(IndexedReader):
    """The reader of files with one or more frames of a `FrameLayout`."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        self._layout = FrameLayout(paths[0], options)
        super().__init__(paths, options)

    def read_frame_sizes(self, path: Path) -> Counter[tuple[int, int]]:
        frame_bytes = self._layout.frame_bytes
        frame_count, remainder = divmod(file_size := path.stat().st_size, frame_bytes)
        if remainder or not frame_count:
            cause = f"file size {file_size} is not a positive multiple of the frame size {frame_bytes}"
            raise FileError(path, f"{cause}: {_TRUNCATION_CAUSES}")
        return Counter({(self._layout.height, self._layout.width): frame_count})

    def read_frame(self, path: Path, index: int) -> StoredFrame:
        frame_bytes = self._layout.frame_bytes
        return self._layout.decode_frame(path, read_bytes(path, index * frame_bytes, frame_bytes))


class PipeReader(FrameReader):
    """The reader of frames of a `FrameLayout` from standard input or a FIFO. It can be read once."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        super().__init__(paths, options)
        if len(paths) > 1:
            raise SettingError(f"a pipe must be the only input, got {len(paths)} inputs")
        self._frames = self._stream_frames(paths[0], FrameLayout(paths[0], options))
        self._probes: list[StoredFrame] = []
        self._is_consumed = False

    def scan_clip(self) -> StoredClip:
        self._probes = self._probes or list(islice(self._frames, STREAM_PROBE_COUNT))
        if not self._probes:
            raise FileError(self.paths[0], "the pipe was closed before its first frame")
        return StoredClip(None, self._probes)

    def read_frames(self, indices: Iterable[int]) -> Iterator[StoredFrame]:
        """Yield the frames at the ascending `indices`, which may be endless, until the pipe is closed."""
        if self._is_consumed:
            raise FileError(self.paths[0], "is a pipe, which can be read only once")
        self._is_consumed = True
        return select_frames(chain(self._probes, self._frames), indices)

    @staticmethod
    def _stream_frames(path: Path, layout: FrameLayout) -> Iterator[StoredFrame]:
        with (
            translate_read_errors(path),
            nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as pipe,
        ):
            if pipe.isatty():
                raise FileError(path, "standard input is a terminal; expected frames from a pipe")
            for index in count():
                if not (data := pipe.read(layout.frame_bytes)):
                    return
                if len(data) < layout.frame_bytes:
                    cause = f"frame {index} has {len(data)} of {layout.frame_bytes} bytes"
                    raise FileError(path, f"{cause}: {_TRUNCATION_CAUSES}")
                yield layout.decode_frame(path, np.frombuffer(bytearray(data), np.uint8))
