"""Parsing the opcodes that correct lens shading and distortion, which the stages apply to each tile."""

import struct
from dataclasses import replace

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.gain_map import GainMap
from demosaic_cli.core.grid import Grid
from demosaic_cli.core.warp import LensGeometry, Warp, WarpModel, sample_displacements
from demosaic_cli.io.readers.raw.dng.opcodes import Opcode, OpcodeId, parse_array, parse_region

MAX_GAIN = 1024
_GAIN_MAP_HEADER = struct.Struct(">2I32xI")
_GAIN_POINT_COUNT = 129
_INVERSION_ITERATIONS = 12
WARP_PARAMETER_COUNTS = {OpcodeId.WarpRectilinear: 6, OpcodeId.WarpFisheye: 4, OpcodeId.WarpRectilinear2: 19}


def parse_gain_maps(data: bytes, area: Box, plane_count: int) -> list[GainMap]:
    """Parse a GainMap opcode for the image in `area`, of `plane_count` planes, into one map per grid."""
    region, data = parse_region(data, area)
    height, width, grid_count = _GAIN_MAP_HEADER.unpack_from(data)
    row_spacing, column_spacing, first_row, first_column = parse_array(data, ">f8", 4, 8)
    gains = parse_array(data, ">f4", height * width * grid_count, _GAIN_MAP_HEADER.size)
    grids = _check_gains(gains).reshape(height, width, grid_count).astype(np.float32)
    # Grid coordinates are fractions of the image, with pixel centers at an offset of 0.5.
    rows = area.top + (first_row + row_spacing * np.arange(height)) * area.height - 0.5
    columns = area.left + (first_column + column_spacing * np.arange(width)) * area.width - 0.5
    colors_by_grid: dict[int, list[int]] = {}
    for color in range(3):
        if (plane := min(color, plane_count - 1)) in region.planes:
            colors_by_grid.setdefault(min(plane, grid_count - 1), []).append(color)
    return [
        GainMap(region.rows, region.columns, Grid(grids[..., index].copy(), rows, columns), tuple(colors))
        for index, colors in colors_by_grid.items()
        if region.rows and region.columns and (grids[..., index] != 1).any()
    ]


def parse_vignette(data: bytes, area: Box, pixel_aspect: float) -> GainMap:
    """Parse a FixVignetteRadial opcode for the image in `area`."""
    *coefficients, center_x, center_y = parse_array(data, ">f8", 7)
    geometry = LensGeometry(area, (center_y, center_x), pixel_aspect)

    def compute_gains(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        y, x = geometry.normalize_positions(rows, columns)
        return _check_gains(np.polyval([*coefficients[::-1], 1], x * x + y * y))

    rows, columns = (range(axis.start, axis.stop) for axis in area.slices)
    return GainMap(rows, columns, Grid.from_function(compute_gains, area, _GAIN_POINT_COUNT))


def parse_warp(opcode: Opcode, area: Box, pixel_aspect: float) -> Warp:
    """Parse one of the warp opcodes for the image in `area`."""
    plane_count, parameter_count = int.from_bytes(opcode.data[:4]), WARP_PARAMETER_COUNTS[OpcodeId(opcode.id)]
    if plane_count not in (1, 3):
        raise ValueError(f"a warp must have 1 or 3 planes, got {plane_count}")
    *values, center_x, center_y = parse_array(
        opcode.data, ">f8", plane_count * parameter_count + 2, 4
    ).tolist()
    models = []
    for start in range(0, len(values), parameter_count):
        k = values[start : start + parameter_count]
        if opcode.id == OpcodeId.WarpRectilinear:
            models.append(WarpModel((k[0], 0, k[1], 0, k[2], 0, k[3]), (k[4], k[5])))
        elif opcode.id == OpcodeId.WarpFisheye:
            models.append(WarpModel((0, k[0], 0, k[1], 0, k[2], 0, k[3]), is_fisheye=True))
        else:
            models.append(WarpModel(tuple(k[:15]), (k[15], k[16]), (k[17], k[18]), any(opcode.data[-4:])))
    distinct_models = models if len(set(models)) > 1 else models[:1]
    warp = Warp(tuple(distinct_models), LensGeometry(area, (center_y, center_x), pixel_aspect))
    if not abs(sample_displacements(warp).values).max() <= max(area.height, area.width):
        raise ValueError("a warp displaces pixels by more than the size of the image")
    return warp


def move_before_warp(gain_map: GainMap, warp: Warp) -> GainMap:
    """Return the map that has the same effect before `warp` as `gain_map` has after it."""

    def compute_gains(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        targets = sources = np.array([rows, columns])
        for _ in range(_INVERSION_ITERATIONS):
            targets = sources - warp.compute_displacements(*targets).mean(axis=0)
        return gain_map.gains.interpolate_points(*targets)

    return replace(gain_map, gains=Grid.from_function(compute_gains, warp.geometry.area, _GAIN_POINT_COUNT))


def _check_gains(gains: np.ndarray) -> np.ndarray:
    if not abs(gains).max() <= MAX_GAIN:
        raise ValueError(f"shading gains must be at most {MAX_GAIN}, got {abs(gains).max():g}")
    return gains
