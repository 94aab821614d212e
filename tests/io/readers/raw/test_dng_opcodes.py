"""DNG opcodes, from the file to the developed image and to DNG output."""

import struct

import numpy as np
import pytest
import tifffile
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from demosaic_cli import Box, DemosaicError, read_raw
from demosaic_cli.core.cfa import BAYER_SITES, NAMED_PATTERNS, NO_CFA
from demosaic_cli.stages.base import TileData
from demosaic_cli.stages.lens import ApplyWarp
from tests.io.readers.raw.dng_files import (
    RGGB,
    encode_gain_map,
    encode_opcodes,
    encode_region,
    quantize_values,
    render_linear,
    sample_mosaic,
    write_dng,
)

HEIGHT, WIDTH = 72, 96
Y, X = np.indices((HEIGHT, WIDTH, 1))[:2]
FLAT = np.tile([0.1, 0.2, 0.3], (HEIGHT, WIDTH, 1))
INTERIOR = np.s_[4:-4, 4:-4]
# A gain for each color that is linear in the position, as a grid and at each pixel.
STRENGTHS = np.array([1.2, 0.5, 0.2])
GAIN_GRID = 1 + STRENGTHS * np.array([[0, 1], [0.5, 1.5]])[..., None]
GAINS = 1 + STRENGTHS * ((Y + 0.5) / HEIGHT / 2 + (X + 0.5) / WIDTH)
CENTER_X, CENTER_Y = 0.45 * (WIDTH - 1), 0.5 * (HEIGHT - 1)
UNIT = np.hypot(WIDTH - 1 - CENTER_X, CENTER_Y)
DY, DX = (Y - CENTER_Y) / UNIT, (X - CENTER_X) / UNIT
RADIUS = np.hypot(DY, DX)
VIGNETTE = 3, struct.pack(">7d", 0.8, 0.3, 0, 0, 0.1, 0.45, 0.5)
BARREL = 1, struct.pack(">I8d", 1, 1, -0.1, 0, 0, 0, 0, 0.45, 0.5)
# Each warp's opcodes, its ratio of source radius to corrected radius, and its first tangential coefficient.
WARPS = {
    "rectilinear": ([BARREL], 1 - 0.1 * RADIUS**2, 0),
    "tangential": ([(1, struct.pack(">I8d", 1, 0.9, 0, 0, 0, 0.02, 0, 0.45, 0.5))], 0.9, 0.02),
    "per plane": (
        [(1, struct.pack(">I20d", 3, *np.outer([0.9, 0.95, 1], np.eye(6)[0]).flat, 0.45, 0.5))],
        np.array([0.9, 0.95, 1]),
        0,
    ),
    "fisheye": ([(2, struct.pack(">I6d", 1, 1, 0, 0, 0, 0.45, 0.5))], np.arctan(RADIUS) / RADIUS, 0),
    "reciprocal, with fallback": (
        [(14, struct.pack(">I21dI", 1, 1, 0.2, *[0] * 16, 1, 0.45, 0.5, 1), 1), BARREL],
        1 / (1 + 0.2 * RADIUS),
        0,
    ),
    "two in sequence": ([(1, struct.pack(">I8d", 1, 0.9, 0, 0, 0, 0, 0, 0.45, 0.5))] * 2, 0.81, 0),
}


@pytest.fixture
def write_scene(tmp_path):
    def write_scene(rgb, list_number, *opcodes, cfa=RGGB):
        tags = {f"OpcodeList{list_number}": encode_opcodes(*opcodes)}
        return write_dng(tmp_path / "a.dng", quantize_values(sample_mosaic(rgb, cfa)), cfa, **tags)

    return write_scene


def compute_ramp(y, x):
    return (0.4 + 0.3 * y + 0.2 * x) * np.ones(3)


@pytest.mark.parametrize("list_number", [1, 2])
def test_gain_map_for_each_bayer_site(write_scene, list_number):
    opcodes = [
        encode_gain_map(GAIN_GRID[..., [color]], top=y, left=x, bottom=HEIGHT, right=WIDTH, pitch=2)
        for (y, x), color in zip(BAYER_SITES, (0, 1, 1, 2), strict=True)
    ]
    path = write_scene(FLAT / GAINS, list_number, *opcodes)
    np.testing.assert_allclose(render_linear(path, tile=32), FLAT, atol=3e-4)


