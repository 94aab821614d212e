"""A DNG's image between decoding and demosaicing, and the application of opcodes to it."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from demosaic_cli.core.box import Box
from demosaic_cli.core.cfa import NO_CFA, CfaPattern
from demosaic_cli.core.gain_map import GainMap, compute_gains
from demosaic_cli.core.warp import Warp, sample_displacements
from demosaic_cli.io.readers.raw.bad_pixels import repair_bad_pixels
from demosaic_cli.io.readers.raw.dng import lens_opcodes
from demosaic_cli.io.readers.raw.dng.opcodes import (
    Opcode,
    OpcodeId,
    UnsupportedFeatureError,
    parse_array,
    parse_region,
)

_MAX_REPAIR_PASSES = 16
_MAX_POLYNOMIAL_DEGREE = 8
_MIN_DISPLACEMENT_PIXELS = 0.01
_ROWS_PER_BLOCK = 32


@dataclass(eq=False)
class DngImage:
    """The state that the opcode lists modify. Smooth gains and warps are collected for the stages."""

    samples: np.ndarray
    """(H, W, C), where C is 3 for RGB and otherwise 1."""
    cfa: CfaPattern
    pixel_aspect: float
    black: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)))
    """One level, or one for each site of the CFA's period."""
    white: float = 1.0
    gain_maps: list[GainMap] = field(default_factory=list)
    warps: list[Warp] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.area = Box(0, 0, *self.samples.shape[:2])
        """The part of `samples` that TrimBounds has left."""
        self._is_integer = self.samples.dtype.kind != "f"

    def apply_opcodes(self, opcodes: Sequence[Opcode], list_number: int) -> list[Opcode]:
        """Apply the `opcodes` of list 1, 2 or 3, and return the optional ones that are not supported."""
        skipped, replaces_next_warp = [], False
        for opcode in opcodes:
            is_warp = opcode.id in lens_opcodes.WARP_PARAMETER_COUNTS
            # A mosaic cannot be resampled before it is demosaiced.
            can_warp = list_number == 3 or (list_number == 2 and self.cfa == NO_CFA)
            if opcode.id not in OpcodeId or (is_warp and not can_warp):
                if not opcode.is_optional:
                    raise UnsupportedFeatureError(
                        f"the mandatory opcode {opcode.name} in OpcodeList{list_number}"
                    )
                skipped.append(opcode)
            elif not is_warp:
                self._apply_opcode(opcode, list_number)
            elif not replaces_next_warp or opcode.id == OpcodeId.WarpRectilinear2:
                warp = lens_opcodes.parse_warp(opcode, self.area, self.pixel_aspect)
                if abs(sample_displacements(warp).values).max() > _MIN_DISPLACEMENT_PIXELS:
                    self.warps.append(warp)
            # An older warp opcode that directly follows an optional WarpRectilinear2 is its fallback.
            replaces_next_warp = opcode.id == OpcodeId.WarpRectilinear2 and opcode.is_optional
        return skipped

    def normalize_samples(self) -> None:
        """Convert `samples` to float32 from 0 at black to 1 at white, and apply the collected gain maps."""
        self.samples = self.samples.astype(np.float32, copy=False)
        if self.white != 1 or self.black.any():
            for (y, x), black in np.ndenumerate(self.black):
                sites = self.samples[y :: self.black.shape[0], x :: self.black.shape[1]]
                sites -= float(black)
                sites /= float(self.white - black)
        height, width = self.samples.shape[:2]
        for top in range(0, height if self.gain_maps else 0, _ROWS_PER_BLOCK):
            block = self.samples[top : top + _ROWS_PER_BLOCK]
            gains = compute_gains(self.gain_maps, top + np.arange(len(block)), np.arange(width), self.cfa)
            block *= gains[: block.shape[2]].transpose(1, 2, 0)
        self.black, self.white, self.gain_maps = np.zeros((1, 1)), 1.0, []

    def _apply_opcode(self, opcode: Opcode, list_number: int) -> None:
        # List 3 addresses the three planes of the demosaiced image, which are a mosaic's filter colors.
        plane_count = 3 if list_number == 3 and self.cfa != NO_CFA else self.samples.shape[2]
        match opcode.id:
            case OpcodeId.GainMap:
                self._add_gain_maps(lens_opcodes.parse_gain_maps(opcode.data, self.area, plane_count))
            case OpcodeId.FixVignetteRadial:
                self._add_gain_maps([lens_opcodes.parse_vignette(opcode.data, self.area, self.pixel_aspect)])
            case OpcodeId.FixBadPixelsConstant:
                constant = float(parse_array(opcode.data, ">u4", 1)[0])
                if list_number > 1:
                    self.normalize_samples()
                values = self.samples if list_number == 1 else np.rint(self.samples.clip(0, 1) * 65535)
                repair_bad_pixels(self.samples, values[..., 0] == constant, self.cfa, _MAX_REPAIR_PASSES)
            case OpcodeId.FixBadPixelsList:
                repair_bad_pixels(
                    self.samples, self._parse_bad_pixels(opcode.data), self.cfa, _MAX_REPAIR_PASSES
                )
            case OpcodeId.TrimBounds:
                top, left, bottom, right = struct.unpack_from(">4i", opcode.data)
                bounds = Box(top, left, bottom - top, right - left).translate_by(*self.area[:2])
                if min(bounds.height, bounds.width) < 2 or not self.area.contains_box(bounds):
                    raise ValueError(
                        f"TrimBounds must be inside the image, got {top} {left} {bottom} {right}"
                    )
                self.area = bounds
            case _:
                self._map_values(opcode, plane_count, 1 if list_number == 1 else 65535)

    def _add_gain_maps(self, gain_maps: list[GainMap]) -> None:
        for warp in reversed(self.warps):
            gain_maps = [lens_opcodes.move_before_warp(gain_map, warp) for gain_map in gain_maps]
        self.gain_maps += gain_maps

    def _parse_bad_pixels(self, data: bytes) -> np.ndarray:
        """Return the mask (H, W) of the points and rectangles of a FixBadPixelsList opcode."""
        _, point_count, rectangle_count = struct.unpack_from(">3I", data)
        points = np.frombuffer(data, ">u4", 2 * point_count, 12).reshape(-1, 2)
        rectangles = np.frombuffer(data, ">u4", 4 * rectangle_count, 12 + points.nbytes).reshape(-1, 4)
        is_bad = np.zeros(self.samples.shape[:2], bool)
        view = is_bad[self.area.slices]
        view[tuple(points[(points < view.shape).all(axis=1)].T)] = True
        for top, left, bottom, right in rectangles:
            view[top:bottom, left:right] = True
        return is_bad

    def _map_values(self, opcode: Opcode, plane_count: int, table_scale: int) -> None:
        """Apply a table, polynomial, delta or scale opcode. A value of 1 is table index `table_scale`."""
        region, data = parse_region(opcode.data, self.area)
        function = _parse_value_function(opcode.id, data, table_scale, self._is_integer)
        self.normalize_samples()
        is_by_color = plane_count > self.samples.shape[2]
        view = self.samples[region.slices[:2] if is_by_color else region.slices]
        for top in range(0, len(view), _ROWS_PER_BLOCK):
            rows = slice(top, top + _ROWS_PER_BLOCK)
            mask: np.ndarray | bool = True
            if is_by_color:
                sites = np.ix_(
                    np.mod(region.rows[rows], self.cfa.period[0]), np.mod(region.columns, self.cfa.period[1])
                )
                mask = np.isin(self.cfa.color_indices, region.planes)[sites][..., None]
            np.copyto(view[rows], function(view[rows], rows), where=mask)


