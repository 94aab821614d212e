"""EXR and FITS output, as the OpenEXR and astropy readers see it."""

from fractions import Fraction

import numpy as np
import OpenEXR
import pytest
from astropy.io import fits
from PIL.ExifTags import Base

from demosaic_cli import CameraProfile, RgbImage, write_image
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.errors import FileError

PIXELS = np.random.default_rng(0).normal(1, 2, (71, 9, 3)).astype(np.float32)


def write_pixels(path, pixels=PIXELS, color="linear", choice="safe", **metadata):
    profile = CameraProfile(metadata=ExifMetadata(**metadata))
    write_image(RgbImage(pixels, color, profile=profile), path, metadata=choice)
    return str(path)


def test_exr_is_half_float_with_chromaticities_and_clip_tags(tmp_path):
    clip_tags = {"timecode": "01:02:03;04", "reel_name": "A001 é", "frame_rate": Fraction(30000, 1001)}
    exr = OpenEXR.File(
        write_pixels(tmp_path / "a.exr", color="acescg", exif={Base.FNumber: 4.0}, **clip_tags)
    )
    header, code = exr.header(), exr.header()["timeCode"]
    assert np.array_equal(exr.channels()["RGB"].pixels, PIXELS.astype(np.float16))
    expected = (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, 0.32168, 0.33767)
    assert header["chromaticities"] == pytest.approx(expected)
    assert (code.hours, code.minutes, code.seconds, code.frame, code.dropFrame) == (1, 2, 3, 4, True)
    assert header["framesPerSecond"] == Fraction(30000, 1001)
    assert (header["reelName"], header["aperture"]) == ("A001 é", 4)


def test_exr_has_no_infinity_and_no_log_values(tmp_path):
    exr = OpenEXR.File(write_pixels(tmp_path / "a.exr", PIXELS * 1e6))
    assert np.abs(exr.channels()["RGB"].pixels).max() == 65504
    with pytest.raises(FileError, match="use acescg"):
        write_pixels(tmp_path / "b.exr", color="acescct")


@pytest.mark.parametrize("pixels", [PIXELS, (PIXELS.clip(0, 1) * 65535).astype(np.uint16)], ids=["32", "16"])
@pytest.mark.parametrize("row_order", [None, "BOTTOM-UP"])
def test_fits_has_exact_planes_in_the_row_order_of_its_source(tmp_path, pixels, row_order):
    cards = (("ROWORDER", row_order, ""),) if row_order else ()
    with fits.open(write_pixels(tmp_path / "a.fits", pixels, fits_cards=cards)) as file:
        file.verify("exception")
        assert file[0].header["ROWORDER"] == (row_order or "TOP-DOWN")
        assert np.array_equal(file[0].data, (pixels[::-1] if row_order else pixels).transpose(2, 0, 1))


def test_fits_keeps_the_header_without_stale_or_private_cards(tmp_path):
    kept = {
        "OBJECT": "M 31",
        "EXPTIME": 120.0,
        "CRPIX1": 4.5,
        "ESO DET CHIP": "A",
        "NOTES": "long " * 30 + "end",
    }
    stale = {"BITPIX": 16, "NAXIS": 2, "BZERO": 32768, "BAYERPAT": "RGGB", "XBAYROFF": 1, "CHECKSUM": "0"}
    others = {"SITELAT": 48.5, "OBSERVER": "Zoë", "CCD-TEMP": float("nan")}
    cards = [(key, value, "a comment") for key, value in (stale | kept | others).items()]
    cards += [("HISTORY", "first", ""), ("HISTORY", "second", "")]
    header = fits.getheader(write_pixels(tmp_path / "a.fits", fits_cards=tuple(cards)))
    assert {key: header[key] for key in kept} == kept
    assert (header["BITPIX"], header["NAXIS"], header["OBSERVER"]) == (-32, 3, "Zo?")
    assert (header.comments["OBJECT"], list(header["HISTORY"])) == ("a comment", ["first", "second"])
    assert not {"BZERO", "BAYERPAT", "XBAYROFF", "CHECKSUM", "SITELAT"} & set(header)
    assert fits.getval(write_pixels(tmp_path / "b.fits", choice="all", fits_cards=cards), "SITELAT") == 48.5


@pytest.mark.parametrize("source_width", [9, 18])
def test_fits_keeps_world_coordinates_only_at_the_size_of_its_source(tmp_path, source_width):
    cards = [(key, 1.5, "") for key in ("CRPIX1", "CD1_2", "A_0_2", "XPIXSZ", "RA")]
    path = write_pixels(tmp_path / "a.fits", fits_cards=(("NAXIS1", source_width, ""), *cards))
    assert [key in fits.getheader(path) for key, *_ in cards] == [source_width == 9] * 4 + [True]


def test_fits_of_a_camera_file_has_its_exposure(tmp_path):
    exif = {Base.ExposureTime: 30.0, Base.DateTimeOriginal: "2026:03:04 05:06:07"}
    header = fits.getheader(write_pixels(tmp_path / "a.fits", ifd0={Base.Model: "One"}, exif=exif))
    assert [header[key] for key in ("INSTRUME", "EXPTIME", "DATE-LOC")] == ["One", 30, "2026-03-04T05:06:07"]
