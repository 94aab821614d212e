"""For a camera engineer: a stand-in for a camera, which writes BayerRG12p frames to standard output.

python examples/simulate_camera.py 100 |
  demosaic video - --size 320x240 --packing 12p --pattern RGGB --wb none --depth 8 -o - |
  ffplay -f rawvideo -pixel_format rgb24 -video_size 320x240 -
"""

import sys

import numpy as np

from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.bench.synthetic import generate_scene

linear_scene = (generate_scene(240, 320) / 255) ** 2.2
for index in range(int(sys.argv[1])):
    samples = np.rint(4095 * sample_cfa(np.roll(linear_scene, index, axis=1), "RGGB")).astype(int)
    even, odd = samples.reshape(-1, 2).T
    packed = np.stack([even & 255, even >> 8 | (odd & 15) << 4, odd >> 4], axis=1)
    sys.stdout.buffer.write(packed.astype(np.uint8).tobytes())
    sys.stdout.buffer.flush()
