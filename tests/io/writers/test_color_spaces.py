"""The color spaces for grading, against the values that their standards publish."""

import io

import numpy as np
import OpenEXR
import pytest
import tifffile
import torch
from PIL import Image, ImageCms

from demosaic_cli import demosaic, write_image
from demosaic_cli.color.curves import create_transfer_function
from demosaic_cli.color.spaces import SPACES
from demosaic_cli.io.writers.icc import create_icc_profile

SRGB_TO_AP1 = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]])
SRGB_TO_REC2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


@pytest.mark.parametrize(("color", "expected"), [("acescg", SRGB_TO_AP1), ("rec2020", SRGB_TO_REC2020)])
def test_primaries(color, expected):
    assert SPACES[color].from_srgb == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("color", "expected"),
    [("acescct", [0.0729055, 0.0834458, 0.4135884, 0.5547945]), ("rec709", [0, 0.0045, 0.4088, 1])],
)
def test_curve_at_black_shadow_middle_gray_and_white(color, expected):
    encoded = create_transfer_function(SPACES[color].curve).encode(torch.tensor([0, 0.001, 0.18, 1]))
    assert encoded.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("color", SPACES)
def test_curve_is_inverted_below_black_and_above_white(color):
    curve, linear = (
        create_transfer_function(SPACES[color].curve),
        torch.tensor([-0.01, 0, 0.005, 0.02, 1, 50]),
    )
    assert curve.decode(curve.encode(linear)).tolist() == pytest.approx(linear.tolist(), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("color", ["rec709", "rec2020", "acescg", "acescct"])
def test_icc_profile_converts_back_to_srgb(color):
    linear, space = np.array([0.5, 0.3, 0.15]), SPACES[color]
    encoded = create_transfer_function(space.curve).encode(torch.tensor(space.from_srgb @ linear))
    image = Image.new("RGB", (1, 1), tuple(encoded.mul(255).round().int().tolist()))
    profile = ImageCms.ImageCmsProfile(io.BytesIO(create_icc_profile(color)))
    converted = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"))
    assert converted.getpixel((0, 0)) == pytest.approx((188, 149, 108), abs=3)


def test_log_and_exr_convert_back_to_linear_with_values_above_white(tmp_path, make_dng):
    source = make_dng()

    def develop(color, depth):
        return demosaic(source, "malvar", color=color, depth=depth, exposure=2)

    linear = develop("linear", 32).pixels
    assert linear.max() > 2
    expected = linear @ SPACES["acescg"].from_srgb.T
    write_image(develop("acescct", 16), tmp_path / "a.tiff")
    code = tifffile.imread(tmp_path / "a.tiff") / 65535
    decoded = np.where(
        code > 0.155251141552511, 2 ** (code * 17.52 - 9.72), (code - 0.0729055342) / 10.5402377
    )
    np.testing.assert_allclose(decoded[code > 0], expected[code > 0], rtol=1e-4, atol=2e-6)
    for color in ("linear", "acescg", "rec2020"):
        write_image(develop(color, 32), path := tmp_path / f"{color}.exr")
        pixels = OpenEXR.File(str(path)).channels()["RGB"].pixels
        np.testing.assert_allclose(pixels, linear @ SPACES[color].from_srgb.T, rtol=5e-4, atol=2e-6)
