"""Measure PSNR with and without the correction of chromatic aberration, on a collage of images.

python benchmarks/aberration.py DIRECTORY [PATTERN...]
"""

import sys
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from demosaic_cli import Demosaicer, Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image

CELL_SIZE, ROW_COUNT, COLUMN_COUNT = 480, 6, 9


def scale_channel(channel: np.ndarray, scale: float) -> np.ndarray:
    """Magnify `channel` (H, W) by `scale` about its center."""
    height, width = channel.shape
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, scale)
    return cv2.warpAffine(channel, matrix, (width, height), None, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)


if __name__ == "__main__":
    cells = cycle(read_rgb_image(path)[:CELL_SIZE, :CELL_SIZE] for path in find_images([Path(sys.argv[1])]))
    image = np.vstack([np.hstack([next(cells) for _ in range(COLUMN_COUNT)]) for _ in range(ROW_COUNT)])
    red, green, blue = cv2.split(image)
    scaled = np.dstack([scale_channel(red, 1.001), green, scale_channel(blue, 0.999)])
    demosaicer = Demosaicer("fast")
    print(
        "| Pattern | ±0.1%, `off` | ±0.1%, `auto` | Aligned, `off` | Aligned, `auto` |\n|---|---|---|---|---|"
    )
    for pattern in sys.argv[2:] or ["RGGB"]:
        outputs = (
            demosaicer(
                Mosaic(sample_cfa(source, pattern), pattern), Settings(depth=8, chromatic_aberration=mode)
            )
            for source in (scaled, image)
            for mode in ("off", "auto")
        )
        scores = (f"{compute_psnr(output.pixels, image).psnr:.2f}" for output in outputs)
        print(f"| `{pattern}` | {' | '.join(scores)} |", flush=True)
