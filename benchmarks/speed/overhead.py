"""Measures the costs around the network: the fixed cost of a frame, and the time that holds the GIL."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from api import Workload, measure_throughputs

if TYPE_CHECKING:
    from demosaic_cli import Mosaic


def create_mosaic(height: int, width: int) -> Mosaic:
    import numpy as np

    from demosaic_cli.bench.protocols import PROTOCOLS
    from demosaic_cli.bench.simulate import simulate_mosaic
    from demosaic_cli.bench.synthetic import generate_scene

    tile = simulate_mosaic(generate_scene(500, 750), PROTOCOLS["sensor"])
    return replace(tile, samples=np.tile(tile.samples, (8, 8))[:height, :width].copy())


def time_small_frames(directory: Path, round_count: int) -> None:
    """Print the time per pixel of `demosaic()` by frame size, relative to 24 MP."""
    from demosaic_cli import demosaic

    def create_workload(height: int, width: int, repeat_count: int) -> Workload:
        process = partial(demosaic, create_mosaic(height, width), device="cpu")
        return repeat_count * height * width / 1e6, lambda: [process().notes for _ in range(repeat_count)]

    sizes = (4000, 6000, 1), (480, 640, 20), (64, 64, 20)
    speeds = measure_throughputs([create_workload(*size) for size in sizes], round_count)
    print("\n| `fast` through the API | Milliseconds | Time per pixel, relative |\n|---|---|---|")
    for (height, width, _), speed in zip(sizes, speeds, strict=True):
        print(f"| {width}×{height} | {height * width / speed / 1e3:.1f} | {speeds[0] / speed:.2f} |")


def measure_gil_share(directory: Path, round_count: int) -> None:
    """Print an upper bound on the fraction of a tile's CPU time that holds the GIL.

    Operators release the GIL, and a tile makes the same calls at any size. So the whole time of a tile of
    16×16 pixels bounds the time that a full one spends in Python.
    """
    import torch

    from demosaic_cli import Demosaicer

    def measure_tile_seconds(demosaicer: Demosaicer, size: int, tile_count: int) -> float:
        mosaics = [create_mosaic(size, size * tile_count)]
        (renderer,) = demosaicer.create_renderers(mosaics, None, [0], None)
        durations = []
        for _ in range(1 + round_count):
            started = time.process_time()
            renderer.render_image()
            durations.append(time.process_time() - started)
        return min(durations) / tile_count

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    print("\n| Model | Milliseconds per tile | Of a 16×16 tile | GIL share, at most |\n|---|---|---|---|")
    for model in ("tiny", "fast"):
        size = Demosaicer(model, device="cpu").spec.tile
        full, minimal = (
            measure_tile_seconds(Demosaicer(model, device="cpu", tile=tile), tile, count)
            for tile, count in ((size, 2), (16, 32))
        )
        print(f"| `{model}` | {1e3 * full:.0f} | {1e3 * minimal:.1f} | {minimal / full:.1%} |")
    torch.set_num_threads(thread_count)
