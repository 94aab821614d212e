"""Conversion of one clip to a video file, a directory of frames or a stream."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from operator import call
from pathlib import Path
from typing import NamedTuple

from demosaic_cli.core.cfa import FAMILY_TITLES
from demosaic_cli.core.clip import Clip
from demosaic_cli.core.image import RgbImage
from demosaic_cli.engine.weights import resolve_method_spec
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.discovery import is_pipe
from demosaic_cli.jobs.config import JobConfig
from demosaic_cli.jobs.output_paths import RGB_LABEL
from demosaic_cli.jobs.shard import Shard
from demosaic_cli.jobs.video_options import VideoOutputOptions
from demosaic_cli.methods.registry import DEFAULT_METHOD, DEFAULT_VIDEO_METHOD, select_cfa_spec
from demosaic_cli.methods.spec import MethodSpec
from demosaic_cli.pipeline.input import prepare_clip
from demosaic_cli.utils.prefetch import prefetch_items


class VideoSummary(NamedTuple):
    path: Path
    label: str
    """The model's name, or `RGB_LABEL`."""
    written_count: int
    skipped_count: int


@dataclass
class VideoJob:
    inputs: Sequence[Path]
    frames: slice
    shard: Shard
    config: JobConfig
    """Its model is None if the user named none."""
    output_options: VideoOutputOptions
    log: Callable[[str], None]
    report_progress: Callable[[float], None]
    _written_count: int = field(default=0, init=False)

    def write_frames(self) -> VideoSummary:
        """Process the frames that `frames` and `shard` select."""
        self._resolve_spec(DEFAULT_VIDEO_METHOD)  # Report invalid options before decoding.
        settings = self.output_options.create_settings(self.config)
        if is_pipe(self.inputs[0]):
            self._check_pipe_options()
        # The probe frames are decoded while torch is imported.
        clips = prefetch_items(map(call, [prepare_clip(self.inputs, self.config.input_options)]))
        from demosaic_cli.pipeline.demosaicer import Demosaicer

        (clip,) = clips
        model, model_notes = self._select_model(clip)
        config = replace(self.config, engine=self.config.engine | {"model": model})
        label = RGB_LABEL if clip.probes[0].is_rgb else model
        shard_label = f"{self.shard.number}of{self.shard.total}" if self.shard.total > 1 else None
        output = self.output_options.resolve_output(self.inputs[0], label, shard_label)
        destination = self.output_options.create_destination(output, clip, settings, config)
        requested = self._select_frames(clip)
        pending = destination.select_pending(requested)
        for note in clip.notes + model_notes + destination.notes:
            self.log(note)
        if pending:
            images = Demosaicer(**config.engine).video(clip, settings, pending)
            with closing(prefetch_items(images)) as images:
                frame_count = None if clip.length is None else len(pending)
                destination.write_images(pending, self._track_progress(images, frame_count))
        return VideoSummary(Path(output), label, self._written_count, len(requested) - len(pending))

    def _resolve_spec(self, default: str) -> MethodSpec:
        engine = self.config.engine
        return resolve_method_spec(engine["model"], engine["weights"], default, bool(engine["denoise"]))

    def _check_pipe_options(self) -> None:
        if self.output_options.output is None:
            raise SettingError("--output is required when the input is a pipe")
        if self.shard.total > 1 or self.config.skip_existing:
            raise SettingError("--shard and --skip-existing require input files, got a pipe")

    def _select_model(self, clip: Clip) -> tuple[str, tuple[str, ...]]:
        """Return the name of the model for `clip`, and a note if the CFA rules out the default."""
        first, has_own_weights = clip.probes[0], self.config.engine["weights"] is not None
        family = None if first.is_rgb else first.cfa.family
        spec = self._resolve_spec(DEFAULT_VIDEO_METHOD if family == "bayer" else DEFAULT_METHOD)
        if family in (None, "bayer"):
            return spec.name, ()
        try:
            select_cfa_spec(spec, family, has_own_weights)
        except SettingError as error:
            raise FileError(self.inputs[0], str(error)) from error
        title = FAMILY_TITLES[family]
        return spec.name, (
            f"{title} frames are developed one by one, with {spec.name}: video models need Bayer",
        )

    def _select_frames(self, clip: Clip) -> range:
        """Return the indices to process. For a pipe, they may extend past the end of the stream."""
        if not (requested := range(clip.length or sys.maxsize)[self.frames]):
            extent = f": the clip has frames 0 to {clip.length - 1}" if clip.length else ""
            raise SettingError(f"--frames selects nothing{extent}")
        return self.shard.select_frames(requested)

    def _track_progress(self, images: Iterator[RgbImage], frame_count: int | None) -> Iterator[RgbImage]:
        previous_notes: tuple[str, ...] = ()
        for image in images:
            for note in (note for note in image.notes if note not in previous_notes):
                self.log(note)
            previous_notes = image.notes
            yield image
            self._written_count += 1
            if frame_count:
                self.report_progress(self._written_count / frame_count)
        if not self._written_count:
            raise SettingError(f"--frames selects nothing: the stream ends before frame {self.frames.start}")
