"""The properties that a clip's files leave open. An option comes first, then a tag, then inference."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from demosaic_cli.core.cfa import CfaPattern, get_pattern_name
from demosaic_cli.core.clip import get_probe_indices
from demosaic_cli.core.mosaic import Mosaic, is_normalized
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.estimation.levels import SampleRange, estimate_pedestal
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import FrameReader, StoredClip, StoredFrame, is_pipe
from demosaic_cli.io.readers.registry import get_format_family, open_reader

CAMERA_FAMILIES = ("raw", ".mlv")
"""The format families that always record their levels."""
MAX_PATTERN_FRAMES = 64
"""The number of frames over which the order of red and blue is pooled. More add no information."""


@dataclass(frozen=True)
class ClipFormat:
    """The properties that all frames of a clip share. Levels that are None are each frame's own."""

    pattern: str
    transfer: str
    black: float | None
    white: float | None

    def create_mosaic(self, frame: StoredFrame) -> Mosaic:
        """Return `frame` with these properties, and otherwise with its own tags."""
        black = frame.black if self.black is None else self.black
        white = self.white or frame.white or 0
        try:
            return Mosaic(frame.samples, self.pattern, black, white, self.transfer, frame.profile)
        except SettingError as error:
            raise FileError(frame.path, str(error)) from error


def check_same_layout(frame: StoredFrame, first: StoredFrame) -> None:
    """Raise `FileError` unless `frame` has the size and the sample type of `first`."""
    # Camera frames state their own levels, so their sample types may differ.
    has_other_type = frame.samples.dtype != first.samples.dtype and not frame.from_camera
    if frame.samples.shape != first.samples.shape or has_other_type:
        raise FileError(frame.path, f"differs in size or bit depth from {first.path.name}")


def settle_batch_options(paths: Sequence[Path], options: InputOptions) -> InputOptions:
    """Return `options` with one bit depth for those of `paths` that record none. Skip invalid files."""
    if len(paths) < 2 or options.size or options.bits or options.white:
        return options
    sample_range = SampleRange()
    for path in paths:
        family = get_format_family(path, headerless=False)
        if is_pipe(path) or (family and family.name in CAMERA_FAMILIES) or sample_range.is_full:
            continue
        # The error of an invalid file is reported when the batch opens it.
        with suppress(Exception):
            reader = open_reader([path], options)
            if any(map(_lacks_bit_depth, (stored := reader.scan_clip()).probes)):
                _add_clip(sample_range, reader, stored)
    return replace(options, batch_bits=sample_range.estimate_bit_depth()) if sample_range.peak else options


def infer_clip_format(reader: FrameReader, stored: StoredClip, notes: list[str]) -> ClipFormat:
    """Return the format of the clip `stored` that `reader` scanned. Append each inference to `notes`."""
    options, first = reader.options, stored.probes[0]
    tagged_pattern = next((frame.pattern for frame in stored.probes if frame.pattern), None)
    pattern = tagged_pattern if options.pattern == "auto" else options.pattern
    transfer, white = _infer_transfer(first, options, notes), _infer_white_level(reader, stored, notes)
    clip_format = ClipFormat(pattern or "RGGB", transfer, options.black, white)
    if not pattern:
        clip_format = replace(clip_format, pattern=_infer_pattern(reader, stored, clip_format, notes))
    is_black_known = options.black is not None or options.dark or first.from_camera or np.any(first.black)
    if transfer == "linear" and not is_black_known:
        pedestal = estimate_pedestal([clip_format.create_mosaic(frame) for frame in stored.probes])
        if pedestal:
            level = round(pedestal) if pedestal > 1 else f"{pedestal:.2g}"
            notes.append(
                f"no black level is recorded, so 0 is assumed, but the darkest areas are at {level}; "
                f"if that is the sensor's pedestal, use --black {level}"
            )
    return clip_format


def _infer_transfer(first: StoredFrame, options: InputOptions, notes: list[str]) -> str:
    if transfer := first.transfer if options.space == "auto" else options.space:
        return transfer
    is_8_bit = first.samples.itemsize == 1
    transfer, alternative = ("srgb", "linear") if is_8_bit else ("linear", "srgb")
    notes.append(
        f"untagged samples of {'8 bits' if is_8_bit else 'more than 8 bits'} are assumed to be "
        f"{transfer}; to override, use --input-space {alternative}"
    )
    return transfer


def _lacks_bit_depth(frame: StoredFrame) -> bool:
    if frame.white is not None or frame.samples.itemsize == 1 or is_normalized(frame.samples):
        return False
    # Integers that are tagged as sRGB are encoded at full scale, whatever their maximum.
    return frame.transfer != "srgb" or frame.samples.dtype.kind == "f"


def _add_clip(sample_range: SampleRange, reader: FrameReader, stored: StoredClip) -> None:
    """Add the frames of the clip `stored` to `sample_range`, until it is full. Of a pipe, add the probes."""
    has_other_frames = (stored.length or 0) > len(stored.probes)
    for frame in chain(
        stored.probes, reader.read_frames(range(stored.length or 0)) if has_other_frames else ()
    ):
        sample_range.add_samples(frame.samples)
        if sample_range.is_full:
            return


def _infer_white_level(reader: FrameReader, stored: StoredClip, notes: list[str]) -> float | None:
    """Return the white level of all frames, or None if each has its own. May decode every frame."""
    options, first, sample_range = reader.options, stored.probes[0], SampleRange()
    if options.white:
        return options.white
    if not options.bits and any(map(_lacks_bit_depth, stored.probes)):
        if bits := options.batch_bits:
            notes.append(
                f"{bits} bits are assumed, from the samples of the whole batch; to override, use --bits"
            )
            return 2**bits - 1
        _add_clip(sample_range, reader, stored)
        bits = sample_range.estimate_bit_depth()
        alignment = f", in steps of {sample_range.step}" if bits == 16 and sample_range.step > 1 else ""
        notes.append(
            f"the samples reach {sample_range.peak}{alignment}, so {bits} bits are assumed; "
            "to override, use --bits"
        )
        return 2**bits - 1
    white = 2**options.bits - 1 if options.bits else None
    if not first.from_camera and (declared := white or first.white):
        for frame in stored.probes:
            sample_range.add_samples(frame.samples)
        if sample_range.peak > declared and sample_range.step * (declared + 1) >= 2**16:
            notes.append("the samples are aligned to the top of 16 bits, so levels are from 0 to 65535")
            return 2**16 - 1
    # By default, a bright frame of floats would get a larger scale than its neighbors.
    return white or (1.0 if first.white is None and first.samples.dtype.kind == "f" else None)


def _infer_pattern(reader: FrameReader, stored: StoredClip, clip_format: ClipFormat, notes: list[str]) -> str:
    from demosaic_cli.estimation.cfa import estimate_cfa_pattern

    indices = get_probe_indices(stored.length, MAX_PATTERN_FRAMES) if stored.length else None
    frames = reader.read_frames(indices) if indices else stored.probes
    probes = [clip_format.create_mosaic(frame) for frame in stored.probes]
    pattern = CfaPattern(estimate_cfa_pattern(probes, map(clip_format.create_mosaic, frames)))
    notes.append(
        f"pattern {get_pattern_name(pattern)}, estimated from the pixels; the order of red and blue is "
        f"uncertain: if they are swapped, use --pattern {get_pattern_name(pattern.swap_red_blue())}"
    )
    return pattern
