"""Reading SER files, the planetary video format."""

import struct
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL.ExifTags import Base

from demosaic_cli.core.clip import get_probe_indices
from demosaic_cli.core.profile import CameraProfile, ExifMetadata
from demosaic_cli.errors import FileError
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import IndexedReader, StoredFrame
from demosaic_cli.io.readers.limits import check_file_size, check_mosaic_size, read_bytes
from demosaic_cli.io.readers.samples import convert_samples, extract_mosaic_channel

_HEADER = struct.Struct("<14s4x6i40s40s40s16x")
_SIGNATURE = b"LUCAM-RECORDER"
_PATTERNS = {0: None, 8: "RGGB", 9: "GRBG", 10: "GBRG", 11: "BGGR", 100: None, 101: None}
_RGB_ID, _BGR_ID = 100, 101
_TIMESTAMP_BYTES, _TICKS_PER_SECOND = 8, 10**7
_MAX_ROUGHNESS_RATIO = 0.7
"""The byte order that contradicts the header is used if it scales the roughness by less than this."""


@dataclass(frozen=True)
class _SerFile:
    path: Path
    shape: tuple[int, int, int]
    color_id: int
    bits: int
    byte_order: str
    """`<` or `>`."""
    metadata: ExifMetadata
    frame_count: int = 0
    has_timestamps: bool = False
    white: int | None = None

    @property
    def frame_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2] * (1 if self.bits <= 8 else 2)

    def read_pixels(self, index: int) -> np.ndarray:
        data = read_bytes(self.path, _HEADER.size + index * self.frame_bytes, self.frame_bytes)
        pixels = convert_samples(data if self.bits <= 8 else data.view(f"{self.byte_order}u2"))
        return pixels.reshape(self.shape)[..., :: -1 if self.color_id == _BGR_ID else 1]

    def read_ticks(self, index: int) -> int:
        """Return the UTC time of frame `index` in ticks since the year 1, or 0 if it is not recorded."""
        if not self.has_timestamps:
            return 0
        offset = _HEADER.size + self.frame_count * self.frame_bytes + index * _TIMESTAMP_BYTES
        # .NET stores the kind of time zone in the two highest bits.
        return int.from_bytes(read_bytes(self.path, offset, _TIMESTAMP_BYTES).tobytes(), "little") % 2**62


