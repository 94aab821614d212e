"""Decoding a DNG's samples, and mapping them to linear values with their black and white levels."""

import math

import numpy as np
import tifffile

from demosaic_cli.core.cfa import NO_CFA, CfaPattern
from demosaic_cli.io.readers.raw.dng.image import DngImage
from demosaic_cli.io.readers.raw.dng.opcodes import Opcode, UnsupportedFeatureError, parse_opcodes
from demosaic_cli.io.readers.raw.dng.tags import DngTags
from demosaic_cli.io.readers.raw.tiff_tags import CFA_PATTERN_TAG

OPCODE_LIST_TAGS = {1: 51008, 2: 51009, 3: 51022}


def read_cfa(tags: DngTags) -> CfaPattern | None:
    """Return the CFA at the active area's origin, `NO_CFA` for RGB or gray, or None if LibRaw is needed."""
    page = tags.raw_page
    if page.photometric != tifffile.PHOTOMETRIC.CFA:
        return NO_CFA if page.samplesperpixel in (1, 3) else None
    height, width = tags.get_integers("CFARepeatPatternDim", (2, 2), 2)
    planes = np.reshape(tags.get_integers(CFA_PATTERN_TAG, count=height * width), (height, width))
    planes = _reduce_period(planes)
    if planes.size == 1:
        return NO_CFA
    if planes.max() < 3 and page.samplesperpixel == 1 and tags.get_integers("CFALayout", [1]) == [1]:
        cfa = CfaPattern.from_rows(["".join("RGB"[plane] for plane in row) for row in planes])
        if cfa.family:
            return cfa
    if planes.shape[1] > 2 or 8 % len(planes):
        rows = "/".join("".join(map(str, row)) for row in planes)
        raise UnsupportedFeatureError(f"a {len(planes)}x{planes.shape[1]} color filter array ({rows})")
    return None


def read_opcodes(tags: DngTags, list_number: int) -> list[Opcode]:
    return parse_opcodes(tags.get_bytes(OPCODE_LIST_TAGS[list_number]))


def read_image(tags: DngTags, cfa: CfaPattern) -> tuple[DngImage, dict[int, list[Opcode]]]:
    """Return the active area after all opcodes, and the skipped optional opcodes by list number."""
    samples, active_area = _decode_samples(tags), tags.active_area
    stored = DngImage(
        samples, cfa if cfa == NO_CFA else cfa.shift_origin(-active_area.top, -active_area.left), 1.0
    )
    skipped = {1: stored.apply_opcodes(read_opcodes(tags, 1), 1)}
    if stored.gain_maps:
        stored.normalize_samples()
    if stored.samples.dtype != samples.dtype:
        dtype = np.promote_types(samples.dtype, np.uint16)
        samples = np.rint(stored.samples).clip(0, np.iinfo(dtype).max).astype(dtype)
    samples = samples[stored.area.slices][active_area.slices]
    if (table := tags.get_numbers("LinearizationTable")).size and samples.dtype.kind == "u":
        samples = _apply_table(samples, table.astype(np.uint16))
    image = DngImage(samples, cfa, tags.pixel_aspect)
    _read_levels(tags, image)
    for list_number in (2, 3):
        skipped[list_number] = image.apply_opcodes(read_opcodes(tags, list_number), list_number)
    return image, skipped


