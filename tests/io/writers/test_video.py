"""Video files and bare frames: levels, chroma siting, tags and sound."""

import io
import wave
from fractions import Fraction

import numpy as np
import pytest

from demosaic_cli import CameraProfile, RgbImage, write_video
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.writers.bare import write_bare_frames
from demosaic_cli.io.writers.formats import CODECS
from demosaic_cli.io.writers.video import Audio
from tests.helpers import decode_video, limit_file_size, require_program, run_ffmpeg, run_ffprobe


def create_frames(pixels=65535, color="srgb", count=2, **metadata):
    pixels = np.broadcast_to(pixels, (32, 48, 3)).astype(np.uint16)
    return [RgbImage(pixels, color, profile=CameraProfile(metadata=ExifMetadata(**metadata)))] * count


def decode_samples(path, codec):
    """Return the stored samples of the first frame, plane after plane."""
    pixel_format = CODECS[codec].pixel_format
    data = run_ffmpeg("-i", path, "-frames:v", 1, "-f", "rawvideo", "-pix_fmt", pixel_format, "-").stdout
    return np.frombuffer(data, "<u2" if "10" in pixel_format else "u1")


def write_silence(path, channel_count, seconds):
    with wave.open(str(path), "wb") as file:
        file.setparams((channel_count, 2, 48000, 0, "NONE", ""))
        file.writeframes(bytes(round(48000 * seconds) * 2 * channel_count))
    return path


@pytest.mark.parametrize(
    ("codec", "white"), [("h264", 235), ("h265", 940), ("prores", 940), ("prores4444", 940)]
)
def test_white_is_at_its_nominal_level(tmp_path, codec, white):
    write_video(create_frames(), tmp_path / "a.mov", codec=codec, crf=1 if CODECS[codec].has_crf else None)
    assert np.median(decode_samples(tmp_path / "a.mov", codec)[: 32 * 48]) == white


@pytest.mark.parametrize("codec", ["h264", "prores4444"])
@pytest.mark.parametrize("size", [(2, 2), (131, 67)])
def test_tiny_and_odd_frames_keep_their_color(tmp_path, codec, size):
    write_video(
        [RgbImage(np.full((*size, 3), (200, 90, 40), np.uint8), "srgb")], tmp_path / "a.mov", codec=codec
    )
    height, width = size + -np.array(size) % CODECS[codec].alignment
    assert np.abs(decode_video(tmp_path / "a.mov", height, width) / 257 - (200, 90, 40)).max() < 3


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_chroma_is_sited_on_the_even_columns(tmp_path, codec):
    pixels = np.zeros((48, 3))
    pixels[:, 2] = 65535 * np.exp(-(((np.arange(48) - 24) / 4) ** 2))
    write_video(create_frames(pixels), tmp_path / "a.mp4", codec=codec, crf=1)
    blue = decode_samples(tmp_path / "a.mp4", codec)[32 * 48 :][:24].astype(float)
    assert np.average(np.arange(0, 48, 2), weights=blue - blue[0]) == pytest.approx(24, abs=0.15)


@require_program("ffprobe")
@pytest.mark.parametrize(
    ("color", "codec", "expected"),
    [
        ("rec709", "h264", ("bt709", "bt709", "bt709")),
        ("rec2020", "h265", ("bt2020", "bt2020-10", "bt2020nc")),
        ("rec2020", "prores4444", ("bt2020", "bt2020-10", "bt2020nc")),
        ("acescg", "ffv1", (None, "linear", "gbr")),
        ("acescct", "prores", (None, None, "bt709")),
    ],
)
def test_color_tags_match_the_samples(tmp_path, color, codec, expected):
    path, pixel = tmp_path / f"a{CODECS[codec].suffixes[0]}", [50000, 20000, 9000]
    write_video(create_frames(pixel, color), path, codec=codec)
    probe = run_ffprobe(path)
    assert (
        tuple(probe["streams"][0].get(f"color_{key}") for key in ("primaries", "transfer", "space"))
        == expected
    )
    assert (color in str(probe["format"]["tags"]).lower()) == color.startswith("aces")
    assert decode_video(path, 32, 48)[0, 16, 24].tolist() == pytest.approx(pixel, abs=600)