class SerReader(IndexedReader):
    """The reader of SER files, whose samples are linear."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        self._headers: dict[Path, _SerFile] = {}
        self._verified: dict[Path, _SerFile] = {}
        super().__init__(paths, options)

    def read_frame_sizes(self, path: Path) -> Counter[tuple[int, int]]:
        ser = self._headers[path] = self._count_frames(_read_header(path))
        return Counter({ser.shape[:2]: ser.frame_count})

    def read_frame(self, path: Path, index: int) -> StoredFrame:
        if path not in self._verified:
            self._verified[path] = self._verify_encoding(self._headers[path])
        ser = self._verified[path]
        samples, pattern = extract_mosaic_channel(path, ser.read_pixels(index))
        return StoredFrame(
            path,
            samples,
            _PATTERNS[ser.color_id] or pattern,
            "linear",
            white=ser.white,
            profile=CameraProfile(metadata=_add_capture_time(ser.metadata, ser.read_ticks(index))),
            fps=ser.metadata.frame_rate,
        )

    def _count_frames(self, ser: _SerFile) -> _SerFile:
        """Return `ser` with the frame count that its file holds, and the frame rate of its timestamps."""
        data_bytes = ser.path.stat().st_size - _HEADER.size
        stored_count, remainder = divmod(data_bytes, ser.frame_bytes)
        trailer_bytes = data_bytes - ser.frame_count * ser.frame_bytes
        if trailer_bytes < 0 and (remainder or not stored_count):
            check_file_size(ser.path, _HEADER.size + ser.frame_count * ser.frame_bytes)
        # An interrupted recording has no timestamps, and the count in its header was never updated.
        if stored_count != ser.frame_count and not 0 <= trailer_bytes <= ser.frame_count * _TIMESTAMP_BYTES:
            self.notes.append(
                f"{ser.path.name} declares {ser.frame_count} frames, but holds {stored_count} complete ones"
            )
            return replace(ser, frame_count=stored_count)
        ser = replace(ser, has_timestamps=0 < ser.frame_count * _TIMESTAMP_BYTES <= trailer_bytes)
        start, end = ser.read_ticks(0), ser.read_ticks(ser.frame_count - 1)
        if not 0 < start < end:
            return ser
        fps = Fraction((ser.frame_count - 1) * _TICKS_PER_SECOND, end - start).limit_denominator(1001)
        return replace(ser, metadata=ser.metadata._replace(frame_rate=fps or None))

    def _verify_encoding(self, ser: _SerFile) -> _SerFile:
        """Return `ser` with the byte order and white level that its samples confirm. Headers often err."""
        if ser.bits <= 8:
            return replace(ser, white=255)
        if self.options.byte_order != "auto":
            ser = replace(ser, byte_order="<" if self.options.byte_order == "little" else ">")
        else:
            pixels = ser.read_pixels(ser.frame_count // 2)[:: max(ser.shape[0] // 128, 1)]
            if _measure_roughness(pixels.byteswap()) < _MAX_ROUGHNESS_RATIO * _measure_roughness(pixels):
                ser = replace(ser, byte_order="<" if ser.byte_order == ">" else ">")
                self.notes.append(
                    f"the samples of {ser.path.name} are {'little' if ser.byte_order == '<' else 'big'}"
                    "-endian, contrary to its header; to override, use --byte-order"
                )
        white = 2**ser.bits - 1
        peaks = (ser.read_pixels(index).max() for index in get_probe_indices(ser.frame_count))
        return replace(ser, white=white) if ser.bits < 16 and max(peaks) <= white else ser


def _read_header(path: Path) -> _SerFile:
    fields = _HEADER.unpack(read_bytes(path, 0, _HEADER.size).tobytes())
    signature, color_id, is_big_endian, width, height, bits, frame_count, *texts = fields
    if signature != _SIGNATURE:
        raise FileError(path, f"not a SER file: expected the signature {_SIGNATURE.decode()}")
    check_mosaic_size(path, height, width)
    if color_id not in _PATTERNS:
        raise FileError(path, f"ColorID must be mono, Bayer or RGB (0, 8 to 11, 100, 101), got {color_id}")
    if not 1 <= bits <= 16 or frame_count < 0:
        raise FileError(path, f"expected 1 to 16 bits and a frame count, got {bits} and {frame_count}")
    observer, instrument, telescope = (
        text.partition(b"\0")[0].decode(errors="replace").strip() for text in texts
    )
    metadata = ExifMetadata(
        ifd0={Base.Model: instrument} if instrument else {},
        exif={Base.LensModel: telescope} if telescope else {},
        owner_name=observer or None,
    )
    shape = (height, width, 3 if color_id in (_RGB_ID, _BGR_ID) else 1)
    # The specification gives the flag the opposite meaning, but capture programs do not follow it.
    return _SerFile(path, shape, color_id, bits, ">" if is_big_endian else "<", metadata, frame_count)


def _measure_roughness(pixels: np.ndarray) -> float:
    """Return the mean difference of same-color neighbors in `pixels`, relative to the mean deviation."""
    values = pixels[:, ::2].astype(np.float32)
    deviation = np.abs(values - values.mean(axis=1, keepdims=True)).sum()
    return float(np.abs(np.diff(values, axis=1)).sum() / deviation) if deviation else 0.0


def _add_capture_time(metadata: ExifMetadata, ticks: int) -> ExifMetadata:
    """Return `metadata` with the UTC time `ticks` as EXIF tags and a FITS card, if it is a valid date."""
    with suppress(OverflowError):
        if (time := datetime.min + timedelta(microseconds=ticks // 10)).year >= 1000:
            tags: dict[int, str] = {
                Base.DateTimeOriginal: f"{time:%Y:%m:%d %H:%M:%S}",
                Base.SubsecTimeOriginal: f"{time:%f}",
                Base.OffsetTimeOriginal: "+00:00",
            }
            card = ("DATE-OBS", time.isoformat(timespec="microseconds"), "UTC")
            return metadata._replace(exif={**metadata.exif, **tags}, fits_cards=(card,))
    return metadata
