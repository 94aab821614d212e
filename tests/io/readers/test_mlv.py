"""Magic Lantern MLV recordings."""

import struct
import wave
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from demosaic_cli import open_clip
from demosaic_cli.color.matrices import compute_camera_to_srgb
from demosaic_cli.errors import FileError
from tests.io.readers.containers import (
    COLOR_MATRIX,
    encode_mlv,
    encode_mlv_block,
    encode_mlv_frame,
    encode_mlv_header,
    encode_mlv_raw_info,
    generate_samples,
    read_clip,
    read_samples,
)

FRAMES = generate_samples((4, 8, 16), 14)
RAW_INFO = encode_mlv_raw_info((8, 16), 14)
BLOCKS = [encode_mlv_frame(frame, 14, number) for number, frame in enumerate(FRAMES)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.MLV"


@seed(0)
@settings(max_examples=40, deadline=None)
@given(st.integers(1, 3), st.integers(2, 6), st.integers(1, 9), st.sampled_from([10, 12, 14]), st.booleans())
def test_frames_round_trip(tmp_path_factory, count, height, pair_count, bits, is_lossless):
    path = tmp_path_factory.mktemp("mlv") / "a.mlv"
    expected = generate_samples((count, height, 2 * pair_count), bits)
    path.write_bytes(encode_mlv(expected, bits, is_lossless, [encode_mlv_block(b"NULL", bytes(5))]))
    assert np.array_equal(read_samples(path), expected)


def test_chunks_are_merged_in_order_of_time(path):
    path.write_bytes(encode_mlv_header(2, chunk_count=2) + RAW_INFO + BLOCKS[2] + BLOCKS[0])
    with pytest.raises(FileError, match=r"a\.M00 is missing"):
        read_clip(path)
    chunk = path.with_suffix(".M00")
    chunk.write_bytes(encode_mlv_header(0) + BLOCKS[1] + BLOCKS[3])
    assert np.array_equal(read_samples(path), FRAMES)
    assert open_clip(path.parent).files == (path, chunk)
    chunk.write_bytes(encode_mlv_header(0, recording_id=8) + BLOCKS[1])
    with pytest.raises(FileError, match="another recording"):
        read_clip(path)


def test_each_frame_has_its_own_levels_and_skipped_frames_are_reported(path):
    later_info = encode_mlv_raw_info((8, 16), 14, black=2048, timestamp=1500)
    path.write_bytes(encode_mlv_header(2) + RAW_INFO + BLOCKS[0] + later_info + BLOCKS[3])
    clip, frames = read_clip(path)
    assert [(frame.black, frame.white) for frame in frames] == [(0, 16383), (2048, 16383)]
    assert "skipped 2" in clip.notes[0]


@pytest.mark.parametrize("gains", [(2048, 1024, 1600), (512, 1024, 655)])
def test_color_and_geometry_tags(path, gains):
    blocks = [
        encode_mlv_block(b"WBAL", struct.pack("<5I8x", 6, 0, *gains)),
        encode_mlv_block(b"RAWC", bytes(8) + bytes([3, 0, 1, 0]) + bytes(4)),
        encode_mlv_block(b"CURV", (np.arange(2**14, dtype="<u2") // 2).tobytes()),
    ]
    path.write_bytes(encode_mlv(FRAMES, 14, blocks=blocks, colors=b"\1\2\0\1"))
    frame = read_clip(path)[1][0]
    assert (frame.pattern, frame.fps, frame.profile.pixel_aspect) == ("GBRG", Fraction(24000, 1001), 3)
    assert frame.profile.as_shot == pytest.approx((2, 1, 1.5625), abs=0.001)
    assert np.allclose(frame.profile.camera_to_srgb, compute_camera_to_srgb(COLOR_MATRIX), atol=0.001)
    assert np.array_equal(frame.samples, FRAMES[0] // 2)


def test_color_temperature_sets_the_balance(path):
    def read_gains(mode, kelvin):
        block = encode_mlv_block(b"WBAL", struct.pack("<5I8x", mode, kelvin, 1, 2, 3))
        path.write_bytes(encode_mlv(FRAMES, 14, blocks=[block]))
        return read_clip(path)[1][0].profile.as_shot

    (warm_red, _, warm_blue), (cool_red, _, cool_blue) = read_gains(9, 3200), read_gains(9, 7000)
    assert warm_red < cool_red and warm_blue > cool_blue
    assert read_gains(3, 7000) == read_gains(9, 3200)
    assert read_gains(0, 3200) is None


def test_sound_is_extracted_in_order_of_time(path):
    blocks = [encode_mlv_block(b"WAVI", struct.pack("<2H2I2H", 1, 2, 48000, 192000, 4, 16))]
    blocks += [encode_mlv_block(b"AUDF", struct.pack("<2I2x", n, 2) + bytes([n] * 8), 10 * n) for n in (2, 1)]
    path.write_bytes(encode_mlv(FRAMES, 14, blocks=blocks))
    with open_clip(path).audio() as audio_path, wave.open(str(audio_path)) as audio:
        assert (audio.getparams()[:3], audio.readframes(9)) == ((2, 2, 48000), bytes([1] * 8 + [2] * 8))
    assert not audio_path.exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode_mlv(FRAMES, 14, blocks=[encode_mlv_block(b"DISO", struct.pack("<2I", 1, 4))]), "dual ISO"),
        (encode_mlv_header(1, 0x81) + RAW_INFO + BLOCKS[0], "LZMA"),
        (encode_mlv_header(2) + RAW_INFO + BLOCKS[0], "declares 2 frames, but has 1"),
        (encode_mlv_header(1) + BLOCKS[0], "no RAWI"),
        (encode_mlv_header(1) + encode_mlv_raw_info((9000, 9000), 14) + BLOCKS[0], "too short"),
        (encode_mlv_header(1, 0x21) + encode_mlv_raw_info((65535, 65535), 14) + BLOCKS[0], "over the limit"),
        (encode_mlv_header(1, 0x21) + RAW_INFO + BLOCKS[0], "not a lossless JPEG"),
        (encode_mlv(FRAMES, 14, True)[:-2] + bytes(2), "frame 3 is incomplete"),
        (encode_mlv_header(0) + RAW_INFO + b"NULL" + bytes(12), "invalid block"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_or_corrupt_recording_is_rejected(path, data, cause):
    path.write_bytes(data)
    with pytest.raises(FileError, match=cause):
        read_clip(path)
