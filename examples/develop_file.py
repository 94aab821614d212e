"""Develop a RAW file.

python examples/develop_file.py examples/sample.dng image.png
"""

import sys

from demosaic_cli import demosaic, write_image

image = demosaic(sys.argv[1], "rrdbnet", exposure=0.3)
write_image(image, sys.argv[2])
print(image.pixels.shape, image.pixels.dtype, image.color)
