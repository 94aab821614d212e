"""Mosaic videos."""

import numpy as np
import pytest

from demosaic_cli import InputOptions
from demosaic_cli.core.clip import get_probe_indices
from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.registry import open_reader
from demosaic_cli.io.readers.video import open_video
from demosaic_cli.pipeline.orientation import OrientedBuffer
from tests.helpers import run_ffmpeg
from tests.io.readers.containers import encode_video, generate_samples, read_clip, read_samples

FRAMES = generate_samples((10, 18, 32), 8)


@pytest.mark.parametrize(("pixel_format", "bits"), [("gray10le", 10), ("gray12le", 12), ("gbrp10le", 10)])
def test_samples_keep_their_own_units(tmp_path, pixel_format, bits):
    expected = generate_samples((2, 15, 33), bits)
    planes = np.stack([expected] * (3 if pixel_format.startswith("gbr") else 1), axis=1)
    frames = read_clip(encode_video(tmp_path / "a.mkv", planes, pixel_format, "-c:v", "ffv1"))[1]
    assert np.array_equal([frame.samples for frame in frames], expected)
    assert frames[0].white == 2**bits - 1


@pytest.mark.parametrize(("pixel_format", "bits"), [("gray", 8), ("gray10le", 10), ("yuv444p12le", 12)])
def test_limited_range_is_expanded(tmp_path, pixel_format, bits):
    planes = np.full((1, 3 if pixel_format.startswith("yuv") else 1, 2, 2), 128, "u1" if bits == 8 else "u2")
    planes[0, 0] = [[0, 16], [235, 89]]
    encoding = ["-vf", "setrange=tv", "-c:v", "ffv1"]
    path = encode_video(tmp_path / "a.mkv", planes << bits - 8, pixel_format, *encoding)
    assert read_samples(path).ravel().tolist() == [0, 0, 2**bits - 1, (2**bits - 1) // 3]


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.mkv", "ffv1 -g 4"), ("a.avi", "rawvideo"), ("a.mp4", "libx264 -qp 0 -g 4")]
)
def test_frames_are_addressed_exactly(tmp_path, name, encoding):
    expected = generate_samples((50, 16, 32), 8)
    path = encode_video(tmp_path / name, expected, "gray", "-color_range", "pc", "-c:v", *encoding.split())
    reader = open_reader([path], InputOptions())
    clip = reader.scan_clip()
    probe_indices = range(0, 50, 8) if name == "a.mp4" else get_probe_indices(50)
    probe_indices = [index // 4 * 4 for index in probe_indices] if name == "a.mkv" else probe_indices
    assert (clip.length, clip.notes, clip.probes[0].fps) == (50, (), 25)
    assert np.array_equal([frame.samples for frame in clip.probes], expected[probe_indices])
    assert np.array_equal([frame.samples for frame in reader.read_frames([7, 8, 49])], expected[[7, 8, 49]])
    assert np.array_equal([frame.samples for frame in reader.read_frames(iter([6, 9]))], expected[[6, 9]])
    with pytest.raises(FileError, match="ends before frame 50"):
        list(reader.read_frames([50]))


def test_variable_frame_rate_keeps_the_duration(tmp_path):
    path = encode_video(tmp_path / "a.mkv", FRAMES, "gray", *"-vf setpts=N*N -fps_mode vfr -c:v ffv1".split())
    clip, frames = read_clip(path)
    assert float(clip.length / frames[0].fps) == float(clip.length / clip.probes[0].fps) == 3.28
    assert "frame rate varies" in clip.notes[0]


@pytest.mark.parametrize("flip", [[], ["-display_hflip"]])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_display_matrix_becomes_the_orientation(tmp_path, degrees, flip):
    source = encode_video(tmp_path / "a.mov", FRAMES[:1], "gray", "-c:v", "png")
    run_ffmpeg(*flip, "-display_rotation", degrees, "-i", source, "-c", "copy", path := tmp_path / "b.mov")
    (frame,) = open_reader([path], InputOptions()).scan_clip().probes
    assert np.array_equal(frame.samples, FRAMES[0])
    (displayed,) = open_video(path).read_frames()
    upright = OrientedBuffer(*frame.samples.shape, np.uint8, frame.profile.orientation)
    upright.write_tile(np.s_[:, :], np.dstack([frame.samples] * 3))
    assert np.array_equal(upright.pixels, displayed)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("a.avi", "-c:v rawvideo -pix_fmt pal8"),
        ("a.avi", "-c:v ffv1"),
        ("a.y4m", ""),
        ("a.ts", "-c:v libx264 -qp 0"),
        ("a.mkv", "-c:v rawvideo"),
        ("a.nut", "-c:v ffv1"),
        ("a.mov", "-c:v png -movflags faststart"),
        ("a.mp4", "-c:v libx264 -qp 0 -movflags faststart"),
    ],
)
def test_truncated_video_is_rejected_by_the_scan(tmp_path, name, encoding):
    path = encode_video(tmp_path / name, generate_samples((10, 64, 64), 8), "gray", *encoding.split())
    data = path.read_bytes()
    for fraction in (0.45, 0.97):
        path.write_bytes(data[: int(len(data) * fraction)])
        with pytest.raises(FileError, match="truncated"):
            open_reader([path], InputOptions()).scan_clip()


def test_avi_truncated_between_frames_is_rejected(tmp_path):
    data = (path := encode_video(tmp_path / "a.avi", FRAMES, "gray", "-c:v", "rawvideo")).read_bytes()
    path.write_bytes(data[: data.index(FRAMES[5].tobytes()) - 8])
    with pytest.raises(FileError, match="truncated"):
        read_clip(path)


def test_change_of_frame_size_is_rejected(tmp_path):
    parts = [encode_video(tmp_path / f"{n}.h264", FRAMES[:, :n], "gray", "-qp", 0) for n in (16, 18)]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(FileError, match="frame size changes from 32x16"):
        read_clip(tmp_path / "a.ts")
