"""Simulation of mosaic files from color images and videos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from demosaic_cli.bench.protocols import EvaluationProtocol
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image
from demosaic_cli.io.readers.video import open_video
from demosaic_cli.io.suffixes import VIDEO_SUFFIXES
from demosaic_cli.io.writers.dng import write_mosaic_dng
from demosaic_cli.io.writers.png import write_mosaic_png
from demosaic_cli.jobs.output_paths import append_frame_number, assign_output_paths, normalize_path
from demosaic_cli.jobs.protection import check_image_target, is_simulated_mosaic
from demosaic_cli.utils.atomic_write import FileIds, check_writable, get_file_ids


@dataclass
class MosaicJob:
    protocol: EvaluationProtocol
    """A protocol that simulates a sensor gives DNG files, and any other PNG files."""
    pattern: str
    overwrite: bool
    written_count: int = field(default=0, init=False)
    _sources: dict[str, Path] = field(default_factory=dict, init=False)
    """The source of each normalized output path."""
    _seed: int = field(default=0, init=False)

    def write_mosaics(self, inputs: Sequence[Path], output_directory: Path) -> Iterator[FileError]:
        """Write a mosaic of each frame in `inputs`, mirroring subdirectories. Yield each file's error."""
        directories = {
            path: path.parent.relative_to(source) if source.is_dir() else Path()
            for source in inputs
            for path in find_images([source])
        }
        suffix, input_ids = ".dng" if self.protocol.simulates_sensor else ".png", get_file_ids(directories)
        for source, base_path in assign_output_paths(directories, f"{output_directory}/", "", suffix).items():
            try:
                for target, image, fps in _read_frames(source, base_path):
                    self._check_target(source, target, input_ids)
                    self._write_mosaic(image, fps, target)
            except FileError as error:
                yield error

    def _check_target(self, source: Path, target: Path, input_ids: FileIds) -> None:
        if (other := self._sources.setdefault(normalize_path(target), source)) != source:
            raise FileError(source, f"has the same output name as {other}; use separate directories")
        check_target = check_writable if is_simulated_mosaic(target) else check_image_target
        check_target(target, self.overwrite, input_ids)

    def _write_mosaic(self, image: np.ndarray, fps: Fraction | None, target: Path) -> None:
        mosaic = simulate_mosaic(image, self.protocol, self.pattern, self._seed)
        # The noise must equal that of `bench`, which skips grayscale images.
        self._seed += bool((image[..., :1] != image).any())
        if self.protocol.simulates_sensor:
            profile = replace(mosaic.profile, metadata=ExifMetadata(frame_rate=fps))
            write_mosaic_dng(replace(mosaic, profile=profile), target, self.overwrite)
        else:
            write_mosaic_png(mosaic, target, self.overwrite)
        self.written_count += 1


def _read_frames(source: Path, target: Path) -> Iterator[tuple[Path, np.ndarray, Fraction | None]]:
    """Yield the output path, RGB pixels and frame rate of each frame of `source`."""
    if source.suffix.lower() not in VIDEO_SUFFIXES:
        yield target, read_rgb_image(source, allow_gray=True), None
        return
    video = open_video(source)
    for index, frame in enumerate(video.read_frames()):
        yield append_frame_number(target, index), frame, video.fps
