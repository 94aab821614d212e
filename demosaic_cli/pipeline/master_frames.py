"""Reading and averaging the dark frames and flat fields that the input options name."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from demosaic_cli.core.mosaic import Mosaic, is_normalized
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.discovery import list_files, resolve_frame_files
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import StoredFrame, is_pipe
from demosaic_cli.io.readers.registry import get_format_family, open_reader
from demosaic_cli.pipeline.input_inference import check_same_layout
from demosaic_cli.stages.calibration import FrameCalibration, create_calibration


def load_calibration(options: InputOptions, light: StoredFrame, reference: Mosaic) -> FrameCalibration | None:
    """Return the calibration by `options.dark` and `.flat`, for `light`, whose mosaic is `reference`."""
    if not (options.dark or options.flat):
        return None
    dark, flat, is_flat_calibrated = None, None, False
    if options.dark:
        dark = _convert_to_units(_load_master("--dark", options.dark, options, light), light)
    if options.flat:
        master = _load_master("--flat", options.flat, options, light)
        # Stacking programs remove the black level of a flat before they normalize it.
        is_flat_calibrated = master.white == 1 < _get_full_scale(light)
        flat = master.samples if is_flat_calibrated else _convert_to_units(master, light)
    try:
        return create_calibration(reference, dark, flat, is_flat_calibrated)
    except SettingError as error:
        raise FileError(options.flat or light.path, str(error)) from error


def _load_master(name: str, source: Path, options: InputOptions, light: StoredFrame) -> StoredFrame:
    """Return the mean frame of `source`, the value of the option `name`, which must match `light`."""
    if is_pipe(source):
        raise SettingError(f"{name} must be a file or a directory, got the pipe '{source}'")
    # `--size` describes the light frames, and applies to these only if they are headerless too.
    files = list_files(source) or [source]
    has_header = any(get_format_family(path, headerless=False) for path in files)
    if has_header and not any(get_format_family(path, headerless=True) for path in files):
        options = InputOptions(byte_order=options.byte_order)
    paths = resolve_frame_files([source], bool(options.size), ())
    versions = tuple((path, path.stat().st_mtime_ns if path.exists() else 0) for path in paths)
    master = _average_frames(versions, options)
    expected, received = (
        _describe_layout(frame, bool(light.pattern and master.pattern)) for frame in (light, master)
    )
    if expected != received:
        raise FileError(source, f"{name} must be {expected}, as {light.path.name} is, got {received}")
    return master


def _describe_layout(frame: StoredFrame, with_pattern: bool) -> str:
    height, width, *channels = frame.samples.shape
    return f"{width}x{height}" + (f" {frame.pattern}" if with_pattern or channels else "")


@lru_cache(maxsize=2)
def _average_frames(versions: tuple[tuple[Path, int], ...], options: InputOptions) -> StoredFrame:
    """Return the mean of all frames as float32, with its full scale as `white`.

    `versions` holds each path and its modification time, so that a batch reads the files once.
    """
    reader = open_reader([path for path, _ in versions], options)
    stored = reader.scan_clip()
    first, frame_count = stored.probes[0], stored.length or 1
    total = np.zeros(first.samples.shape)
    for frame in reader.read_frames(range(frame_count)):
        check_same_layout(frame, first)
        total += frame.samples
    return replace(first, samples=(total / frame_count).astype(np.float32), white=_get_full_scale(first))


def _convert_to_units(master: StoredFrame, light: StoredFrame) -> np.ndarray:
    """Return the samples of `master`, a result of `_average_frames`, in the units of `light`."""
    # Small values that exceed 1 are the counts of a dark frame without bias.
    is_counts = master.white == 1 < master.samples.max() and _get_full_scale(light) > 1
    return master.samples * np.float32(1 if is_counts else _get_full_scale(light) / (master.white or 1))


def _get_full_scale(frame: StoredFrame) -> float:
    """Return the maximum of the container of `frame`: 1 for normalized floats, else 255 or 65535."""
    if (frame.white or 1) == 1 and is_normalized(frame.samples):
        return 1
    return 255 if frame.samples.itemsize == 1 else 65535