@require_program("ffprobe")
@pytest.mark.parametrize(("timecode", "fps"), [("01:02:03:04", "24000/1001"), ("23:59:59;28", "30000/1001")])
def test_timecode_reel_name_and_frame_rate_reach_a_mov(tmp_path, timecode, fps):
    frames = create_frames(timecode=timecode, reel_name="A=1, -é", frame_rate=Fraction(fps))
    write_video(frames, tmp_path / "a.mov", codec="prores4444")
    video, timecode_track = run_ffprobe(tmp_path / "a.mov")["streams"]
    assert (video["profile"], video["r_frame_rate"]) == ("4444", fps)
    assert timecode_track["tags"].items() >= {"timecode": timecode, "reel_name": "A=1, -é"}.items()
    write_video(frames, tmp_path / "b.mov", metadata="none")
    assert len(run_ffprobe(tmp_path / "b.mov")["streams"]) == 1


@require_program("ffprobe")
@pytest.mark.parametrize(("suffix", "channel_count"), [("mp4", 4), ("mkv", 4), ("mkv", 10), ("mov", 10)])
def test_every_audio_channel_is_kept(tmp_path, suffix, channel_count):
    audio = Audio(write_silence(tmp_path / "a.wav", channel_count, 0.2), 0, 0.1)
    write_video(create_frames(), tmp_path / f"a.{suffix}", audio=audio)
    assert run_ffprobe(tmp_path / f"a.{suffix}")["streams"][1]["channels"] == channel_count


@require_program("ffprobe")
@pytest.mark.parametrize("seconds", [0.2, 3])
def test_audio_without_a_duration_ends_with_the_frames(tmp_path, seconds):
    audio = Audio(write_silence(tmp_path / "a.wav", 1, seconds), 0)
    write_video(create_frames(count=24), tmp_path / "a.mov", audio=audio)
    durations = [float(stream["duration"]) for stream in run_ffprobe(tmp_path / "a.mov")["streams"]]
    assert durations == pytest.approx([1, 1], abs=0.005)


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
@pytest.mark.parametrize("choice", ["safe", "all"])
def test_tags_of_the_audio_are_private(tmp_path, suffix, choice):
    chapter = "[CHAPTER]\nTIMEBASE=1/100\nSTART=0\nEND=5\ntitle=Secret chapter"
    (tmp_path / "tags.txt").write_text(
        f";FFMETADATA1\ntitle=Secret title\nlocation=+48.5+002.3/\n{chapter}\n"
    )
    inputs = ["-i", write_silence(tmp_path / "a.wav", 1, 0.2), "-i", tmp_path / "tags.txt"]
    run_ffmpeg(
        *inputs, "-map_metadata", 1, "-metadata:s:a", "title=Secret track", "-c", "copy", tmp_path / "a.mka"
    )
    write_video(
        create_frames(),
        path := tmp_path / f"a.{suffix}",
        audio=Audio(tmp_path / "a.mka", 0, 0.1),
        metadata=choice,
    )
    for text in (b"Secret title", b"Secret chapter", b"Secret track", b"+48.5"):
        assert (text in path.read_bytes()) == (choice == "all"), text


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
def test_full_disk_is_an_error_and_leaves_no_video(tmp_path, suffix):
    frames = create_frames(np.random.default_rng(0).integers(0, 65536, (32, 48, 3)))
    with pytest.raises(FileError, match="cannot be written"), limit_file_size(1000):
        write_video(frames, tmp_path / f"a.{suffix}")
    assert not list(tmp_path.iterdir())


def test_bare_frames_are_little_endian_and_written_one_by_one():
    destination, pixels = io.BytesIO(), np.arange(12, dtype=">u2").reshape(2, 2, 3)[::-1]

    def generate_frames():
        yield RgbImage(pixels, "srgb")
        assert destination.getvalue() == pixels.astype("<u2").tobytes()
        yield RgbImage(pixels[:1], "srgb")

    with pytest.raises(SettingError, match="2x2 uint16, got 2x1"):
        write_bare_frames(generate_frames(), io.BufferedWriter(destination))
