"""Measure the PSNR of scenes that are exposed one stop into clipping and developed with an exposure of -1.

python benchmarks/highlights.py DIRECTORY...
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from demosaic_cli import demosaic
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image

# The mosaics of this protocol record a baseline exposure of -1.
OVEREXPOSED = replace(PROTOCOLS["sensor"], underexposure_stops=-1)

if __name__ == "__main__":
    for directory in map(Path, sys.argv[1:]):
        scores = [
            compute_psnr(demosaic(simulate_mosaic(image, OVEREXPOSED), depth=8).pixels, image).psnr
            for image in map(read_rgb_image, find_images([directory]))
        ]
        print(f"{directory.name}: mean {fmean(scores):.2f} dB, minimum {min(scores):.2f} dB")
