"""Measure PSNR with and without denoising, at 0 to 4 times the `noisy` protocol's variance.

python benchmarks/denoising.py DIRECTORY...
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from demosaic_cli import Demosaicer, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS, EvaluationProtocol
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image

NOISE_PROTOCOLS = {"`sensor`": PROTOCOLS["sensor"]} | {
    f"{scale:g} × `noisy`": replace(PROTOCOLS["noisy"], noise_scale=scale) for scale in (0.25, 1, 4)
}


def compute_mean_psnr(
    demosaicer: Demosaicer, protocol: EvaluationProtocol, images: list[np.ndarray]
) -> float:
    return fmean(
        compute_psnr(
            demosaicer(simulate_mosaic(image, protocol, seed=seed), Settings(depth=8)).pixels, image
        ).psnr
        for seed, image in enumerate(images)
    )


if __name__ == "__main__":
    datasets = [
        [read_rgb_image(path) for path in find_images([Path(directory)])] for directory in sys.argv[1:]
    ]
    print(f"| Model | {' | '.join(NOISE_PROTOCOLS)} |\n|---{'|---' * len(NOISE_PROTOCOLS)}|")
    for model in ("fast", "fast-denoise", "best-denoise"):
        demosaicer = Demosaicer(model)
        cells = (
            " / ".join(f"{compute_mean_psnr(demosaicer, protocol, images):.2f}" for images in datasets)
            for protocol in NOISE_PROTOCOLS.values()
        )
        print(f"| `{model}` | {' | '.join(cells)} |", flush=True)
