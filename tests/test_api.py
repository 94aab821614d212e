"""The single-call API."""

import numpy as np
import pytest
import tifffile

from demosaic_cli import demosaic
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.errors import SettingError


def test_any_single_frame_file_is_read_with_its_notes(tmp_path, scene):
    tifffile.imwrite(tmp_path / "frame.tif", sample_cfa(scene, "GRBG"))
    image = demosaic(tmp_path / "frame.tif", "malvar", depth=8)
    assert compute_psnr(image.pixels[..., 1:2].repeat(3, 2), scene[..., 1:2].repeat(3, 2)).psnr > 30
    assert any("pattern" in note for note in image.notes)


def test_file_of_several_frames_is_rejected(tmp_path, scene):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([sample_cfa(scene, "GRBG")] * 2))
    with pytest.raises(SettingError, match=r"got 2; use `Demosaicer\.video`"):
        demosaic(tmp_path / "stack.tif", "malvar")
