"""A DNG's color calibration, preview and metadata."""

from fractions import Fraction

import numpy as np
import pytest
import tifffile
from PIL.ExifTags import Base

from demosaic_cli import read_raw
from demosaic_cli.color.spaces import SPACES, compute_d50_adaptation
from demosaic_cli.color.temperature import compute_white_point, convert_xy_to_xyz, estimate_temperature
from demosaic_cli.io.readers.raw.timecode import decode_timecode, encode_timecode
from tests.io.readers.raw.dng_files import quantize_values, render_linear, sample_mosaic, write_dng

TUNGSTEN_MATRIX = np.array([[0.9, -0.3, 0.0], [-0.3, 1.1, 0.3], [0.0, 0.1, 0.8]])
DAYLIGHT_MATRIX = np.array([[0.7, -0.1, -0.1], [-0.45, 1.25, 0.2], [-0.1, 0.2, 0.6]])
TWO_ILLUMINANTS = dict(
    ColorMatrix1=TUNGSTEN_MATRIX,
    CalibrationIlluminant1=17,
    ColorMatrix2=DAYLIGHT_MATRIX,
    CalibrationIlluminant2=21,
)
SRGB_TO_XYZ_D50 = SPACES["srgb"].to_xyz_d50
COLOR = np.array([0.4, 0.25, 0.05])
SAMPLES = np.full((16, 16), 1000, np.uint16)


def render_patch(path, camera_rgb, **tags):
    samples = quantize_values(sample_mosaic(np.tile(camera_rgb, (16, 16, 1))))
    return render_linear(write_dng(path / "a.dng", samples, **tags))[8, 8]


@pytest.mark.parametrize(
    ("xy", "kelvin"), [((0.44757, 0.40745), 2856), ((0.3457, 0.3585), 5003), ((0.3127, 0.329), 6504)]
)
def test_standard_illuminants(xy, kelvin):
    assert estimate_temperature(convert_xy_to_xyz(*xy)) == pytest.approx(kelvin, rel=0.005)
    np.testing.assert_allclose(compute_white_point(kelvin), convert_xy_to_xyz(*xy), atol=0.003)


@pytest.mark.parametrize(("kelvin", "tungsten_weight"), [(2500, 1), (3962, 0.5), (8000, 0)])
@pytest.mark.parametrize("is_xy", [False, True])
def test_matrices_are_interpolated_by_illuminant(tmp_path, kelvin, tungsten_weight, is_xy):
    balance, unit = np.array([1.1, 1, 0.9]), np.array([[1.05, 0.02, 0], [0, 1, 0], [0, 0.03, 0.97]])
    matrix = (
        np.diag(balance) @ unit @ (DAYLIGHT_MATRIX + tungsten_weight * (TUNGSTEN_MATRIX - DAYLIGHT_MATRIX))
    )
    white = compute_white_point(kelvin)
    neutral = matrix @ white
    camera_rgb = (
        matrix @ np.linalg.solve(compute_d50_adaptation(white), SRGB_TO_XYZ_D50 @ COLOR) / neutral.max()
    )
    tags = TWO_ILLUMINANTS | dict(AnalogBalance=balance, CameraCalibration1=unit, CameraCalibration2=unit)
    tags |= (
        dict(AsShotNeutral=None, AsShotWhiteXY=white[:2] / white.sum())
        if is_xy
        else dict(AsShotNeutral=neutral)
    )
    np.testing.assert_allclose(render_patch(tmp_path, camera_rgb, **tags), COLOR, atol=5e-4)
    profile = read_raw(tmp_path / "a.dng").profile
    np.testing.assert_allclose(profile.calibration.compute_gains(kelvin), profile.as_shot, rtol=0.002)


def test_forward_matrix_replaces_the_inverse_color_matrix(tmp_path):
    neutral = TUNGSTEN_MATRIX @ compute_white_point(2800)
    forward = dict(ForwardMatrix1=SRGB_TO_XYZ_D50, ForwardMatrix2=SPACES["prophoto"].to_xyz_d50)
    actual = render_patch(
        tmp_path, COLOR * neutral / neutral.max(), AsShotNeutral=neutral, **TWO_ILLUMINANTS, **forward
    )
    np.testing.assert_allclose(actual, COLOR, atol=3e-4)


def test_camera_calibration_for_another_profile_is_ignored(tmp_path):
    tags = dict(
        CameraCalibration1=np.array([[1, 0.2, 0], [0, 1, 0], [0, 0, 1]]), CameraCalibrationSignature="other"
    )
    np.testing.assert_allclose(render_patch(tmp_path, COLOR, **tags), COLOR, atol=3e-4)