def _parse_value_function(
    opcode_id: int, data: bytes, table_scale: int, is_integer: bool
) -> Callable[[np.ndarray, slice], np.ndarray]:
    """Return the opcode's function of a block of values (H, W, C) and of the block's rows in the region."""
    count, full_scale = int.from_bytes(data[:4]), 65535 / table_scale
    if opcode_id == OpcodeId.MapTable:
        table = (parse_array(data, ">u2", count, 4) / table_scale).astype(np.float32)
        return lambda values, _: table.take(np.rint(values * table_scale).astype(np.intp), mode="clip")
    if opcode_id == OpcodeId.MapPolynomial:
        if count > _MAX_POLYNOMIAL_DEGREE:
            raise ValueError(f"a polynomial's degree must be at most {_MAX_POLYNOMIAL_DEGREE}, got {count}")
        coefficients = parse_array(data, ">f8", count + 1, 4)[::-1].astype(np.float32)
        limit = full_scale if is_integer else None
        return lambda values, _: np.polyval(coefficients, values.clip(0, limit)).clip(0, limit)
    operands = parse_array(data, ">f4", count, 4).astype(np.float32)
    operation = np.add if opcode_id in (OpcodeId.DeltaPerRow, OpcodeId.DeltaPerColumn) else np.multiply
    if opcode_id in (OpcodeId.DeltaPerRow, OpcodeId.ScalePerRow):
        return lambda values, rows: operation(values, operands[rows][: len(values), None, None])
    return lambda values, _: operation(values, operands[: values.shape[1], None])
