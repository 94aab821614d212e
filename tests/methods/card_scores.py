"""The generated-scene score, which links a model card to the shipped weights."""

from functools import cache

from demosaic_cli.bench.candidates import ModelCandidate
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_scene

CARD_TOLERANCE_DB = 0.06


@cache
def measure_scene_psnr(demosaicer, protocol, pattern="RGGB"):
    """Return the PSNR of `demosaicer` on the generated scene, under the protocol named `protocol`."""
    scene = generate_scene()
    mosaic = simulate_mosaic(scene, PROTOCOLS[protocol], pattern)
    (pixels,) = ModelCandidate(demosaicer, mosaic.cfa.family).reconstruct_frames([mosaic], []).images
    return compute_psnr(pixels, scene).psnr
