"""Time the writer of each image format on a RAW file, scaled to 24 MP, and print its bytes per pixel.

python benchmarks/writing.py RAW [--model fast]
"""

import argparse
import tempfile
import time
from functools import cache
from pathlib import Path

from demosaic_cli import Demosaicer, read_raw, write_image
from demosaic_cli.io.writers.formats import DNG_COMPRESSIONS, FORMATS

ROUND_COUNT = 2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("raw", type=Path)
parser.add_argument("--model", default="fast")
arguments = parser.parse_args()
mosaic, demosaicer = read_raw(arguments.raw), Demosaicer(arguments.model)


@cache
def develop_image(settings):
    return demosaicer(mosaic, settings)


def time_writer(image, path, compression):
    """Return the CPU and wall seconds that `write_image` takes."""
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    write_image(image, path, overwrite=True, compression=compression)
    return time.process_time() - cpu_start, time.perf_counter() - wall_start


print("| Format | CPU, s | Wall, s | Bytes a pixel |\n|---|---|---|---|")
for name, file_format in FORMATS.items():
    image = develop_image(file_format.create_settings(None, None))
    pixel_count = image.pixels.size / 3
    for compression in DNG_COMPRESSIONS if name == "dng" else [None]:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, f"a.{name}")
            timings = min(time_writer(image, path, compression) for _ in range(ROUND_COUNT))
            figures = [
                *(seconds * 24e6 / pixel_count for seconds in timings),
                path.stat().st_size / pixel_count,
            ]
        print(f"| {name} {compression or ''} |", *(f"{figure:.2f} |" for figure in figures))
