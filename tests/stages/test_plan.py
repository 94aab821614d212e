"""Planning and running stages."""

import weakref

import numpy as np
import pytest
from torch.nn.functional import avg_pool2d

from demosaic_cli import Demosaicer, Mosaic, Settings
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.stages import levels, plan
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage
from demosaic_cli.stages.rendering import highlights

BLUR_RADIUS = 3


class BoxBlur(Stage):
    def get_source_box(self, box):
        return box.expand_by(BLUR_RADIUS)

    def process_tile(self, tile, box):
        return avg_pool2d(tile.values, 2 * BLUR_RADIUS + 1, stride=1)


@pytest.fixture
def mosaic():
    return Mosaic(np.random.default_rng(0).integers(0, 256, (51, 77), np.uint8), "GBRG", transfer="srgb")


def test_rgb_stage_with_a_halo_gives_the_same_result_tiled_and_untiled(mosaic, monkeypatch):
    unblurred = Demosaicer("malvar")(mosaic).pixels.astype(int)
    monkeypatch.setattr(plan, "RGB_PLANNERS", (lambda analysis: [BoxBlur()], *plan.RGB_PLANNERS))
    tiled, untiled = (Demosaicer("malvar", tile=size)(mosaic).pixels.astype(int) for size in (16, 256))
    assert np.abs(tiled - untiled).max() <= 1
    assert untiled.shape == unblurred.shape
    assert untiled.std() < unblurred.std() / 2


def test_identity_stages_are_omitted(mosaic):
    identity, converted = (
        plan.create_processing_plan(ClipAnalysis([mosaic], settings, is_learned=True)).get_stages(mosaic)
        for settings in (Settings(), Settings(color="prophoto"))
    )
    assert identity[1] == []
    # Clipping is not an identity, since samples can exceed the white level.
    modules = [type(stage).__module__ for stage in identity[0]]
    assert modules == [levels.__name__, highlights.__name__]
    assert converted[1]


def test_color_tone_and_encoding_merge_into_two_stages(mosaic):
    analysis = ClipAnalysis([mosaic], Settings(exposure=1, tone="standard"), is_learned=True)
    _, rgb_stages = plan.create_processing_plan(analysis).get_stages(mosaic)
    assert [type(stage).__name__ for stage in rgb_stages] == ["Decode", "ApplyColorMatrix", "ApplyToneCurves"]


def test_plan_does_not_keep_frames_alive(scene):
    probe, frame = (simulate_mosaic(scene, PROTOCOLS["sensor"]) for _ in range(2))
    processing_plan = plan.create_processing_plan(
        ClipAnalysis([probe], Settings(exposure=-1), is_learned=True)
    )
    processing_plan.get_stages(frame)
    reference = weakref.ref(frame)
    del frame
    assert reference() is None
