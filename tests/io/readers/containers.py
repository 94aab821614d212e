"""Encoders of the formats that the readers parse, written from their layouts."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np

from demosaic_cli import InputOptions
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.io.readers.registry import open_reader
from tests.helpers import generate_footage, run_ffmpeg

MOSAICS_8_BIT = np.stack([sample_cfa(frame, "RGGB") for frame in generate_footage(3)])
MOSAICS_12_BIT = np.rint(MOSAICS_8_BIT * 15.7).astype(np.uint16)
TICKS_2020 = 637_134_336_000_000_000
COLOR_MATRIX = np.array([[6700, -600, -1000], [-4300, 12500, 2000], [-900, 2200, 5700]])


def read_clip(*paths, **options):
    """Return the `StoredClip` of `paths`, and all its frames."""
    reader = open_reader([Path(path) for path in paths], InputOptions(**options))
    clip = reader.scan_clip()
    return clip, list(reader.read_frames(range(clip.length)))


def read_samples(*paths, **options):
    return np.stack([frame.samples for frame in read_clip(*paths, **options)[1]])


def generate_samples(shape, bits):
    return np.random.default_rng(0).integers(2**bits, size=shape).astype(np.uint8 if bits <= 8 else np.uint16)


def encode_video(path, frames, pixel_format, *arguments):
    size = f"{frames.shape[-1]}x{frames.shape[-2]}"
    source = ["-f", "rawvideo", "-pix_fmt", pixel_format, "-s", size, "-r", 25, "-i", "-"]
    run_ffmpeg(*source, *arguments, path, data=frames.tobytes())
    return path


def pack_samples(samples, packing):
    """Pack the flat `samples`, one group at a time."""
    bits, values = 10 if "10" in packing else 12, [int(value) for value in samples]
    if packing.endswith("p"):
        stream = sum(value << bits * index for index, value in enumerate(values))
        return stream.to_bytes(-(-len(values) * bits // 8), "little")
    group_size, packed = 4 if packing == "mipi10" else 2, []
    for start in range(0, len(values), group_size):
        group = [*values[start : start + group_size], 0, 0, 0][:group_size]
        high = [value >> bits - 8 for value in group]
        low = sum(value % 2 ** (bits - 8) << 8 // group_size * index for index, value in enumerate(group))
        packed += [*high, low] if packing.startswith("mipi") else [high[0], low, high[1]]
    return bytes(packed)


def encode_ser(frames, bits, color_id=8, flag=0, byte_order="<", count=None, frame_ticks=None):
    count = len(frames) if count is None else count
    fields = color_id, flag, frames.shape[2], frames.shape[1], bits, count, b"Observer", b"Camera", b""
    data = struct.pack("<14s4x6i40s40s40s16x", b"LUCAM-RECORDER", *fields)
    data += frames.astype("u1" if bits <= 8 else f"{byte_order}u2").tobytes()
    return data + (TICKS_2020 + frame_ticks * np.arange(len(frames))).tobytes() if frame_ticks else data


def encode_mlv_block(kind, payload, timestamp=0):
    return struct.pack("<4sIQ", kind, 16 + len(payload), timestamp) + payload


def encode_mlv_header(frame_count, video_class=1, chunk_count=0, recording_id=7):
    fields = recording_id, chunk_count, video_class, frame_count, 24000, 1001
    return struct.pack("<4sI8sQ2xH4xH2xI4x2I", b"MLVI", 52, b"v2.0", *fields)


def encode_mlv_raw_info(size, bits, black=0, colors=b"\0\1\1\2", matrix=COLOR_MATRIX, timestamp=0):
    rationals = [number for value in matrix.ravel() for number in (value, 10000)]
    payload = struct.pack("<2H24x3i40x4s4x18i4x", *size[::-1], bits, black, 2**bits - 1, colors, *rationals)
    return encode_mlv_block(b"RAWI", payload, timestamp)


def encode_mlv_frame(samples, bits, number, is_lossless=False, padding=6):
    if is_lossless:
        pairs = np.ascontiguousarray(samples.reshape(len(samples), -1, 2))
        data = imagecodecs.jpeg8_encode(pairs, lossless=True, bitspersample=bits)
    else:
        stream = np.packbits(samples.reshape(-1, 1) >> np.arange(bits)[::-1] & 1)
        data = np.pad(stream, (0, len(stream) % 2)).view(np.uint16).byteswap().tobytes()
    payload = struct.pack("<I8xI", number, padding) + bytes(padding) + data
    return encode_mlv_block(b"VIDF", payload, 1000 * (number + 1))


def encode_mlv(frames, bits, is_lossless=False, blocks=(), **raw_info):
    header = encode_mlv_header(len(frames), 0x21 if is_lossless else 1)
    encoded = [encode_mlv_frame(frame, bits, number, is_lossless) for number, frame in enumerate(frames)]
    return b"".join([header, encode_mlv_raw_info(frames.shape[1:], bits, **raw_info), *blocks, *encoded])
