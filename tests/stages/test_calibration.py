"""Dark frames, flat fields and photometry."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from astropy.io import fits

from demosaic_cli import DemosaicError, InputOptions, open_clip
from demosaic_cli.bench.simulate import sample_cfa

SHAPE = (96, 120)
SENSITIVITY = np.array([0.5, 1, 0.65])


class SimulatedSensor:
    """A sensor with vignetting, uneven response, a pedestal, dark current, hot pixels and one stuck pixel."""

    def __init__(self, pattern):
        self.pattern, self.rng = pattern, np.random.default_rng(0)
        rows, columns = np.indices(SHAPE) / np.reshape(SHAPE, (2, 1, 1)) - 0.5
        response = (1 - rows**2 - columns**2) * self.rng.normal(1, 0.02, SHAPE)
        self.response = response / response.mean()
        self.dark_current = self.rng.exponential(60, SHAPE) + 9000 * (self.rng.random(SHAPE) < 0.005)

    def expose_frame(self, rgb, duration=1.0):
        signal = sample_cfa(np.broadcast_to(rgb, (*SHAPE, 3)), self.pattern) * self.response
        samples = 1000 + signal + duration * self.dark_current + self.rng.normal(0, 3, SHAPE)
        return np.rint(samples).clip(0, 65535).astype(np.uint16)


def write_fits(path, samples, pattern="RGGB"):
    Path(path).parent.mkdir(exist_ok=True)
    fits.writeto(path, samples, fits.Header({"BAYERPAT": pattern, "ROWORDER": "TOP-DOWN"}))


def read_calibrated(path, **options):
    return open_clip(path, options=InputOptions(**options)).probes[0]


@pytest.fixture
def radiance(scene):
    return (scene[: SHAPE[0], : SHAPE[1]] / 255) ** 2.2 * SENSITIVITY * 50000


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("flat_duration", [0, 1])
def test_calibrated_fits_scores_within_1_db_of_a_clean_frame(run_cli, radiance, flat_duration):
    sensor = SimulatedSensor("RGGB")
    write_fits("clean.fits", np.rint(sample_cfa(radiance, "RGGB")).astype(np.uint16))
    write_fits("light.fits", sensor.expose_frame(radiance))
    for index in range(4):
        write_fits(f"darks/{index}.fits", sensor.expose_frame(0))
        write_fits(f"flats/{index}.fits", sensor.expose_frame([9000, 30000, 25000], flat_duration))
    errors = []
    for name, *flags in (["clean"], ["light", "--dark", "darks", "--flat", "flats"]):
        run_cli("photo", f"{name}.fits", "-o", f"{name}.tif", "--color", "camera", "--bits", 16, *flags)
        errors.append(np.mean((tifffile.imread(f"{name}.tif") - radiance) ** 2))
    assert 10 * np.log10(errors[1] / errors[0]) < 0.1


@pytest.mark.parametrize("pattern", ["GBRG", "xtrans", "quad-bggr"])
@pytest.mark.parametrize("layout", ["png", "stack", "normalized", "headerless"])
def test_calibration_frames_may_have_any_format(radiance, pattern, layout):
    sensor = SimulatedSensor(pattern)
    sensor.expose_frame(radiance).tofile("light.raw")
    dark, flat = sensor.expose_frame(0), sensor.expose_frame([9000, 30000, 25000])
    suffix = {"png": "png", "headerless": "raw"}.get(layout, "tif")
    if layout == "normalized":
        dark, flat = np.float32(dark / 65535), np.float32((flat - dark) / 20000)
    for path, samples in ((f"dark.{suffix}", dark), (f"flat.{suffix}", flat)):
        if suffix == "tif":
            tifffile.imwrite(path, np.stack([samples] * 2) if layout == "stack" else samples)
        else:
            cv2.imwrite(path, samples) if suffix == "png" else samples.tofile(path)
    options = {"size": SHAPE[::-1], "bits": 16, "pattern": pattern}
    frame = read_calibrated("light.raw", dark=f"dark.{suffix}", flat=f"flat.{suffix}", **options)
    assert np.allclose(frame.samples, sample_cfa(radiance, pattern), rtol=0.004, atol=30)


def test_clipped_highlights_stay_clipped_and_stuck_pixels_are_interpolated():
    sensor, rgb = SimulatedSensor("RGGB"), np.full((*SHAPE, 3), 5000)
    sensor.dark_current[10, 10] = rgb[40:56, 52:68] = 100_000
    for name, samples in {"light": rgb, "dark": 0, "flat": 30000}.items():
        write_fits(f"{name}.fits", sensor.expose_frame(samples))
    frame = read_calibrated("light.fits", dark="dark.fits", flat="flat.fits")
    assert frame.samples[44:52, 56:64].min() >= frame.white
    assert frame.samples[10, 10] == pytest.approx(5000, rel=0.01)


def test_flat_divides_srgb_samples_in_linear_light():
    response = np.linspace(0.5, 1.5, 64) * np.ones((8, 1))
    for name, level in {"light": 0.02, "flat": 0.6, "expected": 0.02 / response}.items():
        cv2.imwrite(f"{name}.png", np.uint8(np.rint(255 * (1.055 * (level * response) ** (1 / 2.4) - 0.055))))
    frame = read_calibrated("light.png", pattern="RGGB", flat="flat.png")
    assert np.allclose(frame.samples, cv2.imread("expected.png", cv2.IMREAD_GRAYSCALE), atol=1.5)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"dark": "small.fits"}, "small.fits: --dark must be 120x96 RGGB, .* got 8x8"),
        ({"flat": "other.fits"}, "other.fits: --flat must be .* got 120x96 BGGR"),
        ({"dark": "light.fits", "flat": "light.fits"}, "--flat must be brighter"),
        ({"dark": "missing.fits"}, "missing.fits: No such file"),
    ],
)
def test_unsuitable_calibration_frames_are_rejected(options, expected_message):
    samples = np.full(SHAPE, 1000, np.uint16)
    write_fits("light.fits", samples)
    write_fits("small.fits", samples[:8, :8])
    write_fits("other.fits", samples, "BGGR")
    with pytest.raises(DemosaicError, match=expected_message):
        read_calibrated("light.fits", **options)
