"""The interface of frame readers, and the frames that they return."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from demosaic_cli.core.clip import get_probe_indices
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.errors import FileError
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.limits import check_mosaic_size, translate_read_errors

STDIN = Path("-")


@dataclass(frozen=True, eq=False)
class StoredFrame:
    """The samples (H, W) of one frame as stored, with its tags. None means not recorded.

    `samples` are uint8, uint16 or finite float32. They and the levels are in the file's own units.
    """

    path: Path
    samples: np.ndarray
    pattern: str | None = None
    transfer: str | None = None
    black: float | tuple[float, ...] = 0.0
    white: float | None = None
    profile: CameraProfile = field(default_factory=CameraProfile)
    fps: Fraction | None = None
    from_camera: bool = False


@dataclass(frozen=True, eq=False)
class StoredClip:
    """The result of scanning a clip."""

    length: int | None
    """The frame count. None for a pipe."""
    probes: list[StoredFrame]
    """Up to `PROBE_COUNT` frames that start with frame 0: evenly spaced, or consecutive for a pipe."""
    notes: tuple[str, ...] = ()
    """What the reader inferred, one sentence each."""
    audio: Callable[[], AbstractContextManager[Path]] | None = None
    """Provides the recording's sound as a temporary WAV file."""


@dataclass(eq=False)
class FrameReader(ABC):
    """The reader of one clip, stored in `paths`. Construction validates headers, and decodes nothing."""

    paths: Sequence[Path]
    options: InputOptions
    notes: list[str] = field(default_factory=list)
    """What the reader has inferred so far, for `StoredClip.notes`."""

    @property
    def frame_paths(self) -> Sequence[Path] | None:
        """The file of each frame, or None unless each frame has its own."""
        return None

    @staticmethod
    def can_read(path: Path) -> bool:
        """Return whether the content of `path`, which has a registered suffix, is in this format."""
        return True

    @abstractmethod
    def scan_clip(self) -> StoredClip:
        """Count the frames, and decode the probes."""

    @abstractmethod
    def read_frames(self, indices: Iterable[int]) -> Iterator[StoredFrame]:
        """Yield the frames at the ascending `indices`."""


class IndexedReader(FrameReader):
    """The base of formats with random access to one or more frames per file.

    Any exception in `read_frame_sizes` or `read_frame` is reported as a `FileError`.
    """

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        super().__init__(paths, options)
        self._files = tuple(paths)
        self._first_indices = [0]
        """The index of each file's first frame, followed by the frame count."""
        clip_size = None
        for path in paths:
            with translate_read_errors(path):
                frame_counts = +Counter(self.read_frame_sizes(path))
                if not frame_counts:
                    raise FileError(path, "contains no frames")
                for size in frame_counts:
                    check_mosaic_size(path, *size)
                    clip_size = clip_size or size
                    if size != clip_size:
                        expected = f"{paths[0].name} is {clip_size[1]}x{clip_size[0]}"
                        raise FileError(path, f"is {size[1]}x{size[0]}, but {expected}")
            self._first_indices.append(self._first_indices[-1] + frame_counts.total())
        # Weak references: a batch keeps the readers of all its photos, but must not keep their samples.
        self._probes = WeakValueDictionary[int, StoredFrame]()

    @property
    def frame_count(self) -> int:
        return self._first_indices[-1]

    @property
    def frame_paths(self) -> Sequence[Path] | None:
        return self._files if self.frame_count == len(self._files) else None

    @abstractmethod
    def read_frame_sizes(self, path: Path) -> Iterable[tuple[int, int]]:
        """Return the (height, width) of each frame in `path`, or their `Counter`, from the header alone."""

    @abstractmethod
    def read_frame(self, path: Path, index: int) -> StoredFrame:
        """Decode the frame at `index` within `path`."""

    def scan_clip(self) -> StoredClip:
        indices = get_probe_indices(self.frame_count)
        probes = list(self.read_frames(indices))
        self._probes.update(zip(indices, probes, strict=True))
        return StoredClip(self.frame_count, probes, tuple(self.notes))

    def read_frames(self, indices: Iterable[int]) -> Iterator[StoredFrame]:
        return (self._probes.get(index) or self._decode_frame(index) for index in indices)

    def _decode_frame(self, index: int) -> StoredFrame:
        file_index = bisect_right(self._first_indices, index) - 1
        with translate_read_errors(path := self._files[file_index]):
            return self.read_frame(path, index - self._first_indices[file_index])


def is_pipe(path: Path) -> bool:
    """Return whether `path` is standard input or a FIFO, which can be opened and read only once."""
    return path == STDIN or path.is_fifo()


def detect_icc_transfer(profile: bytes | None) -> str | None:
    """Return `linear` if the ICC `profile` has an identity tone curve, else `srgb`; None without one."""
    if not profile:
        return None
    identity_curves = (b"curv" + bytes(8), b"curv" + bytes(7) + b"\1\1\0", b"para" + bytes(9) + b"\1\0\0")
    return "linear" if any(curve in profile for curve in identity_curves) else "srgb"
