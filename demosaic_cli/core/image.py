"""Demosaiced images, in memory or as a stream of strips."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from demosaic_cli.core.profile import CameraProfile


@dataclass(frozen=True, eq=False)
class RgbImage:
    pixels: np.ndarray
    """(height, width, 3) of uint8, uint16 or float32."""
    color: str
    """One of `settings.COLOR_SPACES`."""
    notes: tuple[str, ...] = ()
    """What was estimated or assumed, one sentence each."""
    profile: CameraProfile = field(default_factory=CameraProfile)
    """The metadata and, for camera color, the parameters that an editor still has to apply."""


class StripStream(NamedTuple):
    """Pixels that arrive in strips of rows, so that a writer never holds all of them."""

    shape: tuple[int, ...]
    dtype: np.dtype
    strips: Iterable[np.ndarray]
    """From the top down. It can be iterated once."""

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> StripStream:
        return cls(pixels.shape, pixels.dtype, [pixels])

    def enumerate_strips(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index of each strip's top row, and the strip."""
        top = 0
        for strip in self.strips:
            yield top, strip
            top += len(strip)

    def regroup_rows(self, row_count: int) -> StripStream:
        """Return this stream in strips of `row_count` rows. The last one may be shorter."""
        return self._replace(strips=_regroup_rows(self.strips, row_count))


def _regroup_rows(strips: Iterable[np.ndarray], row_count: int) -> Iterator[np.ndarray]:
    remainder = None
    for strip in strips:
        if remainder is not None:
            missing_count = row_count - len(remainder)
            remainder, strip = np.concatenate([remainder, strip[:missing_count]]), strip[missing_count:]
            if len(remainder) < row_count:
                continue
            yield remainder
        end = len(strip) - len(strip) % row_count
        yield from (strip[top : top + row_count] for top in range(0, end, row_count))
        remainder = strip[end:] if end < len(strip) else None
    if remainder is not None:
        yield remainder


class StripImage(NamedTuple):
    """An `RgbImage` whose pixels are streamed."""

    pixels: StripStream
    color: str
    profile: CameraProfile
