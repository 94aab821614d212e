"""Headerless files and pipes."""

import io
import os
import sys
import tracemalloc
from itertools import count
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from demosaic_cli import DemosaicError, InputOptions, open_clip
from demosaic_cli.io.readers.packing import PACKINGS
from demosaic_cli.io.readers.registry import open_reader
from tests.io.readers.containers import MOSAICS_12_BIT, generate_samples, pack_samples, read_samples

OPTIONS = InputOptions("RGGB", bits=12, size=(96, 64))


@pytest.fixture
def open_stdin(monkeypatch):
    def open_pipe_reader(data, options=OPTIONS):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return open_reader([Path("-")], options)

    return open_pipe_reader


@seed(0)
@settings(max_examples=80, deadline=None)
@given(
    st.sampled_from(list(PACKINGS)),
    st.tuples(st.integers(1, 3), st.integers(2, 5), st.integers(2, 13)),
    st.sampled_from([None, 0, 5]),
)
def test_packed_frames_round_trip(tmp_path_factory, packing, shape, padding):
    expected = generate_samples(shape, PACKINGS[packing].bits)
    is_continuous = padding is None and not packing.startswith("mipi")
    rows = expected.reshape(len(expected), -1) if is_continuous else expected.reshape(-1, shape[2])
    packed = [pack_samples(row, packing) + bytes(padding or 0) for row in rows]
    (path := tmp_path_factory.mktemp("packed") / "a.raw").write_bytes(b"".join(packed))
    stride = None if padding is None else len(packed[0])
    assert np.array_equal(read_samples(path, size=shape[:0:-1], packing=packing, stride=stride), expected)


@pytest.mark.parametrize(
    ("packing", "expected"),
    [
        ("12p", [0x412, 0x563]),
        ("12packed", [0x124, 0x563]),
        ("10packed", [0x48, 0x15B]),
        ("mipi12", [0x126, 0x345]),
    ],
)
def test_known_bytes(tmp_path, packing, expected):
    (tmp_path / "a.raw").write_bytes(b"\x12\x34\x56" * 2)
    assert read_samples(tmp_path / "a.raw", size=(2, 2), packing=packing).tolist() == [[expected] * 2]


@pytest.mark.parametrize(("byte_order", "dtype"), [("auto", "<u2"), ("little", "<u2"), ("big", ">u2")])
def test_byte_order(tmp_path, byte_order, dtype):
    MOSAICS_12_BIT.astype(dtype).tofile(tmp_path / "a.raw")
    actual = read_samples(tmp_path / "a.raw", size=(96, 64), bits=12, byte_order=byte_order)
    assert np.array_equal(actual, MOSAICS_12_BIT)


def test_pipe_is_read_once_and_only_as_far_as_requested(open_stdin):
    expected = generate_samples((9, 64, 96), 12)
    reader = open_stdin(expected.tobytes())
    clip = reader.scan_clip()
    assert (clip.length, sys.stdin.buffer.tell()) == (None, expected[:3].nbytes)
    frames = reader.read_frames(count(2, 2))
    assert np.array_equal([next(frames).samples, next(frames).samples], expected[2:5:2])
    assert sys.stdin.buffer.tell() == expected[:5].nbytes
    assert np.array_equal([frame.samples for frame in frames], expected[6::2])
    with pytest.raises(DemosaicError, match="only once"):
        reader.read_frames([0])


def test_pipe_needs_constant_memory(open_stdin):
    def measure_peak(frame_count):
        reader = open_stdin(bytes(2048 * frame_count), InputOptions(bits=16, size=(32, 32)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in reader.read_frames(count())) == frame_count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak(10_000) < measure_peak(100) + 2048


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "before its first frame"), (4 * 12288 + 5, "frame 4 has 5 of")]
)
def test_empty_or_truncated_pipe_is_rejected(open_stdin, size, cause):
    reader = open_stdin(bytes(size))
    with pytest.raises(DemosaicError, match=cause):
        reader.scan_clip()
        list(reader.read_frames(count()))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "requires --size"),
        ({"size": (10**5, 10**5), "bits": 8}, "over the limit"),
        ({"size": (8, 8), "bits": 8, "stride": 10**12}, "--stride"),
        ({"size": (8, 8), "packing": "12p", "byte_order": "big"}, "--byte-order"),
    ],
)
def test_invalid_layout_is_rejected(open_stdin, options, cause):
    with pytest.raises(DemosaicError, match=cause):
        open_stdin(b"", InputOptions(**options))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires FIFOs")
def test_fifo_is_a_clip_of_unknown_length(tmp_path):
    os.mkfifo(path := tmp_path / "camera")
    Thread(target=path.write_bytes, args=[MOSAICS_12_BIT.tobytes()], daemon=True).start()
    clip = open_clip(path, options=OPTIONS)
    assert clip.length is None
    assert np.array_equal([mosaic.samples for mosaic in clip.read(count())], MOSAICS_12_BIT)
