"""Measure each video model's gain over its baseline, with and without context frames.

python benchmarks/temporal_gain.py CLIPS_DIRECTORY [MODEL...]
"""

import sys
from pathlib import Path

import numpy as np

from demosaic_cli import Clip, Demosaicer, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image
from demosaic_cli.methods.registry import METHODS


def compute_mean_psnr(demosaicer: Demosaicer, frames: list[np.ndarray]) -> float:
    images = demosaicer.video(
        Clip.of([simulate_mosaic(frame, PROTOCOLS["srgb"]) for frame in frames]), Settings(depth=8)
    )
    return np.mean(
        [compute_psnr(image.pixels, frame).psnr for image, frame in zip(images, frames, strict=True)]
    )


def measure_gains(model: str, clips: list[list[np.ndarray]]) -> str:
    baseline = METHODS[model].first_pass or "rrdbnet"
    spatial, untiled, tiled = Demosaicer(baseline), Demosaicer(model, tile=2**16), Demosaicer(model, tile=128)
    baseline_psnrs = np.array([compute_mean_psnr(spatial, frames) for frames in clips])
    gains = [compute_mean_psnr(untiled, frames) for frames in clips] - baseline_psnrs
    # In a clip of one frame, the context is copies of the target.
    single_frame_gains = [
        np.mean([compute_mean_psnr(untiled, [frame]) for frame in frames]) for frames in clips
    ] - baseline_psnrs
    tiled_gains = [compute_mean_psnr(tiled, frames) for frames in clips] - baseline_psnrs
    columns = gains.mean(), gains.min(), single_frame_gains.mean(), tiled_gains.mean()
    return f"| `{model}` | `{baseline}` | {' | '.join(f'{gain:+.2f}' for gain in columns)} |"


if __name__ == "__main__":
    directories = sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir())
    clips = [[read_rgb_image(path) for path in find_images([directory])] for directory in directories]
    print(
        "| Model | Over | Gain | Worst clip | Context is copies | Tiles of 128 |\n|---|---|---|---|---|---|"
    )
    for model in sys.argv[2:] or [name for name, spec in METHODS.items() if spec.context]:
        print(measure_gains(model, clips), flush=True)
