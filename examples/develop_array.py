"""Demosaic arrays, loading the model once."""

import numpy as np

from demosaic_cli import Demosaicer, Mosaic, Settings

demosaicer = Demosaicer("fast")
samples = np.tile(np.array([[1088, 2112], [2112, 576]], np.uint16), (32, 48))
mosaic = Mosaic(samples, "RGGB", black=64, white=4160)
image = demosaicer(mosaic, Settings(color="camera", depth=32))
print(image.pixels.shape, image.pixels[0, 0].round(3))
