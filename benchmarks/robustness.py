"""Measure each network's sensitivity to underexposure, the CFA pattern and tiling.

python benchmarks/robustness.py DIRECTORY...
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from demosaic_cli import Demosaicer, Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.core.cfa import BAYER_PATTERNS
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image

STOPS = 4
UINT8_SETTINGS = Settings(depth=8)


def compensate_exposure(dark: Mosaic) -> Mosaic:
    """Lower the white level of `dark` by `STOPS`, which isolates the cost of quantization."""
    black = dark.site_blacks.min()
    white = black + (dark.white - black) / 2**STOPS
    return replace(dark, white=white, profile=replace(dark.profile, baseline_exposure=0))


def measure_robustness(model: str, images: list[np.ndarray]) -> str:
    demosaicer = Demosaicer(model)

    def compute_mean_psnr(mosaics: list[Mosaic]) -> float:
        results = (demosaicer(mosaic, UINT8_SETTINGS).pixels for mosaic in mosaics)
        return fmean(scores.psnr for scores in map(compute_psnr, results, images, strict=True))

    dark = [
        simulate_mosaic(image, replace(PROTOCOLS["sensor"], underexposure_stops=STOPS)) for image in images
    ]
    compensated = [compensate_exposure(mosaic) for mosaic in dark]
    exposure_cost = compute_mean_psnr(compensated) - compute_mean_psnr(dark)
    pattern_psnrs = [
        compute_mean_psnr([simulate_mosaic(image, PROTOCOLS["srgb"], pattern) for image in images])
        for pattern in BAYER_PATTERNS
    ]
    tiled, untiled = Demosaicer(model, tile=128), Demosaicer(model, tile=2**16)
    max_difference = max(
        np.abs(
            tiled(mosaic, UINT8_SETTINGS).pixels.astype(int) - untiled(mosaic, UINT8_SETTINGS).pixels
        ).max()
        for mosaic in (simulate_mosaic(image, PROTOCOLS["sensor"]) for image in images)
    )
    return (
        f"{STOPS} stops of underexposure cost {exposure_cost:.2f} dB; "
        f"patterns span {np.ptp(pattern_psnrs):.2f} dB; "
        f"tiles differ by at most {max_difference} of 255"
    )


if __name__ == "__main__":
    for directory in sys.argv[1:]:
        images = [read_rgb_image(path) for path in find_images([Path(directory)])]
        for model in ("fast", "rrdbnet", "best"):
            print(f"{Path(directory).name}, {model}: {measure_robustness(model, images)}")
