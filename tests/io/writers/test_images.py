"""What every image format guarantees, and the options of JPEG."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, Base
from PIL.TiffImagePlugin import IFDRational

from demosaic_cli import CameraProfile, RgbImage, write_image
from demosaic_cli.core.image import StripImage, StripStream
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.writers import tiff
from demosaic_cli.io.writers.fingerprint import read_fingerprint
from demosaic_cli.io.writers.formats import FORMATS, WriteOptions
from demosaic_cli.io.writers.image import write_strips
from tests.helpers import limit_file_size, require_program, run_exiftool

FINGERPRINT = "0123456789abcdef" * 2
METADATA = ExifMetadata(
    {Base.Make: "Acme", Base.Model: "One", Base.Artist: "Zoë"},
    {Base.ExposureTime: 0.004, Base.ExposureBiasValue: -0.5, Base.LensSpecification: (24, 70, 2.8, 4)}
    | {Base.RecommendedExposureIndex: 100},
    {Base.BodySerialNumber: "SN12345"},
    {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (48, 30, 0), GPS.GPSProcessingMethod: b"ASCII\0\0\0GPS"}
    | {GPS.GPSVersionID: bytes(4), GPS.GPSAltitude: IFDRational(0, 0)},
    owner_name="Private Owner",
    fingerprint=FINGERPRINT,
)


def create_image(name, height=70, width=90):
    """Return noise in the default depth and color space of the format `name`."""
    values, depth = np.random.default_rng(0).random((height, width, 3)), FORMATS[name].depths[0]
    pixels = values.astype(np.float32) if depth == 32 else (values * 2**depth).astype(f"uint{depth}")
    return RgbImage(pixels, FORMATS[name].default_color, profile=CameraProfile(metadata=METADATA))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.9999])
def test_full_disk_is_an_error_and_keeps_the_previous_file(tmp_path, name, fraction):
    image, path = create_image(name), tmp_path / f"a.{name}"
    write_image(image, path)
    previous = path.read_bytes()
    with pytest.raises(FileError, match="File too large"), limit_file_size(int(len(previous) * fraction)):
        write_image(image, path, overwrite=True)
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [previous]


@pytest.mark.parametrize("name", FORMATS)
def test_fingerprint_is_stored_even_without_metadata(tmp_path, name):
    image, path = create_image(name), tmp_path / f"a.{name}"
    assert read_fingerprint(path) is None
    write_image(image, path, metadata="none")
    assert read_fingerprint(path) == FINGERPRINT
    assert b"Acme" not in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"demosaic\0", b"software\0")[:20])
    assert read_fingerprint(path) is None
    write_image(RgbImage(image.pixels, image.color), path, overwrite=True)
    assert read_fingerprint(path) is None


def test_unique_id_of_a_camera_is_no_fingerprint(tmp_path):
    write_image(create_image("dng"), path := tmp_path / "a.dng")
    path.write_bytes(path.read_bytes().replace(b"demosaic\0", b"firmware\0"))
    assert read_fingerprint(path) is None


@pytest.mark.parametrize("name", FORMATS)
def test_owner_and_serial_number_are_private(tmp_path, name):
    write_image(create_image(name), path := tmp_path / f"a.{name}")
    assert b"Private Owner" not in path.read_bytes()
    assert b"SN12345" not in path.read_bytes()


@require_program("exiftool")
@pytest.mark.parametrize("name", ["tiff", "png", "jpg", "dng"])
def test_exiftool_validates_the_file(tmp_path, name):
    write_image(create_image(name), path := tmp_path / f"a.{name}", metadata="all")
    tags = run_exiftool(path, "-validate", "-warning", "-OwnerName", "-LensInfo")
    assert tags["Validate"] == "0 0 0", tags["Warning"]
    assert (tags["OwnerName"], tags["LensInfo"]) == ("Private Owner", "24 70 2.8 4")


def test_bigtiff_keeps_its_exif(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "_MAX_CLASSIC_TIFF_BYTES", 0)
    write_image(create_image("tiff"), path := tmp_path / "a.tiff", metadata="all")
    with tifffile.TiffFile(path) as file:
        assert file.is_bigtiff
        assert file.pages.first.tags["GPSTag"].value["GPSLatitudeRef"] == "N"
    assert read_fingerprint(path) == FINGERPRINT


@pytest.mark.parametrize("name", FORMATS)
def test_strip_heights_do_not_change_the_file(tmp_path, name):
    image = create_image(name, 600, 20)
    pixels = StripStream.from_array(image.pixels)._replace(strips=np.split(image.pixels, [1, 100, 130, 599]))
    write_strips(
        StripImage(pixels, image.color, image.profile), tmp_path / f"a.{name}", False, WriteOptions()
    )
    write_image(image, tmp_path / f"b.{name}")
    assert (tmp_path / f"a.{name}").read_bytes() == (tmp_path / f"b.{name}").read_bytes()


@given(st.sets(st.integers(1, 29)), st.integers(1, 40))
def test_rows_are_regrouped_in_order(boundaries, row_count):
    rows = np.arange(30)
    stream = StripStream(rows.shape, rows.dtype, np.split(rows, sorted(boundaries)))
    expected = [rows[top : top + row_count].tolist() for top in range(0, 30, row_count)]
    assert [strip.tolist() for strip in stream.regroup_rows(row_count).strips] == expected


def test_jpeg_quality_sets_the_quantization(tmp_path):
    steps = []
    for quality in (50, None, 100):
        write_image(create_image("jpg"), path := tmp_path / f"{quality}.jpg", quality=quality)
        with Image.open(path) as image:
            steps.append(image.quantization[0][0])
    assert steps == [16, 2, 1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("jpg", {"quality": 0}),
        ("png", {"quality": 90}),
        ("dng", {"quality": 90}),
        ("tiff", {"compression": "jxl"}),
    ],
)
def test_option_that_does_not_apply_is_rejected(tmp_path, name, options):
    with pytest.raises(SettingError, match=next(iter(options))):
        write_image(create_image(name), Path(tmp_path, f"a.{name}"), **options)
