"""The structure of a DNG's opcode lists, and the regions that opcodes apply to."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from demosaic_cli.core.box import Box

_HEADER = struct.Struct(">4I")
_REGION = struct.Struct(">4i4I")
_OPTIONAL_FLAG = 1


class UnsupportedFeatureError(Exception):
    """A valid DNG uses a feature that is not implemented. The message names the feature."""


class OpcodeId(IntEnum):
    """The opcodes of the specification, under its names."""

    WarpRectilinear = 1
    WarpFisheye = 2
    FixVignetteRadial = 3
    FixBadPixelsConstant = 4
    FixBadPixelsList = 5
    TrimBounds = 6
    MapTable = 7
    MapPolynomial = 8
    GainMap = 9
    DeltaPerRow = 10
    DeltaPerColumn = 11
    ScalePerRow = 12
    ScalePerColumn = 13
    WarpRectilinear2 = 14


class Opcode(NamedTuple):
    id: int
    version: int
    flags: int
    data: bytes

    @property
    def name(self) -> str:
        return OpcodeId(self.id).name if self.id in OpcodeId else str(self.id)

    @property
    def is_optional(self) -> bool:
        return bool(self.flags & _OPTIONAL_FLAG)


class Region(NamedTuple):
    """The samples that an opcode applies to."""

    rows: range
    columns: range
    planes: range

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(axis.start, axis.stop, axis.step) for axis in self)


def parse_opcodes(data: bytes) -> list[Opcode]:
    """Split the opcode list `data`. Raise `ValueError` or `struct.error` if it is truncated."""
    opcodes, offset = [], 4
    for _ in range(int.from_bytes(data[:4])):
        opcode_id, version, flags, size = _HEADER.unpack_from(data, offset)
        offset += _HEADER.size + size
        if offset > len(data):
            raise ValueError("an opcode list is truncated")
        opcodes.append(Opcode(opcode_id, version, flags, data[offset - size : offset]))
    return opcodes


def encode_opcodes(opcodes: Sequence[Opcode]) -> bytes:
    bodies = (_HEADER.pack(*opcode[:3], len(opcode.data)) + opcode.data for opcode in opcodes)
    return len(opcodes).to_bytes(4) + b"".join(bodies)


def parse_region(data: bytes, area: Box) -> tuple[Region, bytes]:
    """Return the region, within `area`, with which the parameters `data` begin, and the other parameters."""
    top, left, bottom, right, plane, plane_count, row_pitch, column_pitch = _REGION.unpack_from(data)
    if bottom <= top or right <= left:  # An empty rectangle stands for the whole image.
        top, left, bottom, right = 0, 0, area.height, area.width
    if min(top, left) < 0 or not row_pitch or not column_pitch:
        raise ValueError(f"an opcode has origin ({top}, {left}) and pitch ({row_pitch}, {column_pitch})")
    rows = range(area.top + top, area.top + min(bottom, area.height), row_pitch)
    columns = range(area.left + left, area.left + min(right, area.width), column_pitch)
    return Region(rows, columns, range(plane, min(3, plane + plane_count))), data[_REGION.size :]


def parse_array(data: bytes, dtype: str, count: int, offset: int = 0) -> np.ndarray:
    """Return `count` finite values of the big-endian `dtype` at `offset` in `data`, as float64."""
    if not 0 < count <= len(data):
        raise ValueError(f"an opcode of {len(data)} bytes declares {count} values")
    values = np.frombuffer(data, dtype, count, offset)
    if not np.isfinite(values).all():
        raise ValueError("an opcode has parameters that are not finite")
    return values.astype(np.float64)
