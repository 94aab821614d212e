"""Times the API on a GPU, from host array to host array.

python benchmarks/speed cuda
"""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from api import measure_throughputs

FRAME_COUNT = 24


def time_api(directory: Path, round_count: int) -> None:
    import numpy as np
    import torch

    from demosaic_cli import Clip, Demosaicer, configure_allocator
    from demosaic_cli.bench.protocols import PROTOCOLS
    from demosaic_cli.bench.simulate import simulate_mosaic
    from demosaic_cli.bench.synthetic import generate_scene

    configure_allocator()
    tile = simulate_mosaic(generate_scene(500, 750), PROTOCOLS["sensor"])
    photo = replace(tile, samples=np.tile(tile.samples, (8, 8)))
    print(
        f"\n| {torch.cuda.get_device_name()}: 24 MP to 16 bits | MP/s | First call, seconds |\n|---|---|---|"
    )
    for model in ("tiny", "fast", "rrdbnet", "best"):
        workload = 24, partial(Demosaicer(model, device="cuda"), photo)
        (first,), (steady,) = (
            measure_throughputs([workload], 1),
            measure_throughputs([workload], 3 * round_count),
        )
        print(f"| `{model}` | {steady:.0f} | {24 / first:.2f} |", flush=True)

    clip = Clip.of(
        [replace(photo, samples=photo.samples[2 * i :, 4 * i :][:2160, :3840]) for i in range(FRAME_COUNT)]
    )
    print("\n| 4K video | Frames a second |\n|---|---|")
    for model in ("fast", "motion"):
        times = [time.perf_counter() for _ in Demosaicer(model, device="cuda").video(clip)]
        # The first frames create cuDNN's plans, and the last ones need no first pass.
        steady_times = times[6:-3]
        print(f"| `{model}` | {1 / np.mean(np.diff(steady_times)):.1f} |", flush=True)
