"""Helpers that several test modules share."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np
import pytest
import rawpy

from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.io.ffmpeg import build_command


def run_ffmpeg(*arguments, data=None):
    return subprocess.run(
        build_command(*map(str, arguments), verbosity="info"), input=data, capture_output=True, check=True
    )


def decode_video(path, height, width):
    """Decode every frame of `path` as 16-bit RGB, according to its color tags."""
    flags = "bicubic+accurate_rnd+full_chroma_int"
    data = run_ffmpeg("-i", path, "-sws_flags", flags, "-f", "rawvideo", "-pix_fmt", "rgb48le", "-").stdout
    return np.frombuffer(data, "<u2").reshape(-1, height, width, 3)


def describe_streams(path):
    log = run_ffmpeg("-i", path, "-f", "null", "-").stderr.decode()
    return log[: log.index("Stream mapping")]


def require_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"requires {program}")


def run_exiftool(path, *options):
    return json.loads(subprocess.check_output(["exiftool", "-json", "-n", *options, path]))[0]


def run_ffprobe(path):
    sections = ["-show_format", "-show_streams", "-show_chapters"]
    return json.loads(subprocess.check_output(["ffprobe", "-v", "error", "-of", "json", *sections, path]))


def read_rgb(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1]


@cache
def generate_footage(count=6, height=64, width=96):
    return generate_clip(count, height, width)


REAL_FILES = {
    "canon_30d.CR2": (2336, 3504),
    "nikon_d1.NEF": (1324, 2012),
    "canon_s40_glare.CRW": (1704, 2272),
    "kodak_dc120.KDC": (976, 1301),
    "blackmagic_pocket_cinemadng.dng": (1080, 1920),
    "sequence/0000.dng": (1088, 1456),
}


def render_with_libraw(path, **options):
    with rawpy.imread(str(path)) as raw:
        linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        return raw.postprocess(use_camera_wb=True, **linear, **options)


def compute_mean_difference(actual, expected):
    """Return the mean absolute difference after 8× downscaling, as a fraction of full scale."""
    actual, expected = (
        cv2.resize(x / 65535, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        for x in (actual, expected)
    )
    return np.abs(actual - expected).mean()


@contextmanager
def limit_file_size(byte_count):
    """Make writes past `byte_count` fail in this process and its children, as on a full disk."""
    resource = pytest.importorskip("resource")
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)
