"""Unpacking samples whose bit depth is not a multiple of 8."""

import math
from typing import NamedTuple

import numpy as np


class BitStream(NamedTuple):
    """Consecutive samples of `bits` each, most significant bit first if `is_big_endian`, else least."""

    bits: int
    is_big_endian: bool = False

    @property
    def group_size(self) -> tuple[int, int]:
        """The sample count and the byte count of the shortest run that ends on a byte boundary."""
        group_bits = math.lcm(self.bits, 8)
        return group_bits // self.bits, group_bits // 8

    def count_bytes(self, sample_count: int) -> int:
        return -(-sample_count * self.bits // 8)

    def extract_sample(self, groups: np.ndarray, index: int) -> np.ndarray:
        """Return the sample at `index` of each group in the uint8 `groups` (..., bytes per group)."""
        start, skipped_bits = divmod(index * self.bits, 8)
        word_bytes = 2 if skipped_bits + self.bits <= 16 else 4
        if (excess := start + word_bytes - groups.shape[-1]) > 0:
            start, skipped_bits = start - excess, skipped_bits + 8 * excess
        dtype = f"{'>' if self.is_big_endian else '<'}u{word_bytes}"
        words = groups[..., start : start + word_bytes].view(dtype)[..., 0]
        shift = 8 * word_bytes - skipped_bits - self.bits if self.is_big_endian else skipped_bits
        return words >> shift & 2**self.bits - 1


class SplitBytes(NamedTuple):
    """Groups with one byte for the 8 high bits of each sample, and one shared byte for the low bits."""

    bits: int
    high_bytes: tuple[int, ...]
    """The offset of each sample's own byte within the group."""
    low_byte: int
    """The offset of the shared byte. Its fields have equal widths, with the first sample lowest."""

    @property
    def group_size(self) -> tuple[int, int]:
        return len(self.high_bytes), len(self.high_bytes) + 1

    def count_bytes(self, sample_count: int) -> int:
        return -(-sample_count // self.group_size[0]) * self.group_size[1]

    def extract_sample(self, groups: np.ndarray, index: int) -> np.ndarray:
        low_bits = groups[..., self.low_byte] >> 8 // len(self.high_bytes) * index & 2 ** (self.bits - 8) - 1
        return groups[..., self.high_bytes[index]].astype(np.uint16) << self.bits - 8 | low_bits


type Packing = BitStream | SplitBytes

PACKINGS: dict[str, Packing] = {
    "mipi10": SplitBytes(10, (0, 1, 2, 3), 4),
    "mipi12": SplitBytes(12, (0, 1), 2),
    "10p": BitStream(10),
    "12p": BitStream(12),
    "10packed": SplitBytes(10, (0, 2), 1),
    "12packed": SplitBytes(12, (0, 2), 1),
}


def unpack_rows(rows: np.ndarray, packing: Packing, sample_count: int) -> np.ndarray:
    """Unpack the first `sample_count` samples of each of the uint8 `rows` (N, bytes) to uint16."""
    group_samples, group_bytes = packing.group_size
    group_count = -(-sample_count // group_samples)
    if (missing_bytes := group_count * group_bytes - rows.shape[1]) > 0:
        rows = np.pad(rows, ((0, 0), (0, missing_bytes)))
    groups = rows[:, : group_count * group_bytes].reshape(len(rows), group_count, group_bytes)
    samples = np.empty((len(rows), group_count, group_samples), np.uint16)
    for index in range(group_samples):
        samples[..., index] = packing.extract_sample(groups, index)
    return samples.reshape(len(rows), -1)[:, :sample_count]
