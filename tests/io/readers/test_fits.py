"""FITS images and cubes."""

import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits

from demosaic_cli import demosaic, open_clip
from demosaic_cli.core.cfa import NAMED_PATTERNS, CfaPattern
from demosaic_cli.errors import FileError
from tests.io.readers.containers import MOSAICS_12_BIT, encode_ser, read_clip, read_samples

MOSAIC = MOSAICS_12_BIT[0]


@pytest.fixture
def write_fits(tmp_path):
    def write_file(data, name="a.fits", **cards):
        fits.writeto(
            tmp_path / name, data, fits.Header([(key, value, key.lower()) for key, value in cards.items()])
        )
        return tmp_path / name

    return write_file


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "f4", "f8"])
def test_every_sample_type_keeps_its_values(write_fits, dtype):
    expected = MOSAICS_12_BIT >> 4
    assert np.array_equal(read_samples(write_fits(expected.astype(dtype), BAYERPAT="RGGB")), expected)


def test_undefined_samples_are_zero(write_fits):
    assert np.array_equal(read_samples(write_fits(np.array([[np.nan, 1], [np.inf, 2]]))), [[[0, 1], [0, 2]]])


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"BAYERPAT": " rggb"}, "RGGB"),
        ({"BAYERPAT": "RGGB", "XBAYROFF": 1}, "GRBG"),
        ({"BAYERPAT": "RGGB", "YBAYROFF": 3.0}, "GBRG"),
        ({"BAYERPAT": "RGGB", "XBAYROFF": "1", "YBAYROFF": -1}, "BGGR"),
        ({"BAYERPAT": str(NAMED_PATTERNS["xtrans"])}, NAMED_PATTERNS["xtrans"]),
        ({"BAYERPAT": "NONE"}, None),
    ],
)
def test_pattern_follows_the_offsets(write_fits, cards, expected):
    assert read_clip(write_fits(MOSAIC, ROWORDER="TOP-DOWN", **cards))[1][0].pattern == expected


@pytest.mark.parametrize("height", [64, 63])
def test_bottom_up_rows_are_flipped(write_fits, height):
    (frame,) = read_clip(write_fits(MOSAIC[:height][::-1], BAYERPAT="RGGB", ROWORDER="BOTTOM-UP"))[1]
    assert np.array_equal(frame.samples, MOSAIC[:height])
    assert frame.pattern == "RGGB"


@pytest.mark.parametrize(
    "pattern", [CfaPattern("GRBG"), NAMED_PATTERNS["xtrans"], NAMED_PATTERNS["quad-rggb"]]
)
@pytest.mark.parametrize("step", [1, -1])
def test_missing_row_order_is_estimated(write_fits, pattern, step):
    colors = np.tile(pattern.color_indices, (32, 48))[:64, :96]
    samples = (np.array([900, 2000, 1300])[colors] + np.arange(64)[:, None] * 8).astype(np.uint16)
    stored = write_fits(samples[::step], BAYERPAT=str(pattern))
    upright = write_fits(samples, "upright.fits", BAYERPAT=str(pattern), ROWORDER="TOP-DOWN")
    (frame,) = read_clip(stored)[1]
    assert frame.profile.orientation == (1 if step == 1 else 4)
    assert np.array_equal(
        frame.pattern.color_indices, colors[::step][: pattern.period[0], : pattern.period[1]]
    )
    if pattern.family == "bayer":
        actual, expected = (
            demosaic(open_clip(path).probes[0], "bilinear", wb=(1, 1, 1)).pixels for path in (stored, upright)
        )
        assert np.abs(actual.astype(int) - expected).max() <= 1


def test_header_is_kept_despite_a_malformed_card(write_fits):
    path = write_fits(MOSAIC, OBJECT="M 31", EXPTIME=30.5, FILTER="abcdef")
    path.write_bytes(path.read_bytes().replace(b"'abcdef  '", b"L-eNhance "))
    cards = set(read_clip(path)[1][0].profile.metadata.fits_cards)
    assert cards >= {("OBJECT", "M 31", "object"), ("EXPTIME", 30.5, "exptime")}
    assert ("FILTER", "L-eNhance", "filter") in cards


@pytest.mark.parametrize("hdu_class", [fits.ImageHDU, fits.CompImageHDU])
def test_extensions_are_frames_except_masks_and_thumbnails(tmp_path, hdu_class):
    primary = fits.PrimaryHDU(header=fits.Header([("BAYERPAT", "GBRG"), ("ROWORDER", "TOP-DOWN")]))
    others = [fits.ImageHDU(MOSAIC * 0, name="MASK"), fits.ImageHDU(MOSAIC[:8, :8]), fits.BinTableHDU()]
    fits.HDUList([primary, *map(hdu_class, MOSAICS_12_BIT), *others]).writeto(tmp_path / "a.fits")
    assert np.array_equal(read_samples(tmp_path / "a.fits"), MOSAICS_12_BIT)
    assert read_clip(tmp_path / "a.fits")[1][2].pattern == "GBRG"


def test_color_images_and_unknown_patterns_are_rejected(write_fits):
    with pytest.raises(FileError, match="full-color"):
        read_clip(write_fits(MOSAICS_12_BIT))
    with pytest.raises(FileError, match=r"BAYERPAT must be .* got 'CYGM'"):
        read_clip(write_fits(MOSAIC, "b.fits", BAYERPAT="CYGM"))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("NAXIS1", 10**9, "truncated"),
        ("NAXIS2", -64, "corrupt"),
        ("NAXIS", 10**9, "corrupt"),
        ("BITPIX", 7, "corrupt"),
    ],
)
def test_invalid_header_is_rejected(write_fits, key, value, cause):
    data = bytearray((path := write_fits(MOSAIC)).read_bytes())
    offset = data.index(f"{key:8}=".encode()) + 10
    data[offset : offset + 20] = f"{value:20}".encode()
    path.write_bytes(data)
    with pytest.raises(FileError, match=cause):
        read_clip(path)


def test_other_formats_do_not_import_astropy(tmp_path):
    (tmp_path / "a.ser").write_bytes(encode_ser(MOSAICS_12_BIT, 12))
    script = "import sys, demosaic_cli; demosaic_cli.open_clip(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"astropy", "torch"} & set(modules)
