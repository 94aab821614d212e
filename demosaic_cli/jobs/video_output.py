"""A video file and standard output, as destinations of a clip's frames."""

import errno
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from demosaic_cli.core.clip import Clip
from demosaic_cli.core.image import RgbImage
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.io.discovery import is_pipe, list_files
from demosaic_cli.io.writers.bare import write_bare_frames
from demosaic_cli.io.writers.video import DEFAULT_FPS, Audio, check_audio, write_video
from demosaic_cli.jobs.config import JobConfig
from demosaic_cli.jobs.protection import check_video_target
from demosaic_cli.utils.atomic_write import get_file_ids


@dataclass
class VideoDestination:
    path: Path
    clip: Clip
    config: JobConfig
    codec: str | None
    crf: int | None
    fps: Fraction | None
    audio: Path | None
    no_audio: bool

    def __post_init__(self) -> None:
        self.notes: tuple[str, ...] = ()
        self._uses_embedded_audio = False
        if not self.fps:
            reason = "as recorded" if self.clip.fps else "since no rate is recorded"
            self.notes += (
                f"{self.clip.fps or DEFAULT_FPS} frames per second, {reason}; override with --fps",
            )
        if not (self.audio or self.no_audio):
            self.notes += self._select_recorded_audio()

    def _select_recorded_audio(self) -> tuple[str, ...]:
        """Select the audio that was recorded with the clip, if any, and return a note on it."""
        sidecars = [] if self.clip.audio else find_audio_sidecars(self.clip)
        if not (self.clip.audio or sidecars):
            return ()
        if self.fps and self.clip.fps and abs(self.fps / self.clip.fps - 1) > 1e-5:
            return (f"the recorded audio is omitted, since --fps differs from the recorded {self.clip.fps}",)
        if len(sidecars) > 1:
            return (f"no audio, since {sidecars[0].parent} has {len(sidecars)} WAV files; use --audio",)
        self.audio, self._uses_embedded_audio = next(iter(sidecars), None), not sidecars
        return (f"audio from {self.audio or self.clip.files[0]}; omit it with --no-audio",)

    def select_pending(self, requested: range) -> Sequence[int]:
        """Return `requested`, or raise `FileError` if the file cannot be written."""
        inputs = [*self.clip.files, *self.config.auxiliary_files, *filter(None, [self.audio])]
        check_video_target(self.path, self.config.overwrite, get_file_ids(inputs))
        if self.audio:
            check_audio(self.audio)
        return requested

    def write_images(self, indices: Sequence[int], images: Iterable[RgbImage]) -> None:
        """Encode `images`, the frames at the consecutive `indices`, with their part of the audio."""
        fps = self.fps or self.clip.fps or DEFAULT_FPS
        duration = None if self.clip.length is None else float(len(indices) / fps)
        open_audio = self.clip.audio if self._uses_embedded_audio else None
        with open_audio() if open_audio else nullcontext(self.audio) as audio_path:
            write_video(
                images,
                self.path,
                fps,
                codec=self.codec,
                crf=self.crf,
                audio=Audio(audio_path, float(indices[0] / fps), duration) if audio_path else None,
                overwrite=self.config.overwrite,
                metadata=self.config.write_options.metadata,
            )


def find_audio_sidecars(clip: Clip) -> list[Path]:
    """Return the WAV files in the directory of `clip` that may belong to it.

    Those are the ones named like the clip or, failing that, all of them if it is the only sequence there.
    """
    first = clip.files[0]
    if is_pipe(first):
        return []
    files = list_files(first.parent) or []
    paths = [path for path in files if path.suffix.lower() == ".wav"]
    if len(clip.frame_names or ()) < 2:
        return [path for path in paths if path.stem == first.stem]
    prefix = _strip_frame_number(first)
    if any(
        path.suffix == first.suffix and _strip_frame_number(path) != prefix
        for path in set(files) - set(clip.files)
    ):
        return [path for path in paths if path.stem == prefix]
    return [path for path in paths if path.stem in (prefix, first.absolute().parent.name)] or paths


def _strip_frame_number(path: Path) -> str:
    return path.stem.rstrip("0123456789").rstrip("._- ")


class StreamClosedError(Exception):
    """The reader of standard output has exited."""


class StreamDestination:
    """Standard output. If its reader exits, `write_images` raises `StreamClosedError`."""

    notes: tuple[str, ...] = ()

    def select_pending(self, requested: range) -> Sequence[int]:
        if sys.stdout.isatty():
            raise SettingError("`--output -` writes binary frames, but standard output is a terminal")
        return requested

    def write_images(self, indices: Sequence[int], images: Iterable[RgbImage]) -> None:
        try:
            write_bare_frames(images, sys.stdout.buffer)
        except OSError as error:
            # Windows reports a closed pipe as EINVAL.
            if error.errno in (errno.EPIPE, errno.EINVAL):
                raise StreamClosedError from error
            raise FileError("standard output", f"cannot be written: {error.strerror}") from error
