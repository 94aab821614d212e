"""Reading each target frame with its context frames, from a clip of any length."""

import sys
from collections.abc import Iterable, Iterator
from itertools import tee

from demosaic_cli.core.clip import Clip
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.engine.alignment import get_context_indices

Window = list[tuple[int, Mosaic]]
"""The index and the mosaic of a target, and then of each context frame."""


def read_windows(clip: Clip, targets: Iterable[int], context_count: int) -> Iterator[Window]:
    """Yield the window of each of the ascending `targets`, until they or `clip` end."""
    targets, upcoming_targets = tee(targets)
    indices, read_indices = tee(_get_required_indices(upcoming_targets, clip.length, context_count))
    frames = zip(indices, clip.read(read_indices), strict=False)
    length, last_index = clip.length or sys.maxsize, -1
    buffer: dict[int, Mosaic] = {}
    for target in targets:
        while last_index < max([target, *get_context_indices(target, length, context_count)]):
            if (entry := next(frames, None)) is None:
                length = last_index + 1
                break
            last_index, buffer[entry[0]] = entry
        if target >= length:
            return
        buffer = {index: frame for index, frame in buffer.items() if index >= target - context_count}
        yield [
            (index, buffer[index]) for index in (target, *get_context_indices(target, length, context_count))
        ]


def _get_required_indices(targets: Iterable[int], length: int | None, context_count: int) -> Iterator[int]:
    """Yield the ascending indices that `targets` may need. Any frame of a stream may be its last."""
    next_index = 0
    for target in targets:
        window = [target, *get_context_indices(target, length or sys.maxsize, context_count)]
        start = min(window) if length else target - context_count
        yield from range(max(next_index, start), max(window) + 1)
        next_index = max(next_index, max(window) + 1)
