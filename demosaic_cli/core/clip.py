"""Sequences of frames that are read on demand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.errors import SettingError

PROBE_COUNT = 7
STREAM_PROBE_COUNT = 3
"""The probes of a clip of unknown length are its first frames. Each delays the first output."""


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames of one size and pattern, each with its own levels and profile."""

    length: int | None
    """The frame count. None for a stream, whose end is not known in advance."""
    read: Callable[[Iterable[int]], Iterator[Mosaic]]
    """Yields the frames with the given ascending indices. A stream is read once, and stops at its end."""
    probes: Sequence[Mosaic]
    """Up to `PROBE_COUNT` frames, from which the clip's white balance and exposure are estimated."""
    fps: Fraction | None = None
    notes: tuple[str, ...] = ()
    """What was inferred about the input, one sentence each."""
    files: tuple[Path, ...] = ()
    frame_names: tuple[str, ...] | None = None
    """The stem of each frame's file, if every frame has its own."""
    audio: Callable[[], AbstractContextManager[Path]] | None = None
    """Provides the sound that the frames' container holds, as a temporary WAV file."""

    @classmethod
    def of(cls, frames: Sequence[Mosaic], fps: Fraction | None = None) -> Clip:
        """Create a clip from `frames` in memory."""
        frames = list(_check_frames(frames))
        probes = [frames[index] for index in get_probe_indices(len(frames))]
        return cls(len(frames), lambda indices: (frames[index] for index in indices), probes, fps)

    @classmethod
    def from_iterable(cls, frames: Iterable[Mosaic], fps: Fraction | None = None) -> Clip:
        """Create a stream from `frames`, which may be endless. Only its probes are consumed by this call."""
        remaining = _check_frames(frames)
        probes = list(islice(remaining, STREAM_PROBE_COUNT))
        return cls(None, partial(_read_stream, [chain(probes, remaining)]), probes, fps)


def get_probe_indices(length: int, count: int = PROBE_COUNT) -> list[int]:
    """Return up to `count` evenly spaced indices below `length`, whichever frames are processed."""
    return sorted({round(position) for position in np.linspace(0, length - 1, count)})


def select_frames[Frame](frames: Iterable[Frame], indices: Iterable[int]) -> Iterator[Frame]:
    """Yield the `frames` at the ascending `indices` until either ends, consuming no frame ahead."""
    remaining, position = iter(frames), 0
    for index in indices:
        if (frame := next(islice(remaining, index - position, None), None)) is None:
            return
        position = index + 1
        yield frame


def _read_stream(unread: list[Iterable[Mosaic]], indices: Iterable[int]) -> Iterator[Mosaic]:
    """Remove the only stream from `unread`, and yield its frames at `indices`."""
    if not unread:
        raise SettingError("a clip of unknown length can be read only once")
    return select_frames(unread.pop(), indices)


def _check_frames(frames: Iterable[Mosaic]) -> Iterator[Mosaic]:
    """Yield `frames`, checking that there is at least one, and that all are mosaics of one layout."""
    layouts = set()
    for frame in frames:
        if not isinstance(frame, Mosaic):
            raise SettingError(f"`frames` must hold Mosaic objects, got {type(frame).__name__}")
        layouts.add((frame.samples.shape, frame.pattern, frame.transfer))
        if len(layouts) > 1:
            raise SettingError(
                f"`frames` must all have one size and pattern, and one transfer, got {sorted(layouts)}"
            )
        yield frame
    if not layouts:
        raise SettingError("`frames` must hold at least one Mosaic, got none")
