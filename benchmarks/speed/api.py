"""Times the API within one process, against demosaicnet, colour-demosaicing and a large convolution."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

Workload = tuple[float, Callable[[], object]]
"""A size in megapixels, and a function that processes that many."""


def measure_throughputs(candidates: list[Workload], round_count: int) -> list[float]:
    """Return the best megapixels per second of each of `candidates`, over interleaved round_count."""

    def measure_throughput(megapixels: float, function: Callable[[], object]) -> float:
        started = time.perf_counter()
        function()
        return megapixels / (time.perf_counter() - started)

    results = [[measure_throughput(*candidate) for candidate in candidates] for _ in range(round_count)]
    return [max(runs) for runs in zip(*results, strict=True)]


def create_demosaicnet_workloads() -> list[Workload]:
    """Return a workload for each tile size, counting only demosaicnet's output pixels."""
    import demosaicnet
    import torch

    # Its weight file is too old for torch to read safely, and its speed does not depend on the values.
    untrained = demosaicnet.BayerDemosaick(pretrained=False)
    network = torch.inference_mode()(untrained.to(memory_format=torch.channels_last))
    tiles = [
        torch.rand(1, 3, tile_size, tile_size).to(memory_format=torch.channels_last)
        for tile_size in (256, 384, 512, 768)
    ]
    return [(network(tile)[0, 0].numel() / 1e6, partial(network, tile)) for tile in tiles]


def time_api(directory: Path, round_count: int) -> None:
    from demosaic_cli import configure_allocator

    # Before torch starts its threads. The peers run in this process, under the same setting.
    configure_allocator()

    import colour_demosaicing
    import numpy as np

    from demosaic_cli import Demosaicer, Mosaic, Settings
    from demosaic_cli.bench.simulate import sample_cfa
    from demosaic_cli.bench.synthetic import generate_scene

    samples = sample_cfa(np.tile(generate_scene(500, 750), (4, 4, 1)), "RGGB")
    mosaic, megapixels = Mosaic(samples, "RGGB"), samples.size / 1e6
    peers = dict.fromkeys(("fast", "rrdbnet", "best"), ("demosaicnet", create_demosaicnet_workloads()))
    for model, name in {"bilinear": "bilinear", "malvar": "Malvar2004"}.items():
        peer_function = partial(getattr(colour_demosaicing, f"demosaicing_CFA_Bayer_{name}"), samples / 255)
        peers[model] = "colour-demosaicing", [(megapixels, peer_function)]
    print(
        f"\n| {megapixels:g} MP of 8-bit sRGB | MP/s | Peer | Its MP/s | Ratio | In float32 |\n{'|---' * 6}|"
    )
    for model, (peer, peer_workloads) in peers.items():
        demosaicers = (
            Demosaicer(model, device="cpu", precision=precision) for precision in ("auto", "float32")
        )
        workloads = [
            (megapixels, partial(demosaicer, mosaic, Settings(depth=8))) for demosaicer in demosaicers
        ]
        auto_speed, float32_speed, *peer_speeds = measure_throughputs(
            [*workloads, *peer_workloads], 2 * round_count
        )
        peer_speed = max(peer_speeds)
        print(
            f"| `{model}` | {auto_speed:.1f} | {peer} | {peer_speed:.1f} | "
            f"{auto_speed / peer_speed:.1f} | {float32_speed / peer_speed:.1f} |"
        )


def time_convolutions(directory: Path, round_count: int) -> None:
    """Print the convolution throughput of `fast` on one core, as when it processes a tile."""
    import torch

    from demosaic_cli import Demosaicer, configure_allocator
    from demosaic_cli.engine.device import move_to_device
    from demosaic_cli.methods.layers.conv import Conv
    from demosaic_cli.methods.layers.quantized import QuantizedConv2d

    def measure_gops(network: torch.nn.Module, *inputs: object) -> float:
        """Return the GOP/s of the `Conv` layers of `network`, in the fastest pass."""
        operation_counts, durations = [], []

        def record_layer(layer: Conv, inputs: object, output: torch.Tensor) -> None:
            durations[-1] += time.perf_counter()
            operation_counts.append(2 * layer.weight[0].numel() * output.numel())

        def measure_pass() -> float:
            operation_counts.clear()
            durations.clear()
            network(*inputs)
            return sum(operation_counts) / sum(durations) / 1e9

        with torch.inference_mode():
            for layer in (module for module in network.modules() if isinstance(module, Conv)):
                layer.register_forward_pre_hook(lambda *_: durations.append(-time.perf_counter()))
                layer.register_forward_hook(record_layer)
            return max(measure_pass() for _ in range(5 * round_count))

    configure_allocator()
    torch.set_num_threads(1)
    print("\n| Convolutions, in GOP/s | `fast` | 128 channels, 3×3 | Ratio |\n|---|---|---|---|")
    for precision in ("auto", "bfloat16", "float32"):
        fast = Demosaicer("fast", device="cpu", precision=precision)
        tile_size = round(fast.tiler.get_tile_size(fast.runner) / 8) * 8 + 2 * fast.spec.halo
        layer, dtype = (
            (QuantizedConv2d, torch.uint8) if fast.runner.mode.use_int8 else (Conv, fast.runner.mode.dtype)
        )
        features = (255 * torch.rand(1, 128, 128, 128)).to(dtype, memory_format=torch.channels_last)
        reference_rate = measure_gops(move_to_device(layer(128, 128), fast.runner.device), features)
        model_rate = measure_gops(
            fast.runner.network, torch.rand(1, 1, tile_size, tile_size), fast.runner.mode
        )
        print(
            f"| {str(dtype).removeprefix('torch.')} | {model_rate:.0f} | {reference_rate:.0f} | "
            f"{model_rate / reference_rate:.2f} |"
        )
