"""`demosaic video` with standard input and output."""

import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest

from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.simulate import sample_cfa
from tests.helpers import generate_footage, read_rgb
from tests.jobs.helpers import COMMAND, list_files

CAMERA_OPTIONS = ("--size", "96x64", "--packing", "12p", "--pattern", "RGGB", "--input-space", "srgb")
FRAME_BYTES = 96 * 64 * 3
MAX_DELAY_FRAMES = 5


def pack_frame(image):
    """Return the RGGB mosaic of the 8-bit `image` in GenICam's 12p packing."""
    even, odd = np.rint(sample_cfa(image, "RGGB") / 255 * 4095).astype(int).reshape(-1, 2).T
    return np.stack([even & 255, even >> 8 | (odd & 15) << 4, odd >> 4], 1).astype(np.uint8).tobytes()


def start_video(*options):
    command = [*COMMAND, "video", "-", *CAMERA_OPTIONS, "-q", *options]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)


def test_live_frames_arrive_before_the_input_ends_and_equal_those_of_a_file(run_cli):
    footage = generate_footage(10)
    frames = list(map(pack_frame, footage))
    Path("clip.raw").write_bytes(b"".join(frames))
    run_cli("video", "clip.raw", *CAMERA_OPTIONS, "--depth", 8, "-o", "out")
    with start_video("--depth", "8", "-o", "-") as process:
        output = b""
        for index, frame in enumerate(frames, start=1):
            process.stdin.write(frame)
            process.stdin.flush()
            # This blocks if the command waits for more input.
            output += process.stdout.read(FRAME_BYTES * (index > MAX_DELAY_FRAMES))
        process.stdin.close()
        output += process.stdout.read()
        assert process.stderr.read() == b""
    assert process.returncode == 0
    images = np.frombuffer(output, np.uint8).reshape(-1, 64, 96, 3)
    assert np.array_equal(images, [read_rgb(f"out/{name}") for name in list_files("out")])
    assert compute_psnr(images[4], footage[4]).psnr > 33


def test_a_closed_output_ends_the_command_quietly_while_the_input_is_stalled():
    with start_video("-m", "bilinear", "-o", "-") as process:
        process.stdout.close()
        process.stdin.write(pack_frame(generate_footage()[0]) * 3)
        process.stdin.flush()
        assert process.wait(60) == 0
        assert process.stderr.read() == b""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_deletes_the_partial_video_while_the_input_is_stalled(tmp_path):
    with start_video("-m", "bilinear", "-o", tmp_path / "a.mkv") as process:
        while not any(tmp_path.iterdir()):
            process.stdin.write(pack_frame(generate_footage()[0]))
            process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0
        assert b"Traceback" not in process.stderr.read()
    assert list_files(tmp_path) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_thousands_of_frames_need_no_more_memory_than_100():
    frame, peaks = pack_frame(generate_footage()[0]), []
    with start_video("-m", "bilinear", "--depth", "8", "-o", "-") as process:
        process.stdin.write(frame * 3)
        for index in range(1, 2001):
            process.stdin.write(frame)
            process.stdin.flush()
            assert len(process.stdout.read(FRAME_BYTES)) == FRAME_BYTES
            if index in (100, 2000):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.append(int(status.partition("VmHWM:")[2].split()[0]))
        process.communicate()
    # In KiB. Keeping only the packed frames would take 17,000.
    assert peaks[1] - peaks[0] < 3000


def test_a_range_of_piped_frames_keeps_its_numbers(tmp_path):
    with start_video("-m", "bilinear", "--frames", "4:", "-o", tmp_path) as process:
        assert process.communicate(b"".join(map(pack_frame, generate_footage()))) == (b"", b"")
    assert list_files(tmp_path) == ["000004.tiff", "000005.tiff"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["video", "-"], "--output is required"),
        (["video", "-", "-o", "out", "--shard", "1/2"], "require input files"),
        (["video", "-", "-o", "-", "--codec", "h265"], "requires that --output is a video file"),
        (["video", "-", "-o", "-", "--format", "png"], "requires that --output is a directory"),
        (["photo", "a.dng", "-o", "-"], "only `video` writes"),
        (["mosaic", "a.png", "-o", "-"], "only `video` writes"),
        (["bench", "set", "--json", "-"], "only `video` writes"),
        (["photo", "-"], "is a pipe"),
    ],
)
def test_unsupported_uses_of_pipes_get_one_error_line(run_cli, arguments, cause):
    (line,) = run_cli(*arguments, status=1).stderr.splitlines()
    assert cause in line
    assert not any(Path().iterdir())