@pytest.mark.parametrize(("cfa", "list_number"), [(RGGB, 3), (NO_CFA, 2), (NO_CFA, 3)])
def test_gain_map_with_three_planes(write_scene, cfa, list_number):
    path = write_scene(FLAT / GAINS, list_number, encode_gain_map(GAIN_GRID, plane_count=3), cfa=cfa)
    np.testing.assert_allclose(render_linear(path), FLAT, atol=3e-4)


def test_gain_map_with_three_planes_on_xtrans(write_scene):
    opcode, cfa = encode_gain_map(GAIN_GRID, plane_count=3), NAMED_PATTERNS["xtrans"]
    expected = render_linear(write_scene(FLAT, 3, cfa=cfa), "fast")
    np.testing.assert_allclose(
        render_linear(write_scene(FLAT / GAINS, 3, opcode, cfa=cfa), "fast"), expected, atol=2e-3
    )


def test_gain_map_is_relative_to_the_active_area(tmp_path):
    samples = np.pad(quantize_values(sample_mosaic(FLAT / GAINS)), (9, 0))
    opcodes = encode_opcodes(encode_gain_map(GAIN_GRID, plane_count=3))
    path = write_dng(tmp_path / "a.dng", samples, OpcodeList3=opcodes, ActiveArea=(9, 9, *samples.shape))
    np.testing.assert_allclose(render_linear(path), FLAT, atol=3e-4)


@pytest.mark.parametrize("is_after_warp", [False, True])
def test_vignette(write_scene, is_after_warp):
    enlargement = 1, struct.pack(">I8d", 1, 0.8, 0, 0, 0, 0, 0, 0.45, 0.5)
    radius = RADIUS / 0.8 if is_after_warp else RADIUS
    scene = FLAT / (1 + 0.8 * radius**2 + 0.3 * radius**4 + 0.1 * radius**10)
    path = write_scene(scene, 3, *[enlargement] * is_after_warp, VIGNETTE)
    np.testing.assert_allclose(render_linear(path)[INTERIOR], FLAT[INTERIOR], atol=4e-4)


@pytest.mark.parametrize("name", WARPS)
def test_warp_samples_the_specified_positions(write_scene, name):
    opcodes, ratio, tangential = WARPS[name]
    path = write_scene(compute_ramp(DY, DX), 3, *opcodes)
    expected = compute_ramp(
        ratio * DY + tangential * (RADIUS**2 + 2 * DY**2), (ratio + 2 * tangential * DY) * DX
    )
    whole = render_linear(path)
    np.testing.assert_allclose(whole[INTERIOR], expected[INTERIOR], atol=1e-3)
    np.testing.assert_allclose(render_linear(path, tile=32), whole, atol=1e-5)


