"""SER files."""

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from demosaic_cli.errors import FileError
from tests.io.readers.containers import MOSAICS_12_BIT, encode_ser, generate_samples, read_clip, read_samples


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ser"


@seed(0)
@settings(max_examples=40, deadline=None)
@given(
    st.tuples(st.integers(1, 9), st.integers(2, 7), st.integers(2, 7)),
    st.integers(1, 16),
    st.sampled_from([(8, "RGGB"), (9, "GRBG"), (10, "GBRG"), (11, "BGGR"), (0, None)]),
    st.sampled_from(["little", "big"]),
    st.sampled_from([None, 333_333]),
)
def test_frames_round_trip(tmp_path_factory, shape, bits, color, byte_order, frame_ticks):
    path, expected = tmp_path_factory.mktemp("ser") / "a.ser", generate_samples(shape, bits)
    order = "<" if byte_order == "little" else ">"
    path.write_bytes(encode_ser(expected, bits, color[0], byte_order=order, frame_ticks=frame_ticks))
    clip, frames = read_clip(path, byte_order=byte_order)
    assert np.array_equal([frame.samples for frame in frames], expected)
    assert (frames[0].pattern, frames[0].transfer, clip.notes) == (color[1], "linear", ())
    assert frames[0].fps == (30 if frame_ticks and shape[0] > 1 else None)


@pytest.mark.parametrize("shift", [0, 4])
@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("byte_order", "<>")
def test_byte_order_is_verified_against_the_samples(path, shift, flag, byte_order):
    path.write_bytes(encode_ser(MOSAICS_12_BIT << shift, 12, flag=flag, byte_order=byte_order))
    clip, frames = read_clip(path)
    assert np.array_equal([frame.samples for frame in frames], MOSAICS_12_BIT << shift)
    assert bool(clip.notes) == (byte_order != "<>"[flag])
    assert frames[0].white == (None if shift else 4095)


def test_each_frame_has_its_timestamp(path):
    path.write_bytes(encode_ser(MOSAICS_12_BIT, 12, frame_ticks=2_500_000))
    metadata = read_clip(path)[1][2].profile.metadata
    assert metadata.fits_cards[0][:2] == ("DATE-OBS", "2020-01-01T00:00:00.500000")
    assert (metadata.frame_rate, metadata.owner_name) == (4, "Observer")


@pytest.mark.parametrize(("count", "excess"), [(0, 0), (0, 100), (1, 0), (1000, 0)])
def test_interrupted_recording_is_counted_by_its_size(path, count, excess):
    path.write_bytes(encode_ser(MOSAICS_12_BIT, 12, count=count) + bytes(excess))
    clip, _ = read_clip(path)
    assert clip.length == 3
    assert f"declares {count} frames, but holds 3" in clip.notes[0]


def test_sparse_bgr_frames_give_their_pattern(path):
    frames = MOSAICS_12_BIT[..., None] * np.tile(np.eye(3, dtype=np.uint16)[[[2, 1], [1, 0]]], (32, 48, 1))
    path.write_bytes(encode_ser(frames, 12, color_id=101))
    assert read_clip(path)[1][0].pattern == "RGGB"
    assert np.array_equal(read_samples(path), MOSAICS_12_BIT)


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (0, 0, "not a SER"),
        (18, 16, "ColorID"),
        (26, 2**30, "over the limit"),
        (30, -4, "2x2"),
        (34, 17, "16 bits"),
    ],
)
def test_invalid_header_is_rejected(path, offset, value, cause):
    data = bytearray(encode_ser(MOSAICS_12_BIT, 12))
    data[offset : offset + 4] = value.to_bytes(4, "little", signed=True)
    path.write_bytes(data)
    with pytest.raises(FileError, match=cause):
        read_clip(path)
