"""Division of a job's input among independent processes."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Shard(NamedTuple):
    number: int = 1
    """From 1 to `total`."""
    total: int = 1

    def select_files[Item](self, files: Sequence[Item]) -> Sequence[Item]:
        """Return every `total`-th of `files`, so that each shard gets its fraction of each camera's."""
        return files[self.number - 1 :: self.total]

    def select_frames(self, indices: range) -> range:
        """Return a contiguous part of `indices`, so that few context frames are computed twice."""
        start, stop = (len(indices) * number // self.total for number in (self.number - 1, self.number))
        return indices[start:stop]


def parse_shard(text: str) -> Shard:
    if not ((match := re.fullmatch(r"(\d+)/(\d+)", text)) and 1 <= int(match[1]) <= int(match[2])):
        raise ValueError(f"expected I/N with I from 1 to N, such as 1/4, got '{text}'")
    return Shard(int(match[1]), int(match[2]))