def test_warp_on_other_devices_equals_warp_on_the_cpu(write_scene, monkeypatch):
    mosaic = read_raw(write_scene(FLAT, 3, *WARPS["per plane"][0]))
    stage, box = ApplyWarp(mosaic.profile.warps[0]), Box(0, 8, 32, 40)
    source_box = stage.get_source_box(box)
    tile = TileData(torch.rand(3, *source_box[2:]), source_box, mosaic)
    expected = stage.process_tile(tile, box)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(stage.process_tile(tile, box), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("cfa", [RGGB, NAMED_PATTERNS["xtrans"]])
@pytest.mark.parametrize(
    "opcode", [(4, struct.pack(">2I", 0, 0)), (5, struct.pack(">11I", 0, 2, 1, 0, 0, 20, 31, 40, 10, 60, 16))]
)
def test_bad_pixels(tmp_path, cfa, opcode):
    expected = quantize_values(sample_mosaic(FLAT, cfa))
    samples = np.pad(expected, (1, 0), constant_values=0)
    samples[0, 0] = samples[20, 31] = samples[40:60, 10:16] = 0
    tags = dict(OpcodeList1=encode_opcodes(opcode), ActiveArea=(1, 1, *samples.shape))
    assert np.array_equal(read_raw(write_dng(tmp_path / "a.dng", samples, cfa, **tags)).samples, expected)


@pytest.mark.parametrize(("cfa", "list_number"), [(NO_CFA, 2), (RGGB, 3)])
def test_polynomial_and_table_for_single_planes(write_scene, cfa, list_number):
    polynomial = 8, encode_region(plane=0) + struct.pack(">I3d", 2, 0.05, 0, 2)
    table = (
        7,
        encode_region(plane=2) + struct.pack(">I", 65536) + (np.arange(65536) // 2).astype(">u2").tobytes(),
    )
    path = write_scene(FLAT, list_number, polynomial, table, cfa=cfa)
    np.testing.assert_allclose(render_linear(path), FLAT * (0.7, 1, 0.5), atol=3e-4)


@pytest.mark.parametrize(("opcode_id", "axis"), [(10, 0), (11, 1), (12, 0), (13, 1)])
def test_deltas_and_scales_per_row_and_column(write_scene, opcode_id, axis):
    operands = np.random.default_rng(0).uniform(0, 0.05, FLAT.shape[axis]) + (opcode_id > 11)
    field = np.expand_dims(operands, (1 - axis, 2))
    opcode = opcode_id, encode_region() + struct.pack(">I", len(operands)) + operands.astype(">f4").tobytes()
    path = write_scene(FLAT / field if opcode_id > 11 else FLAT - field, 2, opcode)
    np.testing.assert_allclose(render_linear(path), FLAT, atol=3e-4)


def test_opcodes_run_in_order(write_scene):
    offset = 8, encode_region() + struct.pack(">I2d", 1, 0.1, 1)
    path = write_scene(FLAT, 2, encode_gain_map(np.full((2, 2, 1), 2)), offset)
    np.testing.assert_allclose(render_linear(path), 2 * FLAT + 0.1, atol=3e-4)


@pytest.mark.parametrize("list_number", [1, 2, 3])
def test_trim_bounds(write_scene, list_number):
    ramp = compute_ramp(DY, DX)
    path = write_scene(ramp, list_number, (6, struct.pack(">4I", 4, 6, 60, 90)))
    np.testing.assert_allclose(render_linear(path)[INTERIOR], ramp[4:60, 6:90][INTERIOR], atol=3e-4)


@pytest.mark.parametrize(
    ("list_number", "opcode", "name"), [(3, (99, b""), "99"), (2, BARREL, "WarpRectilinear")]
)
def test_mandatory_opcode_that_cannot_be_applied_is_an_error(write_scene, list_number, opcode, name):
    with pytest.raises(DemosaicError, match=f"mandatory opcode {name} in OpcodeList{list_number}"):
        read_raw(write_scene(FLAT, list_number, opcode))


def test_dng_output_applies_or_carries_each_opcode(write_scene, run_cli):
    unknown = 99, b"data", 1
    path = write_scene(compute_ramp(DY, DX) / 3, 3, VIGNETTE, BARREL, unknown)
    run_cli("photo", path, "-m", "bilinear", "-o", "out.dng")
    with tifffile.TiffFile("out.dng") as tiff:
        assert tiff.pages.first.tags["OpcodeList3"].value == encode_opcodes(unknown)
    np.testing.assert_allclose(render_linear("out.dng"), render_linear(path), atol=5e-4)


@pytest.mark.parametrize(("scale", "kind"), [(1, "gain map"), (2**-12, "dark floats"), (8, "bright floats")])
def test_dng_output_keeps_the_range_and_precision(tmp_path, run_cli, scale, kind):
    values = np.where(X[..., 0] < WIDTH // 2, 0.55, 0.9) * scale
    if kind == "gain map":
        opcodes = encode_opcodes(encode_gain_map(np.full((2, 2, 1), 2)))
        path = write_dng(
            tmp_path / "a.dng", quantize_values(values), OpcodeList2=opcodes, BaselineExposure=-1.0
        )
    else:
        path = write_dng(tmp_path / "a.dng", values.astype(np.float32), BaselineExposure=-np.log2(scale))
    run_cli("photo", path, "-m", "bilinear", "-o", "out.dng")
    np.testing.assert_allclose(render_linear("out.dng")[36, [10, 80], 1], (0.55, 0.9), atol=5e-4)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 400), st.binary(max_size=8))
def test_corrupt_opcode_list_is_applied_or_raises_a_file_error(tmp_path, offset, corruption):
    polynomial = 8, encode_region() + struct.pack(">I2d", 1, 0, 1)
    bad_pixels = 5, struct.pack(">5I", 0, 1, 0, 3, 3)
    opcodes = bytearray(encode_opcodes(bad_pixels, encode_gain_map(GAIN_GRID), polynomial, VIGNETTE, BARREL))
    opcodes[offset : offset + len(corruption)] = corruption
    try:
        mosaic = read_raw(
            write_dng(tmp_path / "a.dng", np.ones((8, 8), np.uint16), OpcodeList3=bytes(opcodes))
        )
    except DemosaicError as error:
        assert "corrupt" in str(error) or "unsupported" in str(error)
    else:
        assert all(np.isfinite(gain_map.gains.values).all() for gain_map in mosaic.profile.gain_maps)
