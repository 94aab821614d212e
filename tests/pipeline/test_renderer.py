"""Streaming output, memory use and optimizations of the renderer."""

import gc
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch

from demosaic_cli import Box, Clip, Demosaicer, Mosaic, Settings, demosaic
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.errors import DemosaicError
from demosaic_cli.io.writers.formats import WriteOptions
from demosaic_cli.io.writers.image import write_strips
from demosaic_cli.stages.plan import ProcessingPlan
from tests.helpers import read_rgb


@pytest.mark.parametrize("suffix", ["tiff", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_streamed_output_equals_in_memory_output(orientation, suffix, run_cli, make_dng):
    path = make_dng(orientation=orientation, crop=Box(3, 5, 141, 171))
    run_cli("photo", path, "-m", "malvar", "--tile", 48, "-o", f"a.{suffix}")
    assert np.array_equal(read_rgb(f"a.{suffix}"), demosaic(path, "malvar", tile=48).pixels)


def test_jpeg_is_independent_of_strip_height(run_cli, make_dng):
    path = make_dng()
    for tile in (48, 4096):
        run_cli("photo", path, "-m", "malvar", "--tile", tile, "-o", f"{tile}.jpg")
    assert np.abs(read_rgb("48.jpg").astype(int) - read_rgb("4096.jpg")).mean() < 0.01


def test_streaming_does_not_allocate_the_full_image(tmp_path):
    clip = Clip.of([Mosaic(np.zeros((6000, 1000), np.uint8), "RGGB")])
    (renderer,) = Demosaicer("bilinear", tile=100).create_renderers(clip, None, None, None)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    tracemalloc.start()
    with renderer.render_strips() as image:
        write_strips(image, tmp_path / "a.tiff", False, WriteOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    torch.set_num_threads(thread_count)
    assert peak < tifffile.imread(tmp_path / "a.tiff").nbytes / 4


@pytest.mark.parametrize("model", ["fast", "motion"])
def test_frames_are_freed_without_the_cycle_collector(model, load_demosaicer):
    """Require reference counting alone to free frames, since the CLI raises the GC threshold."""

    def measure_peak_bytes(length):
        mosaics = (Mosaic(np.zeros((128, 128), np.uint16), "RGGB") for _ in range(length))
        tracemalloc.start()
        for _ in load_demosaicer(model).video(
            Clip(length, lambda indices: mosaics, [Mosaic(np.zeros((128, 128), np.uint16), "RGGB")])
        ):
            pass
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(6)
    gc.disable()
    try:
        assert measure_peak_bytes(40) < 1.5 * measure_peak_bytes(8)
    finally:
        gc.enable()


def test_error_in_a_late_tile_leaves_no_file(run_cli, make_dng, monkeypatch):
    postprocess_tile, remaining_calls = ProcessingPlan.postprocess_tile, iter(range(12))

    def fail_after_limit(*arguments):
        if next(remaining_calls, None) is None:
            raise DemosaicError("broken")
        return postprocess_tile(*arguments)

    monkeypatch.setattr(ProcessingPlan, "postprocess_tile", fail_after_limit)
    assert "broken" in run_cli("photo", make_dng(), "--tile", 48, "-o", "out/a.tiff", status=1).stderr
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("color", ["srgb", "linear", "camera"])
def test_omitting_the_srgb_round_trip_preserves_output(color, load_demosaicer, scene, monkeypatch):
    mosaic, settings = replace(Mosaic(sample_cfa(scene, "GRBG"), "GRBG"), black=4, white=240), Settings(color)
    optimized = load_demosaicer("malvar")(mosaic, settings).pixels
    monkeypatch.setattr("demosaic_cli.stages.plan.omit_srgb_round_trip", tuple)
    assert np.abs(load_demosaicer("malvar")(mosaic, settings).pixels.astype(int) - optimized).max() <= 1
