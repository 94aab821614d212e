import shutil
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest

from demosaic_cli import open_clip
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.core.profile import ExifMetadata
from tests.helpers import decode_video, describe_streams, generate_footage, read_rgb, run_ffmpeg
from tests.io.readers.containers import encode_mlv, encode_mlv_block
from tests.jobs.helpers import MALVAR_OPTIONS


def list_names(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())


def test_a_directory_needs_no_options_and_each_inferred_value_is_logged_once(run_cli, write_frames):
    stderr = run_cli("video", write_frames(), "-m", "rbpn4", "-o", "out.mp4").stderr
    assert len(decode_video("out.mp4", 64, 96)) == 6
    assert [stderr.count(flag) for flag in ("--pattern", "--input-space", "--fps")] == [1, 1, 1]


def test_defaults_are_motion_and_an_mp4_beside_the_input(run_cli, write_frames):
    run_cli("video", write_frames())
    assert list_names() == ["frames", "frames-motion.mp4"]
    assert "24 fps" in describe_streams("frames-motion.mp4")


@pytest.mark.parametrize(
    ("output", "options", "stream", "padded"),
    [
        ("a.mp4", [], "yuv420p(tv, bt709/bt709/iec61966-2-1", (34, 48)),
        ("a.mp4", ["--codec", "h265"], "yuv420p10le(tv, bt709/bt709/iec61966-2-1", (34, 48)),
        ("a.MOV", [], "yuv422p10le(tv, bt709/bt709/iec61966-2-1", (33, 48)),
        ("a.mkv", [], "gbrp16le(pc, gbr/bt709/iec61966-2-1", (33, 47)),
    ],
)
def test_color_is_converted_and_tagged_and_odd_sizes_are_padded(
    run_cli, write_frames, output, options, stream, padded
):
    colors = np.array([(200, 30, 30), (30, 200, 30), (30, 30, 200), (240, 240, 240)], np.uint8)
    run_cli(
        "video",
        write_frames([np.full((33, 47, 3), color) for color in colors]),
        *MALVAR_OPTIONS,
        "-o",
        output,
        *options,
    )
    assert stream in describe_streams(output)
    assert np.abs(decode_video(output, *padded) / 257 - colors[:, None, None]).max() < 3


def test_ffv1_frames_equal_png_frames(run_cli, write_frames):
    run_cli("video", write_frames(), *MALVAR_OPTIONS, "-o", "a.mkv")
    run_cli("video", "frames", *MALVAR_OPTIONS, "-o", "out", "--format", "png")
    assert np.array_equal(
        decode_video("a.mkv", 64, 96), [read_rgb(f"out/f{number}.png") for number in range(8, 14)]
    )
    assert compute_psnr(np.rint(read_rgb("out/f10.png") / 257), generate_footage()[2]).psnr > 30


@pytest.mark.parametrize(
    ("fps", "stream"), [("24000/1001", "24k tbn"), ("23.976", "24k tbn"), ("12.5", "12.50 fps")]
)
def test_frame_rates_stay_exact(run_cli, write_frames, fps, stream):
    run_cli("video", write_frames(), *MALVAR_OPTIONS, "--fps", fps, "-o", "a.mp4")
    assert stream in describe_streams("a.mp4")


@pytest.mark.parametrize(("output", "seconds"), [("a.mp4", 0.05), ("a.mov", 5), ("a.mkv", 5)])
def test_audio_duration_does_not_change_the_frame_count(run_cli, write_frames, output, seconds):
    run_ffmpeg("-f", "lavfi", "-i", f"sine=d={seconds}", "sound.wav")
    run_cli("video", write_frames(), *MALVAR_OPTIONS, "--audio", "sound.wav", "-o", output)
    assert "Audio:" in describe_streams(output)
    assert "Duration: 00:00:00.25" in describe_streams(output)
    assert len(decode_video(output, 64, 96)) == 6


