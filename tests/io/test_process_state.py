"""The API leaves the process-wide settings of other libraries unchanged."""

import subprocess
import sys

SCRIPT = """
import logging, os, sys, warnings

# Third-party imports may install their own warning filters.
import cv2, numpy, rawpy, tifffile, torch
from PIL import Image


def get_state():
    logger = logging.getLogger("tifffile")
    return {
        "pixel limit": Image.MAX_IMAGE_PIXELS,
        "warning filters": list(warnings.filters),
        "OpenCV log level": cv2.utils.logging.getLogLevel(),
        "tifffile logger": (list(logger.handlers), list(logger.filters), logger.level, logger.propagate),
        "environment": dict(os.environ),
    }


before = get_state()
from demosaic_cli import InputOptions, demosaic, open_clip, write_image

raw_path, output_directory = sys.argv[1:]
image = demosaic(raw_path, "bilinear", depth=8)
for suffix in ("png", "tiff", "jpg"):
    write_image(image, f"{output_directory}/rgb.{suffix}")
    Image.fromarray(image.pixels[..., 1]).save(mosaic_path := f"{output_directory}/mosaic.{suffix}")
    open_clip(mosaic_path, options=InputOptions("RGGB"))
print([name for name, value in get_state().items() if value != before[name]])
"""


def test_api_calls_do_not_change_library_settings(tmp_path, make_dng):
    assert subprocess.check_output([sys.executable, "-c", SCRIPT, make_dng(), tmp_path], text=True) == "[]\n"
