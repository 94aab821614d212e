"""The scripts in examples/."""

import json
import os
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from astropy.io import fits

from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_scene
from demosaic_cli.core.profile import ExifMetadata
from tests.helpers import describe_streams, generate_footage, run_ffmpeg

EXAMPLES = Path(__file__).parent.parent / "examples"
requires_shell = pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")


def run_example(name, *arguments):
    """Run the example `name`, with this interpreter's `demosaic` on the PATH, and return its output."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh" if name.endswith(".sh") else sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment).stdout


def test_api_examples(tmp_path):
    run_example("make_sample.py", tmp_path / "sample.dng")
    for index, sample in enumerate([tmp_path / "sample.dng", EXAMPLES / "sample.dng"]):
        stdout = run_example("develop_file.py", sample, tmp_path / f"{index}.png")
        assert stdout.strip() == b"(320, 384, 3) uint16 srgb"
    assert run_example("develop_clip.py", EXAMPLES / "*.dng", tmp_path / "a.mp4").strip() == b"1 frames"
    assert run_example("develop_array.py").strip() == b"(64, 96, 3) [0.25  0.5   0.125]"


@requires_shell
def test_grade_clip(tmp_path, make_dng):
    for index, image in enumerate(generate_footage(2)):
        metadata = ExifMetadata(timecode=f"10:00:00:0{index}", frame_rate=Fraction(25))
        make_dng(f"A 001/{index}.dng", simulate_mosaic(image, PROTOCOLS["sensor"]), metadata=metadata)
    run_ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "A 001/A 001.wav")
    run_example("grade_clip.sh", tmp_path / "A 001", tmp_path / "a.mov")
    streams = describe_streams(tmp_path / "a.mov")
    assert all(text in streams for text in ("prores (4444)", "10:00:00:00", "25 fps", "Audio:"))


@requires_shell
def test_calibrate_frames(tmp_path):
    dark = np.random.default_rng(0).integers(500, 900, (32, 48))
    vignette = 1 + np.linspace(-0.2, 0.2, 48)
    for name, signal in {"lights": 10_000, "darks": 0, "flats": 30_000}.items():
        (tmp_path / name).mkdir()
        samples = np.rint(dark + signal * vignette).astype(np.uint16)
        fits.writeto(
            tmp_path / name / "1.fits", samples, fits.Header({"BAYERPAT": "RGGB", "ROWORDER": "TOP-DOWN"})
        )
    run_example("calibrate_frames.sh", tmp_path)
    planes = fits.getdata(tmp_path / "calibrated/1.fits")
    assert planes.shape == (3, 32, 48)
    assert planes.std() < 0.01 * planes.mean()


def test_simulate_camera():
    options = "--size 320x240 --packing 12p --pattern RGGB --wb none --depth 8 -o -"
    assert options in (EXAMPLES / "simulate_camera.py").read_text()
    command = [sys.executable, "-m", "demosaic_cli", "video", "-", *options.split()]
    stdout = subprocess.check_output(command, input=run_example("simulate_camera.py", "2"))
    first, _ = np.frombuffer(stdout, np.uint8).reshape(2, 240, 320, 3)
    assert compute_psnr(first, generate_scene(240, 320)).psnr > 32


def test_custom_model(run_cli, scene, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES.parent)
    cv2.imwrite("a.png", scene)
    run_cli("bench", "a.png", "-m", "fast", "-m", "examples.custom_model:create_model", "--json", "a.json")
    ours, custom = json.loads(Path("a.json").read_text())["results"]
    assert custom["psnr"] == pytest.approx(ours["psnr"], abs=0.1)
    assert custom["parameters"] == ours["parameters"] + 81