def test_partial_and_resumed_runs_equal_a_full_run(run_cli, write_frames):
    arguments = ("frames", "--input-space", "linear", "--exposure", "auto")
    write_frames([frame // (1 + index) for index, frame in enumerate(generate_footage())])
    run_cli("video", *arguments, "-o", "whole")
    run_cli("video", *arguments, "-o", "parts", "--frames", "4:")
    run_cli("video", *arguments, "-o", "parts", "--frames", "1:2")
    assert list_names("parts") == ["f12.tiff", "f13.tiff", "f9.tiff"]
    assert "already exists" in run_cli("video", *arguments, "-o", "parts", status=1).stderr
    assert "Wrote 3 frames" in run_cli("video", *arguments, "-o", "parts", "--skip-existing").stderr
    assert "Wrote 0 frames" in run_cli("video", *arguments, "-o", "parts", "--skip-existing").stderr
    assert all(
        Path("whole", name).read_bytes() == Path("parts", name).read_bytes() for name in list_names("whole")
    )
    # One exposure for the clip: frames that are darker stay darker.
    assert read_rgb("whole/f8.tiff").mean() > 2 * read_rgb("whole/f13.tiff").mean()


def test_an_invalid_frame_is_reported_and_leaves_no_video(run_cli, write_frames):
    invalid_path = Path(write_frames(generate_footage(20, 16, 16)), "f25.png")
    invalid_path.write_bytes(invalid_path.read_bytes()[:-60])
    assert "f25.png: truncated" in run_cli("video", "frames", *MALVAR_OPTIONS, "-o", "a.mp4", status=1).stderr
    cv2.imwrite(str(invalid_path), np.zeros((16, 18), np.uint8))
    assert "f25.png: is 18x16" in run_cli("video", "frames", *MALVAR_OPTIONS, "-o", "out", status=1).stderr
    assert list_names() == ["frames"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits file size with ulimit")
def test_an_encoder_that_cannot_write_is_an_error(write_frames):
    limited = ["bash", "-c", 'ulimit -f 20 && exec "$@"', "-", sys.executable, "-B", "-m", "demosaic_cli"]
    result = subprocess.run(
        [*limited, "video", write_frames(), *MALVAR_OPTIONS, "-q", "-o", "a.mkv"],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: a.mkv: cannot be written: File")
    assert list_names() == ["frames"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.gif"], "video suffix must be one of"),
        (["-o", "a.mp4", "--codec", "prores"], "requires the suffix .mov"),
        (["-o", "a.mkv", "--crf", "3"], "--crf is for"),
        (["-o", "a.mp4", "--skip-existing"], "requires that --output is a directory"),
        (["-o", "out", "--audio", "x.wav"], "requires that --output is a video file"),
        (["--audio", "frames/f8.png"], "has no audio stream"),
        (["--quality", "50"], "requires that --output is a directory"),
        (["--color", "prophoto"], "for video"),
        (["--frames", "6:9"], "selects nothing"),
        (["-o", "frames", "--format", "png", "--overwrite"], "contains the input frames"),
    ],
)
def test_invalid_options_get_one_error_line(run_cli, write_frames, options, cause):
    (line,) = run_cli("video", write_frames(), *MALVAR_OPTIONS, *options, status=1).stderr.splitlines()
    assert cause in line
    assert list_names() == ["frames"]


def test_photo_takes_the_same_inputs_frame_by_frame(run_cli, write_frames):
    run_cli("photo", write_frames(generate_footage(2)), "-o", "out", "--pattern", "RGGB")
    Path("two.bin").write_bytes(
        b"".join(sample_cfa(frame, "RGGB").tobytes() for frame in generate_footage(2))
    )
    run_cli("photo", "two.bin", "-o", "out", "--size", "96x64", "--bits", 8, "--pattern", "RGGB")
    assert list_names("out") == ["f8.tiff", "f9.tiff", "two-000000.tiff", "two-000001.tiff"]
    assert np.array_equal(read_rgb("out/f9.tiff"), read_rgb("out/two-000001.tiff"))


@pytest.mark.parametrize(("pattern", "title"), [("xtrans", "X-Trans"), ("quad-grbg", "Quad Bayer")])
def test_other_patterns_default_to_fast_and_reject_a_named_bayer_model(run_cli, write_frames, pattern, title):
    arguments = ("video", write_frames(generate_footage(2), pattern=pattern), "--pattern", pattern)
    assert f"{title} frames are developed one by one" in run_cli(*arguments, "--codec", "ffv1").stderr
    (line,) = run_cli(*arguments, "-m", "motion", status=1).stderr.splitlines()
    assert "these models can: fast" in line
    assert list_names() == ["frames", "frames-fast.mkv"]
    assert compute_psnr(decode_video("frames-fast.mkv", 64, 96)[1], generate_footage(2)[1]).psnr > 29


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["sound.WAV"], [], "sound.WAV"),
        (["a.wav", "frames.wav"], [], "frames.wav"),
        (["a.wav", "b.wav"], [], None),
        (["sound.wav"], ["--no-audio"], None),
    ],
)
def test_a_wav_file_in_the_clip_s_directory_is_used(run_cli, write_frames, names, options, expected):
    write_frames()
    for name in names:
        run_ffmpeg("-f", "lavfi", "-i", "sine=d=1", f"frames/{name}")
    stderr = run_cli("video", "frames", *MALVAR_OPTIONS, "-o", "a.mov", *options).stderr
    assert ("Audio:" in describe_streams("a.mov")) == bool(expected)
    assert (f"audio from {Path('frames', expected or '')}" in stderr) == bool(expected)


