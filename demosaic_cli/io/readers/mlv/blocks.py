"""Indexing the blocks of an MLV recording, across its chunk files."""

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.limits import check_file_size, read_bytes, translate_read_errors

LOSSLESS_FLAG = 0x20
_RAW_CLASS = 1
_UNSUPPORTED_FLAGS = {0x10: "JPEG 2000", 0x40: "delta", 0x80: "LZMA"}
_FILE_HEADER = struct.Struct("<4sI8xQ2xH4xH2xI4x2I")
_BLOCK_HEADER = struct.Struct("<4sIQ")
_MAX_HEADER_BYTES = 16 + 2 * 2**16
_HEADER_SIZES = {b"RAWI": 180, b"WBAL": 36, b"WAVI": 32, b"RAWC": 28, b"DISO": 20, b"CURV": 18}
_HEADER_SIZES |= {b"IDNT": 84, b"EXPO": 40, b"LENS": 64}
"""The least size of each block type that describes the frames after it."""
_PAYLOAD_OFFSETS = {b"VIDF": 32, b"AUDF": 24}
"""The offset of the data in each type of frame block, before padding. The padding's size precedes it."""

type Headers = Mapping[bytes, bytes]
"""Whole blocks, by type."""


class Block(NamedTuple):
    """The data of a frame block after its padding, or a whole header block."""

    timestamp: int
    number: int
    kind: bytes
    path: Path
    offset: int
    size: int

    def read_data(self) -> bytes:
        return read_bytes(self.path, self.offset, self.size).tobytes()


@dataclass
class Recording:
    """The index of one recording, in order of time."""

    chunks: list[Path]
    is_lossless: bool
    fps: Fraction | None
    frames: list[tuple[Block, Headers]] = field(default_factory=list)
    """Each video frame, with the headers that were current when it was recorded."""
    audio_blocks: list[Block] = field(default_factory=list)


class _FileHeader(NamedTuple):
    signature: bytes
    size: int
    recording_id: int
    chunk_count: int
    video_class: int
    frame_count: int
    rate_numerator: int
    rate_denominator: int


def index_recording(path: Path) -> Recording:
    """Index the MLV file `path` and its chunks, and check that no frame or chunk is missing."""
    first = _read_file_header(path)
    encoding = first.video_class & ~LOSSLESS_FLAG
    if encoding != _RAW_CLASS:
        names = [f"{name} compression" for flag, name in _UNSUPPORTED_FLAGS.items() if encoding & flag]
        received = names[0] if names else f"video class {first.video_class:#x}"
        raise FileError(path, f"unsupported: expected plain or lossless RAW frames, got {received}")
    chunks, blocks = _find_chunks(path, first.chunk_count), []
    for chunk in chunks:
        with translate_read_errors(chunk):
            header = _read_file_header(chunk)
            if header.recording_id != first.recording_id:
                raise FileError(chunk, f"belongs to another recording than {path.name}")
            chunk_blocks = list(_read_blocks(chunk, header.size))
        if (frame_count := sum(block.kind == b"VIDF" for block in chunk_blocks)) < header.frame_count:
            raise FileError(chunk, f"truncated: declares {header.frame_count} frames, but has {frame_count}")
        blocks += chunk_blocks
    blocks.sort(key=lambda block: (block.timestamp, block.kind in _PAYLOAD_OFFSETS, block.number))
    has_rate = first.rate_numerator and first.rate_denominator
    fps = Fraction(first.rate_numerator, first.rate_denominator) if has_rate else None
    recording = Recording(chunks, bool(first.video_class & LOSSLESS_FLAG), fps)
    # The first block of each type also holds for earlier frames, since its timestamp may be later.
    first_blocks = {block.kind: block for block in reversed(blocks) if block.kind in _HEADER_SIZES}
    headers = {kind: block.read_data() for kind, block in first_blocks.items()}
    if b"RAWI" not in headers:
        raise FileError(path, "truncated or corrupt: has no RAWI block")
    for block in blocks:
        if block.kind == b"VIDF":
            recording.frames.append((block, headers))
        elif block.kind == b"AUDF":
            recording.audio_blocks.append(block)
        else:
            headers = headers | {block.kind: block.read_data()}
    return recording


def _read_file_header(path: Path) -> _FileHeader:
    header = _FileHeader(*_FILE_HEADER.unpack(read_bytes(path, 0, _FILE_HEADER.size).tobytes()))
    if header.signature != b"MLVI" or header.size < _FILE_HEADER.size:
        raise FileError(path, "not an MLV file: expected an MLVI block at its start")
    return header


def _find_chunks(path: Path, declared_count: int) -> list[Path]:
    """Return `path` and its continuations `.M00`, `.M01` and so on: at least `declared_count` files."""
    continuations = {
        int(sibling.suffix[2:]): sibling
        for sibling in path.parent.glob("*.[Mm][0-9][0-9]")
        if sibling.stem == path.stem
    }
    for number in range(max(declared_count - 1, max(continuations, default=-1) + 1)):
        if number not in continuations:
            raise FileError(path, f"truncated: its chunk {path.stem}.M{number:02} is missing")
    return [path, *(continuations[number] for number in sorted(continuations))]


def _read_blocks(path: Path, offset: int) -> Iterator[Block]:
    """Yield the frame and header blocks of `path` from `offset`, skipping other types."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        while offset < file_size:
            file.seek(offset)
            prefix = file.read(32).ljust(32, b"\0")
            kind, size, timestamp = _BLOCK_HEADER.unpack_from(prefix)
            if size < _HEADER_SIZES.get(kind, _PAYLOAD_OFFSETS.get(kind, 8)) or not re.fullmatch(
                rb"\w+", kind
            ):
                raise FileError(path, f"truncated or corrupt: invalid block at byte {offset:,}")
            if offset + size > file_size:
                check_file_size(path, offset + size)
            if start := _PAYLOAD_OFFSETS.get(kind):
                start += int.from_bytes(prefix[start - 4 : start], "little")
                if start > size:
                    raise FileError(path, f"corrupt: the padding exceeds the block at byte {offset:,}")
                number = int.from_bytes(prefix[16:20], "little")
                yield Block(timestamp, number, kind, path, offset + start, size - start)
            elif kind in _HEADER_SIZES:
                yield Block(timestamp, 0, kind, path, offset, min(size, _MAX_HEADER_BYTES))
            offset += size
