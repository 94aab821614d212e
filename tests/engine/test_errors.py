"""Errors while a model runs."""

import numpy as np
import pytest
import torch

from demosaic_cli import Demosaicer, DemosaicError, Mosaic, Settings
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic

SENSOR = PROTOCOLS["sensor"]


def test_out_of_memory_halves_the_tile(scene, load_demosaicer):
    demosaicer, mosaic = Demosaicer("malvar", tile=256), Mosaic(sample_cfa(scene, "RGGB"), "RGGB")
    max_input_size = 100

    def simulate_out_of_memory(module, inputs):
        if max(inputs[0].shape) > max_input_size:
            raise torch.OutOfMemoryError

    demosaicer.runner.network.register_forward_pre_hook(simulate_out_of_memory)
    assert (
        np.abs(
            demosaicer(mosaic).pixels.astype(int) - load_demosaicer("malvar")(mosaic, Settings()).pixels
        ).max()
        <= 1
    )
    assert demosaicer.tiler.size == 64
    max_input_size = 1
    with pytest.raises(DemosaicError, match="out of memory"):
        demosaicer(mosaic)


def test_non_finite_output_raises_an_error(scene):
    demosaicer = Demosaicer("fast")
    demosaicer.runner.network.body.tail.weight.data.fill_(torch.nan)
    with pytest.raises(DemosaicError, match="not finite"):
        demosaicer(simulate_mosaic(scene, SENSOR))
