from pathlib import Path

import cv2
import pytest

from demosaic_cli.bench.simulate import sample_cfa
from tests.helpers import generate_footage


@pytest.fixture
def write_frames(run_cli):
    """Return a function that writes the mosaics of `images` as f8.png, f9.png and so on."""

    def write_frames(images=None, directory="frames", pattern="RGGB", prefix="f"):
        Path(directory).mkdir()
        for number, image in enumerate(generate_footage() if images is None else images, start=8):
            cv2.imwrite(f"{directory}/{prefix}{number}.png", sample_cfa(image, pattern))
        return directory

    return write_frames
