"""Opening sources as a `Clip` of calibrated mosaics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from demosaic_cli.core.clip import STREAM_PROBE_COUNT, Clip
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.errors import FileError
from demosaic_cli.io.discovery import find_numbering_gaps, resolve_frame_files
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import FrameReader, StoredClip, StoredFrame
from demosaic_cli.io.readers.registry import open_reader
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.pipeline.input_inference import ClipFormat, check_same_layout, infer_clip_format
from demosaic_cli.pipeline.master_frames import load_calibration
from demosaic_cli.stages.calibration import FrameCalibration
from demosaic_cli.stages.hot_pixels import remove_hot_pixels
from demosaic_cli.utils.prefetch import prefetch_items

MAX_REPORTED_GAPS = 8
OUTPUT_NAME_SUFFIXES = tuple(f"-{name}" for name in (*METHODS, "rgb"))
"""The suffixes that a default output name appends to the stem of its input."""


def open_clip(*sources: str | PathLike[str], options: InputOptions | None = None) -> Clip:
    """Open `sources` as one clip: a directory, a glob, a video, a headerless file or a list of frames."""
    return prepare_clip(sources, options or InputOptions())()


def prepare_clip(sources: Sequence[str | PathLike[str]], options: InputOptions) -> Callable[[], Clip]:
    """Find the files of `sources` and validate their headers. Return a callable that does the decoding."""
    notes: list[str] = []
    paths = resolve_frame_files(list(map(Path, sources)), bool(options.size), OUTPUT_NAME_SUFFIXES, notes)
    reader = open_reader(paths, options)
    if gaps := find_numbering_gaps(paths):
        omitted = f" and {len(gaps) - MAX_REPORTED_GAPS} more" if len(gaps) > MAX_REPORTED_GAPS else ""
        notes.append(f"gaps in the numbering: missing {', '.join(gaps[:MAX_REPORTED_GAPS])}{omitted}")
    return partial(_load_clip, reader, notes)


@dataclass(frozen=True, eq=False)
class _MosaicDecoder:
    """A converter of the frames of `reader` to mosaics."""

    reader: FrameReader
    probes: list[StoredFrame]
    """Held so that `reader` does not decode them again."""
    clip_format: ClipFormat
    calibration: FrameCalibration | None

    def read_mosaics(self, indices: Iterable[int]) -> Iterator[Mosaic]:
        return prefetch_items(map(self.convert_frame, self.reader.read_frames(indices)))

    def convert_frame(self, frame: StoredFrame) -> Mosaic:
        """Check that `frame` is consistent with the clip, and convert it to a calibrated mosaic."""
        options = self.reader.options
        check_same_layout(frame, self.probes[0])
        if options.pattern == "auto" and frame.pattern not in (None, self.clip_format.pattern):
            raise FileError(frame.path, f"has pattern {frame.pattern}, expected {self.clip_format.pattern}")
        mosaic = self.clip_format.create_mosaic(frame)
        # Camera samples and floats may exceed the white level. Otherwise that means a wrong bit depth.
        is_bounded = not (options.white or frame.from_camera or frame.samples.dtype.kind == "f")
        if is_bounded and (peak := frame.samples.max()) > mosaic.white:
            cause = f"has the value {peak}, above the white level {mosaic.white:g}; set --bits or --white"
            raise FileError(frame.path, cause)
        if self.calibration:
            mosaic = self.calibration.calibrate_frame(mosaic)
        return remove_hot_pixels(mosaic) if options.hot_pixels else mosaic


def _load_clip(reader: FrameReader, discovery_notes: Sequence[str]) -> Clip:
    stored = reader.scan_clip()
    if reader.options.size and stored.length:
        stored = replace(stored, probes=_select_headerless_probes(reader, stored))
    notes, first = [*discovery_notes, *stored.notes], stored.probes[0]
    clip_format = infer_clip_format(reader, stored, notes)
    calibration = load_calibration(reader.options, first, clip_format.create_mosaic(first))
    decoder = _MosaicDecoder(reader, stored.probes, clip_format, calibration)
    return Clip(
        stored.length,
        decoder.read_mosaics,
        [decoder.convert_frame(frame) for frame in stored.probes],
        first.fps,
        tuple(notes),
        tuple(reader.paths),
        tuple(path.stem for path in reader.frame_paths) if reader.frame_paths else None,
        stored.audio,
    )


def _select_headerless_probes(reader: FrameReader, stored: StoredClip) -> list[StoredFrame]:
    """Return the first frames, so that the result equals that of a pipe, unless the clip starts with a fade.

    If they are more than a stop from the brightness of the whole clip, return the probes of `stored`.
    """
    leading = list(reader.read_frames(range(min(stored.length or 0, STREAM_PROBE_COUNT))))
    start, whole = (
        np.mean([frame.samples.mean() for frame in frames]) for frames in (leading, stored.probes)
    )
    return leading if whole / 2 <= start <= whole * 2 else stored.probes
