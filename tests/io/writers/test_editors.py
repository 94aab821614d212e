"""Linear DNGs and metadata, as other programs read them."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL.ExifTags import GPS, Base

from demosaic_cli import demosaic, read_raw
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.core.profile import ExifMetadata
from tests.helpers import (
    REAL_FILES,
    compute_mean_difference,
    render_with_libraw,
    require_program,
    run_exiftool,
)

SUFFIXES = ["tiff", "png", "jpg", "dng"]
METADATA = ExifMetadata(
    {
        Base.Make: "Acme",
        Base.Model: "One",
        Base.Artist: "Zoë Å",
        Base.Copyright: "© 2026",
    },
    {Base.DateTimeOriginal: "2026:03:04 05:06:07", Base.ExposureTime: 0.004, Base.ISOSpeedRatings: 800}
    | {Base.FocalLength: 35, Base.FNumber: 2.8, Base.LensModel: "35mm F2"},
    {Base.BodySerialNumber: "SN12345"},
    {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (48, 30, 0)},
)
PUBLIC_TAGS = {
    "Make": "Acme",
    "Model": "One",
    "Artist": "Zoë Å",
    "Copyright": "© 2026",
    "LensModel": "35mm F2",
}
PUBLIC_TAGS |= {
    "DateTimeOriginal": "2026:03:04 05:06:07",
    "ExposureTime": 0.004,
    "ISO": 800,
    "FocalLength": 35,
}
PRIVATE_TAGS = {"SerialNumber": "SN12345", "GPSLatitude": 48.5}


@require_program("exiftool")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_metadata_choices(run_cli, make_dng, suffix):
    make_dng(metadata=METADATA, orientation=6)
    for choice, options in {"safe": [], "all": ["--metadata", "all"], "none": ["--metadata", "none"]}.items():
        run_cli("photo", "IMG.dng", "-o", f"{choice}.{suffix}", *options)
    safe, complete, stripped = (run_exiftool(f"{choice}.{suffix}") for choice in ("safe", "all", "none"))
    assert complete.items() >= (PUBLIC_TAGS | PRIVATE_TAGS).items()
    assert safe.items() >= PUBLIC_TAGS.items()
    assert not safe.keys() & PRIVATE_TAGS.keys()
    assert b"SN12345" not in Path(f"safe.{suffix}").read_bytes()
    assert not any(stripped.get(name) == value for name, value in (PUBLIC_TAGS | PRIVATE_TAGS).items())
    assert safe["Orientation"] == (6 if suffix == "dng" else 1)
    assert "Warning" not in complete


@require_program("exiftool")
@pytest.mark.parametrize("name", ["canon_30d.CR2", "nikon_d1.NEF"])
def test_metadata_of_real_files(run_cli, data_directory, name):
    run_cli("photo", data_directory / "raw" / name, "-m", "bilinear", "-o", "a.tiff")
    source, copy = run_exiftool(data_directory / "raw" / name), run_exiftool("a.tiff")
    for tag in ("Make", "Model", "DateTimeOriginal", "ExposureTime", "FNumber", "FocalLength"):
        assert copy[tag] == source[tag]


def test_dng_stores_unclipped_camera_rgb_and_settings_as_tags(run_cli, make_dng, scene):
    mosaic = simulate_mosaic(scene, PROTOCOLS["sensor"])
    mosaic.samples[:60:2, :60:2] = 15000
    run_cli(
        "photo", make_dng(mosaic=mosaic, orientation=8, baseline_exposure=0.5), "-o", "a.dng", "--exposure", 1
    )
    run_cli("photo", "IMG.dng", "-o", "b.dng", "--wb", "3,1,2")
    assert tifffile.imread("a.dng")[20, 20, 0] == pytest.approx((15000 - 512) / (16383 - 512) * 65535, abs=2)
    assert np.array_equal(tifffile.imread("a.dng"), tifffile.imread("b.dng"))
    profile = read_raw("a.dng").profile
    assert (profile.orientation, profile.baseline_exposure) == (8, 1.5)
    assert read_raw("b.dng").profile.as_shot == pytest.approx((3, 1, 2), rel=1e-4)
    assert compute_mean_difference(demosaic("a.dng").pixels, demosaic("IMG.dng", exposure=1).pixels) < 0.002


def test_video_frames_as_dng(run_cli, make_dng):
    for index in range(2):
        make_dng(f"frames/{index}.dng", metadata=ExifMetadata(exif={Base.ISOSpeedRatings: 100 + index}))
    run_cli("video", "frames", "-o", "out", "--format", "dng")
    assert (
        compute_mean_difference(render_with_libraw("out/1.dng"), render_with_libraw("frames/1.dng")) < 0.005
    )
    assert read_raw("out/1.dng").profile.metadata.exif[Base.ISOSpeedRatings] == 101


@pytest.mark.parametrize("name", REAL_FILES)
def test_libraw_renders_a_dng_like_its_original(run_cli, data_directory, name):
    run_cli("photo", data_directory / "raw" / name, "-o", "a.dng")
    original, crop = (
        render_with_libraw(data_directory / "raw" / name),
        read_raw(data_directory / "raw" / name).profile.crop,
    )
    assert (
        compute_mean_difference(render_with_libraw("a.dng"), original[crop.slices] if crop else original)
        < 0.005
    )


# By default darktable applies a tone curve to a mosaic, but not to a linear DNG.
NO_TONE_CURVE = ["--core", "--configdir", "config", "--conf", "plugins/darkroom/workflow=none"]
EDITORS = {
    "rawtherapee-cli": lambda source, target: ["-o", target, "-t", "-b16", "-Y", "-q", "-c", source],
    "darktable-cli": lambda source, target: [source, target, "--width", "400", *NO_TONE_CURVE],
}


@pytest.mark.parametrize("editor", [pytest.param(name, marks=require_program(name)) for name in EDITORS])
@pytest.mark.parametrize("name", ["nikon_d1.NEF", "sequence/0000.dng"])
def test_editors_render_a_dng_like_its_original(run_cli, data_directory, editor, name):
    run_cli("photo", data_directory / "raw" / name, "-o", "a.dng")
    thumbnails = []
    for source, target in ((str(data_directory / "raw" / name), "original.tif"), ("a.dng", "converted.tif")):
        subprocess.run([editor, *EDITORS[editor](source, target)], check=True, capture_output=True)
        thumbnails.append(cv2.resize(cv2.imread(target), (48, 32), interpolation=cv2.INTER_AREA) / 255)
    assert np.abs(thumbnails[0] - thumbnails[1]).mean() < 0.02
