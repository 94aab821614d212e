"""DNG samples: compression, layout, levels and limits."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from demosaic_cli import DemosaicError, demosaic, read_raw
from demosaic_cli.core.cfa import NAMED_PATTERNS, NO_CFA, CfaPattern
from tests.helpers import compute_mean_difference, render_with_libraw
from tests.io.readers.raw.dng_files import RGGB, quantize_values, render_linear, sample_mosaic, write_dng

NOISE = np.random.default_rng(0).integers(0, 4096, (48, 64), np.uint16)
COLOR = np.array([0.1, 0.2, 0.3])
FLAT = np.tile(COLOR, (48, 64, 1))


def read_normalized(path):
    mosaic = read_raw(path)
    height, width = mosaic.samples.shape[:2]
    black = np.tile(mosaic.site_blacks, (height, width))[:height, :width]
    return (mosaic.samples.T - black.T).T / (mosaic.white - black.T).T.reshape(
        height, width, *[1] * mosaic.is_rgb
    )


@pytest.mark.parametrize(
    "options",
    [
        dict(byteorder=">"),
        dict(bitspersample=12),
        dict(compression="zlib", predictor=True, tile=(32, 32)),
        dict(compression=52546, compressionargs=dict(lossless=True), tile=(32, 48)),
    ],
)
def test_compressed_samples_are_exact(tmp_path, options):
    assert np.array_equal(read_raw(write_dng(tmp_path / "a.dng", NOISE, options=options)).samples, NOISE)


@pytest.mark.parametrize("coded_shape", [(48, 64), (48, 32, 2), (24, 128), (24, 32, 4)])
def test_lossless_jpeg_may_have_another_shape_than_its_tile(tmp_path, coded_shape):
    data = imagecodecs.jpeg8_encode(NOISE.reshape(coded_shape), lossless=True, bitspersample=16)
    path = write_dng(tmp_path / "a.dng", NOISE, options=dict(tile=(48, 64)))
    size = path.stat().st_size
    path.write_bytes(path.read_bytes() + data)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in ("Compression", 7), ("TileOffsets", size), ("TileByteCounts", len(data)):
            tiff.pages.first.tags[name].overwrite(value)
    assert np.array_equal(read_raw(path).samples, NOISE)


def test_interleaved_rows_and_columns(tmp_path):
    stored = np.block([[NOISE[y::2, x::2] for x in (0, 1)] for y in (0, 1)])
    path = write_dng(tmp_path / "a.dng", stored, RowInterleaveFactor=2, ColumnInterleaveFactor=2)
    assert np.array_equal(read_raw(path).samples, NOISE)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_floats_keep_their_precision(tmp_path, dtype):
    samples = (2.0 ** (NOISE / 200 - 18)).astype(dtype)
    mosaic = read_raw(
        write_dng(tmp_path / "a.dng", samples, options=dict(compression="zlib", predictor=34894))
    )
    assert np.array_equal(mosaic.samples, samples) and mosaic.white == 1


@pytest.mark.parametrize("cfa", [RGGB, NAMED_PATTERNS["xtrans"], NO_CFA])
@pytest.mark.parametrize(("repeat", "has_deltas"), [((2, 2), False), ((4, 4), False), ((1, 3), True)])
def test_every_form_of_black_level(tmp_path, cfa, repeat, has_deltas):
    rng, signal = np.random.default_rng(1), np.atleast_3d(sample_mosaic(FLAT, cfa)) / 50
    levels = rng.integers(500, 700, (*repeat, signal.shape[2]))
    rows, columns = (rng.integers(-50, 50, size) * float(has_deltas) for size in (48, 64))
    black = np.tile(levels, (48, 64, 1))[:48, :64] + rows[:, None, None] + columns[:, None]
    samples = np.pad(np.rint(black + signal * 60000).astype(np.uint16), ((3, 1), (5, 2), (0, 0))).squeeze()
    tags = dict(
        BlackLevelRepeatDim=repeat, BlackLevel=levels, BlackLevelDeltaV=rows, BlackLevelDeltaH=columns
    )
    path = write_dng(tmp_path / "a.dng", samples, cfa, ActiveArea=(3, 5, 51, 69), WhiteLevel=60700, **tags)
    np.testing.assert_allclose(read_normalized(path), signal.squeeze(), rtol=0.005)


def test_linearization_table_precedes_levels_and_repeats_its_last_entry(tmp_path):
    table = np.arange(4000, dtype=np.uint16) * 4 + 100
    path = write_dng(tmp_path / "a.dng", NOISE, LinearizationTable=table, BlackLevel=100, WhiteLevel=16100)
    np.testing.assert_allclose(read_normalized(path), NOISE.clip(max=3999) / 4000, atol=1e-6)


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
def test_linear_dng_with_a_white_level_per_plane(tmp_path, planarconfig):
    whites = np.array([10000, 20000, 40000])
    samples = np.rint(FLAT * whites).astype(np.uint16)
    samples = samples if planarconfig == "contig" else samples.transpose(2, 0, 1)
    path = write_dng(tmp_path / "a.dng", samples, NO_CFA, dict(planarconfig=planarconfig), WhiteLevel=whites)
    np.testing.assert_allclose(render_linear(path), FLAT, atol=3e-4)


@pytest.mark.parametrize("name", ["xtrans", "quad-rggb"])
@pytest.mark.parametrize("shift", [(0, 0), (1, 3)])
def test_xtrans_and_quad_bayer_are_mosaics_at_any_size_and_phase(tmp_path, name, shift):
    cfa = NAMED_PATTERNS[name].shift_origin(*shift)
    samples = np.pad(quantize_values(sample_mosaic(FLAT[:17, :23], cfa)), ((1, 0), (2, 0)))
    mosaic = read_raw(write_dng(tmp_path / "a.dng", samples, cfa, ActiveArea=(1, 2, 18, 25)))
    assert mosaic.pattern == cfa
    np.testing.assert_allclose(demosaic(mosaic, color="linear", depth=32).pixels, FLAT[:17, :23], atol=0.005)


def test_bayer_pattern_written_as_a_longer_period(tmp_path):
    assert read_raw(write_dng(tmp_path / "a.dng", NOISE, CfaPattern("GBGBRGRGGBGBRGRG"))).pattern == "GBRG"


def test_other_large_period_is_refused_by_name(tmp_path):
    nonacell = CfaPattern("RRRGGG" * 3 + "GGGBBB" * 3)
    with pytest.raises(DemosaicError, match="unsupported: a 6x6 color filter array"):
        read_raw(write_dng(tmp_path / "a.dng", NOISE, nonacell))


def test_four_color_cfa_is_demosaiced_by_libraw(tmp_path, scene):
    xyz_to_cmyg = np.array([(1, 9, 9), (7, 3, 8), (8, 9, 1), (3, 9, 1)]) / 10
    tags = dict(CFAPlaneColor=b"\3\4\5\1", CFAPattern=b"\0\1\2\3", ColorMatrix1=xyz_to_cmyg)
    path = write_dng(tmp_path / "a.dng", scene[..., 1] * np.uint16(100), AsShotNeutral=np.ones(4), **tags)
    image = demosaic(path, color="linear")
    assert sum("no network was used" in note for note in image.notes) == 1
    assert compute_mean_difference(image.pixels, render_with_libraw(path)) < 0.003


def test_monochrome(tmp_path):
    path = write_dng(tmp_path / "a.dng", NOISE, NO_CFA, dict(photometric="minisblack"), ColorMatrix1=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["PhotometricInterpretation"].overwrite(34892)
    np.testing.assert_allclose(render_linear(path), np.dstack([NOISE / 65535] * 3), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            dict(ImageWidth=60_000, ImageLength=60_000, RowsPerStrip=60_000),
            "60000x60000 pixels, over the limit",
        ),
        (dict(Compression=9), r"unsupported: GoPro.*GPR"),
        (dict(Compression=7), "corrupt"),
        (dict(RowsPerStrip=16), "corrupt: some of the strips"),
    ],
)
def test_undecodable_file_names_the_cause(tmp_path, changes, message):
    with tifffile.TiffFile(path := write_dng(tmp_path / "a.dng", NOISE), mode="r+") as tiff:
        for name, value in changes.items():
            tiff.pages.first.tags[name].overwrite(value)
    with pytest.raises(DemosaicError, match=message):
        read_raw(path)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 700), st.binary(min_size=1, max_size=4))
def test_corrupt_tags_are_read_or_raise_a_file_error(tmp_path, offset, corruption):
    tags = dict(
        ActiveArea=(1, 1, 47, 63), BlackLevelRepeatDim=(2, 2), BlackLevel=(1, 2, 3, 4), WhiteLevel=4095
    )
    content = bytearray(write_dng(tmp_path / "a.dng", NOISE, DefaultCropSize=(9, 9), **tags).read_bytes())
    content[offset : offset + len(corruption)] = corruption
    (tmp_path / "a.dng").write_bytes(content)
    try:
        mosaic = read_raw(tmp_path / "a.dng")
    except DemosaicError as error:
        assert str(error).startswith(str(tmp_path)) and "\n" not in str(error)
    else:
        assert mosaic.bounds.contains_box(mosaic.image_area)