def test_the_wav_file_of_another_sequence_is_not_used(run_cli, write_frames):
    shutil.copytree(write_frames(directory="other", prefix="g"), write_frames(), dirs_exist_ok=True)
    run_ffmpeg("-f", "lavfi", "-i", "sine=d=1", "frames/g.wav")
    for prefix, expected in {"f": False, "g": True}.items():
        run_cli("video", f"frames/{prefix}*.png", *MALVAR_OPTIONS, "-o", f"{prefix}.mov")
        assert ("Audio:" in describe_streams(f"{prefix}.mov")) == expected


def test_the_audio_of_an_mlv_file_is_cut_to_the_selected_frames(run_cli):
    samples = np.arange(8008, dtype="<i2")
    blocks = [
        encode_mlv_block(b"WAVI", struct.pack("<2H2I2H", 1, 1, 48000, 96000, 2, 16)),
        encode_mlv_block(b"AUDF", bytes(8) + samples.tobytes()),
    ]
    Path("a.MLV").write_bytes(encode_mlv(np.full((4, 16, 16), 3000, np.uint16), 14, blocks=blocks))
    run_cli("video", "a.MLV", "-m", "malvar", "--frames", "1:3", "-o", "a.mkv")
    actual = np.frombuffer(run_ffmpeg("-i", "a.mkv", "-f", "s16le", "-").stdout, "<i2")
    # One frame lasts 2002 samples.
    assert np.array_equal(actual, samples[2002:6006])


def test_overwrite_replaces_an_output_but_not_a_mosaiced_video(run_cli, write_frames):
    run_ffmpeg("-start_number", 8, "-i", f"{write_frames()}/f%d.png", "-c:v", "ffv1", "scan.mkv")
    before, arguments = Path("scan.mkv").read_bytes(), ("video", "frames", *MALVAR_OPTIONS, "--overwrite")
    assert "originals are never replaced" in run_cli(*arguments, "-o", "scan.mkv", status=1).stderr
    assert Path("scan.mkv").read_bytes() == before
    for frame_count in (3, 2):
        run_cli(*arguments, "-o", "a.mkv", "--frames", f":{frame_count}")
    assert len(decode_video("a.mkv", 64, 96)) == 2


def test_timecode_and_frame_rate_of_the_selected_frames_reach_the_writers(run_cli, make_dng):
    for index, image in enumerate(generate_footage(4)):
        metadata = ExifMetadata(timecode=f"01:02:03:{10 + index}", frame_rate=Fraction(25))
        make_dng(f"clip/{index}.dng", simulate_mosaic(image, PROTOCOLS["sensor"]), metadata=metadata)
    arguments = ("video", "clip", "-m", "malvar", "--frames", "2:")
    run_cli(*arguments, "--codec", "prores4444")
    assert all(text in describe_streams("clip-malvar.mov") for text in ("01:02:03:12", "25 fps", "4444"))
    run_cli(*arguments, "-o", "out", "--format", "dng", "--fps", 30)
    actual = open_clip("out/3.dng").probes[0].profile.metadata
    assert (actual.timecode, actual.frame_rate) == ("01:02:03:13", 30)