def test_hue_saturation_table_restores_saturation(tmp_path):
    table = np.tile(np.float32([0, 1.5, 1]), 12 * 4)
    tags = dict(ProfileHueSatMapDims=(12, 4, 1), ProfileHueSatMapData1=table)
    assert np.ptp(render_patch(tmp_path, (0.3, 0.25, 0.2), **tags)) == pytest.approx(0.15, abs=0.01)
    np.testing.assert_allclose(render_patch(tmp_path, (0.2,) * 3, **tags), 0.2, atol=1e-4)


def test_baseline_exposure_offset_is_added(tmp_path):
    actual = render_patch(tmp_path, COLOR / 2, BaselineExposure=-0.5, BaselineExposureOffset=1.5)
    np.testing.assert_allclose(actual, COLOR, atol=3e-4)


@pytest.mark.parametrize("byteorder", "<>")
def test_dng_output_keeps_profile_and_frame_tags(tmp_path, run_cli, byteorder):
    table, curve = np.tile(np.float32([1, 1.25, 1]), 600), np.float32([0, 0, 0.25, 0.5, 1, 1])
    tags = dict(ProfileLookTableDims=(30, 20, 1), ProfileLookTableData=table, ProfileToneCurve=curve)
    tags |= dict(ProfileCalibrationSignature="maker", CameraCalibrationSignature="maker", ReelName="A001")
    tags |= dict(
        TimeCodes=b"\x52\x34\x56\x21\0\0\0\0", FrameRate=30000 / 1001, NoiseProfile=np.float32([0.25, 0.125])
    )
    path = write_dng(tmp_path / "a.dng", SAMPLES, options=dict(byteorder=byteorder), **tags)
    run_cli("photo", path, "-m", "bilinear", "-o", "out.dng")
    profile = read_raw("out.dng").profile
    assert (profile.metadata.timecode, profile.metadata.reel_name) == ("21:56:34;12", "A001")
    assert (profile.metadata.frame_rate, profile.noise) == (Fraction(30000, 1001), (0.25, 0.125))
    assert np.array_equal(profile.tone_curve.ravel(), curve)
    with tifffile.TiffFile("out.dng") as tiff:
        assert np.array_equal(tiff.pages.first.tags["ProfileLookTableData"].value, table)
        assert tiff.pages.first.tags["ProfileCalibrationSignature"].value == "maker"


def test_timecode_round_trip_and_invalid_digits():
    assert [decode_timecode(encode_timecode(text)) for text in ("01:02:03:04", "23:59:59;29")] == [
        "01:02:03:04",
        "23:59:59;29",
    ]
    assert decode_timecode(b"\x0f" * 8) is None and decode_timecode(b"") is None


def test_unique_camera_model_replaces_a_missing_make_and_model(tmp_path):
    path = write_dng(tmp_path / "a.dng", SAMPLES, Make=None, Model=None, UniqueCameraModel="Acme Cinema 4K")
    assert read_raw(path).profile.metadata.ifd0 == {Base.Make: "Acme", Base.Model: "Acme Cinema 4K"}


def test_lens_from_dng_tags_and_xmp(tmp_path):
    xmp = '<rdf:Description aux:Lens="Zoë &amp; Co 24-70"/>'.encode()
    exif = read_raw(
        write_dng(tmp_path / "a.dng", SAMPLES, XMP=xmp, LensInfo=(24.0, 70, 2.8, 4))
    ).profile.metadata.exif
    assert (exif[Base.LensModel], exif[Base.LensSpecification]) == ("Zoë & Co 24-70", (24, 70, 2.8, 4))


@pytest.mark.parametrize("options", [{}, dict(compression="jpeg", rowsperstrip=900), dict(compression=52546)])
def test_preview_is_downscaled_in_sensor_orientation(tmp_path, options):
    preview = dict(data=np.tile(np.uint8([200, 100, 50]), (900, 1700, 1)), photometric="rgb", **options)
    pixels = read_raw(
        write_dng(tmp_path / "a.dng", SAMPLES, preview=preview, Orientation=6)
    ).profile.preview()
    assert pixels.shape == (225, 425, 3)
    np.testing.assert_allclose(pixels[100, 100], (200, 100, 50), atol=3)


def test_adobe_rgb_preview_is_converted_to_srgb(tmp_path):
    preview = dict(
        data=np.tile(np.uint8([144, 255, 60]), (8, 8, 1)), extratags=[("PreviewColorSpace", "I", 1, 3)]
    )
    pixels = read_raw(write_dng(tmp_path / "a.dng", SAMPLES, preview=preview)).profile.preview()
    np.testing.assert_allclose(pixels[0, 0], (0, 255, 0), atol=6)


def test_missing_preview_is_none(tmp_path):
    assert read_raw(write_dng(tmp_path / "a.dng", SAMPLES)).profile.preview() is None