def _decode_samples(tags: DngTags) -> np.ndarray:
    """Return the stored image (H, W, C) as unsigned integers or finite float32."""
    page = tags.raw_page
    if tags.get_integers("SubTileBlockSize", (1, 1)) != [1, 1]:
        raise UnsupportedFeatureError("sub-tile blocks")
    if len(page.dataoffsets) < math.prod(page.chunked) or not all(page.databytecounts):
        raise ValueError("some of the strips or tiles are missing")
    planar_count, _, height, width, contiguous_count = page.shaped
    samples = page.asarray().reshape(planar_count, height, width, contiguous_count)
    samples = samples[0] if planar_count == 1 else samples[..., 0].transpose(1, 2, 0)
    for axis, name in enumerate(("RowInterleaveFactor", "ColumnInterleaveFactor")):
        if (factor := tags.get_integers(name, [1], 1)[0]) > 1:
            # The stored image holds every `factor`th row or column from 0, then from 1, and so on.
            stored_order = np.argsort(np.arange(samples.shape[axis]) % factor, kind="stable")
            samples = samples.take(np.argsort(stored_order), axis)
    if samples.dtype.kind == "f":
        samples = samples.astype(np.float32, copy=False)
        if not np.isfinite(samples).all():
            np.nan_to_num(samples, copy=False, posinf=samples[np.isfinite(samples)].max(initial=1), neginf=0)
    return samples


def _apply_table(samples: np.ndarray, table: np.ndarray) -> np.ndarray:
    linear = np.empty(samples.shape, table.dtype)
    # `take` converts its indices to 64 bits, so one row at a time stays in the cache.
    for row, linear_row in zip(samples, linear, strict=True):
        table.take(row, out=linear_row, mode="clip")
    return linear


def _read_levels(tags: DngTags, image: DngImage) -> None:
    """Set the levels of `image`. Variation that one level per CFA site cannot express is subtracted."""
    height, width, plane_count = image.samples.shape
    full_scale = 1 if image.samples.dtype.kind == "f" else 2**tags.raw_page.bitspersample - 1
    full_scale = tags.get_numbers("LinearizationTable", [full_scale]).max()
    whites = np.resize(tags.get_numbers("WhiteLevel", [full_scale]), plane_count)
    levels = tags.get_numbers("BlackLevel", [0])
    repeat = tags.get_integers("BlackLevelRepeatDim", (1, 1), 2)
    if not 0 < math.prod(repeat) <= len(levels):
        repeat = [1, 1]
    if len(levels) == math.prod(repeat):
        levels = levels.repeat(plane_count)
    blacks = _reduce_period(np.resize(levels, (*repeat, plane_count)))
    row_deltas = np.resize(tags.get_numbers("BlackLevelDeltaV", [0]), height)
    column_deltas = np.resize(tags.get_numbers("BlackLevelDeltaH", [0]), width)
    image.white = float(whites.max())
    is_periodic = not np.mod(image.cfa.period, blacks.shape[:2]).any()
    if is_periodic and not any(
        np.ptp(values, axis=-1).any() for values in (blacks, whites, row_deltas, column_deltas)
    ):
        image.black = np.tile(blacks[..., 0], np.floor_divide(image.cfa.period, blacks.shape[:2]))
        image.black += row_deltas[0] + column_deltas[0]
        return
    # The specification scales each plane by the difference between its white and its highest black level.
    highest_blacks = blacks.max(axis=(0, 1)) + row_deltas.max() + column_deltas.max()
    if not (whites > highest_blacks).all():
        raise ValueError(
            f"WhiteLevel must be above the black level {highest_blacks.max():g}, got {whites.min():g}"
        )
    black = float(highest_blacks.max())
    samples = image.samples.astype(np.float32)
    for y, row_blacks in enumerate(blacks):
        samples[y :: len(blacks)] -= (
            np.resize(row_blacks, (width, plane_count)) + column_deltas[:, None]
        ).astype(np.float32)
    samples -= row_deltas[:, None, None].astype(np.float32)
    samples *= ((image.white - black) / (whites - highest_blacks)).astype(np.float32)
    samples += black
    image.samples, image.black = samples, np.full((1, 1), black)


def _reduce_period(pattern: np.ndarray) -> np.ndarray:
    """Return the smallest block whose repetition along the first two axes gives `pattern`."""
    height, width = (
        next(n for n in range(1, pattern.shape[axis] + 1) if (np.roll(pattern, n, axis) == pattern).all())
        for axis in (0, 1)
    )
    return pattern[:height, :width]
