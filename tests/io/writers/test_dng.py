"""The compression, preview and tags of DNG output, and mosaic files of every CFA."""

from fractions import Fraction

import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image
from PIL.ExifTags import Base

from demosaic_cli import CameraProfile, Mosaic, Noise, RgbImage, write_image
from demosaic_cli.core.cfa import parse_pattern
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.io.exif import PNG_PATTERN_KEY
from demosaic_cli.io.writers.dng import write_mosaic_dng
from demosaic_cli.io.writers.png import write_mosaic_png
from tests.helpers import require_program, run_exiftool


def write_dng(path, pixels, profile=None, **options):
    write_image(RgbImage(pixels, "camera", profile=profile or CameraProfile()), path, **options)
    return path


def generate_noise(height, width):
    pixels = np.random.default_rng(0).integers(0, 65536, (height, width, 3), np.uint16)
    # The largest differences have a special code in lossless JPEG.
    pixels[0, :2] = [[0, 65535, 0], [32768, 0, 65535]]
    return pixels


@pytest.mark.parametrize(("compression", "code"), [(None, 7), ("jxl", 52546), ("none", 1)])
@pytest.mark.parametrize("size", [(2, 2), (259, 513)])
def test_compression_is_lossless(tmp_path, compression, code, size):
    pixels = generate_noise(*size)
    with tifffile.TiffFile(write_dng(tmp_path / "a.dng", pixels, compression=compression)) as dng:
        assert dng.pages.first.compression == code
        assert dng.pages.first.tags["DNGBackwardVersion"].value[1] == (7 if compression == "jxl" else 1)
        assert np.array_equal(dng.pages.first.asarray(), pixels)


def test_libraw_decodes_the_samples_and_finds_the_preview(tmp_path):
    pixels = generate_noise(259, 513)
    with rawpy.imread(str(write_dng(tmp_path / "a.dng", pixels))) as raw:
        assert np.array_equal(raw.raw_image[..., :3], pixels)
        assert raw.extract_thumb().format == rawpy.ThumbFormat.JPEG


def test_quality_makes_jpeg_xl_lossy_and_smaller(tmp_path, scene):
    pixels = ((scene / 255) ** 2.2 * 60000).astype(np.uint16)
    exact = write_dng(tmp_path / "a.dng", pixels, compression="jxl")
    lossy = write_dng(tmp_path / "b.dng", pixels, compression="jxl", quality=98)
    assert lossy.stat().st_size < exact.stat().st_size
    decoded = tifffile.imread(lossy)
    assert decoded.mean((0, 1)) == pytest.approx(pixels.mean((0, 1)), rel=0.005)
    assert np.abs(decoded / 65535 - pixels / 65535).mean() < 0.01


def test_preview_is_balanced_exposed_and_downscaled(tmp_path):
    pixels = np.full((300, 3300, 3), [0.045 * 65535, 0.09 * 65535, 0.06 * 65535], np.uint16)
    pixels[150:] = 65535
    profile = CameraProfile(as_shot=(2, 1, 1.5), baseline_exposure=1)
    with tifffile.TiffFile(write_dng(tmp_path / "a.dng", pixels, profile)) as dng:
        preview = dng.pages.first.pages[0].asarray()
    assert preview.shape == (100, 1100, 3)
    assert preview[[5, 70], 400] == pytest.approx(np.array([[118] * 3, [255] * 3]), abs=1)


@require_program("exiftool")
@pytest.mark.parametrize("noise", [Noise(1e-4, 1e-6), None])
def test_tags_of_the_source_are_kept(tmp_path, noise):
    exif = {Base.LensModel: "24-70mm", Base.LensSpecification: (24, 70, 2.8, 2.8)}
    clip_tags = {"timecode": "01:02:03:04", "reel_name": "A001", "frame_rate": Fraction(24000, 1001)}
    profile = CameraProfile(
        noise=noise,
        metadata=ExifMetadata(exif=exif, **clip_tags),
        dng_color_tags=((50721, "2i", 9, (1, 1) * 9), (50932, "s", 0, "com.acme")),
        dng_raw_tags=((51022, "B", 4, bytes(4)),),
    )
    tags = run_exiftool(write_dng(tmp_path / "a.dng", generate_noise(32, 32), profile))
    assert (tags["LensModel"], tags["DNGLensInfo"]) == ("24-70mm", "24 70 2.8 2.8")
    assert (tags["TimeCodes"], tags["ReelName"]) == ("04.03.02.01.00.00.00.00", "A001")
    assert tags["FrameRate"] == pytest.approx(24000 / 1001)
    assert tags["ProfileCalibrationSig"] == "com.acme"
    assert ("NoiseProfile" in tags) == bool(noise)
    assert {"PreviewImage", "OpcodeList3"} <= tags.keys()


@pytest.mark.parametrize("name", ["GBRG", "xtrans", "quad-grbg"])
def test_mosaic_files_record_the_whole_period(tmp_path, name):
    cfa = parse_pattern(name).shift_origin(1, 3)
    mosaic = Mosaic(generate_noise(25, 31)[..., 0], cfa, tuple(range(len(cfa))))
    write_mosaic_dng(mosaic, tmp_path / "a.dng")
    write_mosaic_png(mosaic, tmp_path / "a.png", overwrite=False)
    with tifffile.TiffFile(tmp_path / "a.dng") as dng, Image.open(tmp_path / "a.png") as png:
        tags = dng.pages.first.tags
        assert tags["CFARepeatPatternDim"].value == tags["BlackLevelRepeatDim"].value == cfa.period
        assert "".join("RGB"[index] for index in tags[33422].value) == png.info[PNG_PATTERN_KEY] == cfa
        assert tags["BlackLevel"].value == mosaic.black
        assert np.array_equal(dng.asarray(), mosaic.samples)
