"""Make sample.dng: NASA's public-domain portrait of Eileen Collins, as a simulated camera records it.

python examples/make_sample.py sample.dng
"""

import sys
from pathlib import Path

from skimage.data import astronaut

from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.io.writers.dng import write_mosaic_dng

write_mosaic_dng(simulate_mosaic(astronaut()[:320, 40:424], PROTOCOLS["sensor"]), Path(sys.argv[1]))
