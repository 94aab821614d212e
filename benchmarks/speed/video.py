"""Times `demosaic video` against a loop of rawpy's AHD that feeds the same encoder."""

import sys
from pathlib import Path

from process_timing import build_command, compare_commands, run_in_subprocess

FRAME_COUNT = 48
AHD_LOOP = """
import pathlib, sys, rawpy
from demosaic_cli import RgbImage, write_video

def read_frames():
    for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
        with rawpy.imread(str(path)) as raw:
            rgb = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92))
        yield RgbImage(rgb, "srgb")

write_video(read_frames(), sys.argv[2], overwrite=True)
"""


def write_frames(directory: Path, frame_count: int) -> None:
    """Write a simulated hand-held pan over a photo, as 1080p DNGs with a little sensor noise."""
    import cv2
    import numpy as np
    from skimage.data import coffee

    from demosaic_cli.bench.protocols import PROTOCOLS
    from demosaic_cli.bench.simulate import simulate_mosaic
    from demosaic_cli.io.writers.dng import write_mosaic_dng

    random, photo = np.random.default_rng(0), coffee()
    for index in range(frame_count):
        shift = np.hstack([np.eye(2) * 2, random.normal(-index * np.array([[2.3], [0.6]]), 0.7)])
        frame = cv2.warpAffine(
            photo, shift, (1920, 1080), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        mosaic = simulate_mosaic(frame, PROTOCOLS["sensor"])
        mosaic.samples[:] += random.integers(0, 24, mosaic.samples.shape, np.uint16)
        write_mosaic_dng(mosaic, directory / f"{index:04}.dng")


def time_clip(directory: Path, round_count: int) -> None:
    source, output = directory / "frames", directory / "out" / "clip.mp4"
    run_in_subprocess(write_frames, source, FRAME_COUNT)
    commands = {"rawpy AHD": [sys.executable, "-c", AHD_LOOP, str(source), str(output)]} | {
        f"`{model}`": build_command("video", source, output, "-m", model)
        for model in ("tiny", "fast", "motion")
    }
    seconds = compare_commands(
        f"{FRAME_COUNT} DNG frames of 1080p to H.264", commands, output.parent, round_count
    )
    print(f"\n`motion` takes {seconds['`motion`'] / seconds['`fast`']:.2f} times as long as `fast`.")
