import numpy as np
import pytest

from demosaic_cli import Clip, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_clip


def test_ensemble_does_not_change_a_symmetric_filter(load_demosaicer, scene):
    mosaic = simulate_mosaic(scene[:51, :77], PROTOCOLS["sensor"], "GBRG")
    single, averaged = (
        load_demosaicer("malvar", ensemble=ensemble, tile=32)(mosaic).pixels for ensemble in (False, True)
    )
    assert np.abs(single.astype(int) - averaged).max() <= 2


@pytest.mark.parametrize(
    ("model", "protocol"), [("fast", "srgb"), ("motion", "srgb"), ("fast-denoise", "noisy")]
)
def test_ensemble_improves_network_psnr(model, protocol, load_demosaicer):
    frames = generate_clip(3, 64, 96)
    clip = Clip.of(
        [simulate_mosaic(frame, PROTOCOLS[protocol], seed=seed) for seed, frame in enumerate(frames)]
    )
    single, averaged = (
        compute_psnr(
            next(load_demosaicer(model, ensemble=ensemble).video(clip, Settings(depth=8))).pixels, frames[0]
        ).psnr
        for ensemble in (False, True)
    )
    assert averaged > single
