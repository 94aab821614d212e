"""The output options of `video`, and the destination that they select."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from demosaic_cli.core.clip import Clip
from demosaic_cli.errors import SettingError
from demosaic_cli.io.writers.formats import CODECS, check_video_color, resolve_codec, resolve_format
from demosaic_cli.jobs.config import JobConfig
from demosaic_cli.jobs.frame_directory import DirectoryDestination
from demosaic_cli.jobs.output_paths import STANDARD_STREAM, is_file_name
from demosaic_cli.jobs.video_output import StreamDestination, VideoDestination
from demosaic_cli.settings import Settings


@dataclass(frozen=True)
class VideoOutputOptions:
    processing: Mapping[str, Any]
    """Arguments for `ImageFormat.create_settings`."""
    output: str | None
    format_name: str | None
    codec: str | None
    crf: int | None
    fps: Fraction | None
    audio: Path | None
    no_audio: bool

    @property
    def kind(self) -> Literal["file", "directory", "stream"]:
        if self.output == STANDARD_STREAM:
            return "stream"
        return "file" if (is_file_name(self.output) if self.output else not self.format_name) else "directory"

    @property
    def _default_suffix(self) -> str:
        return CODECS[self.codec or "h264"].suffixes[0]

    def create_settings(self, config: JobConfig) -> Settings:
        """Return the settings for this kind of output. Raise `SettingError` for an option of another kind."""
        if self.kind != "directory":
            directory_options = {
                "--format": self.format_name,
                "--depth": self.kind == "file" and self.processing["depth"],
                "--quality": config.write_options.quality,
                "--compression": config.write_options.compression,
                "--skip-existing": config.skip_existing,
            }
            _reject_options(directory_options, "a directory")
        file_format = resolve_format(self.format_name, None)
        if self.kind != "file":
            file_options = {"--codec": self.codec, "--crf": self.crf is not None, "--audio": self.audio}
            _reject_options(file_options, "a video file")
            file_format.check_options(config.write_options)
            return file_format.create_settings(**self.processing)
        if self.audio and self.no_audio:
            raise SettingError("--audio and --no-audio are mutually exclusive")
        codec = resolve_codec(self.codec, Path(self.output or f"video{self._default_suffix}"), self.crf)
        settings = file_format.create_settings(**{**self.processing, "depth": codec.depth})
        check_video_color(settings.color)
        return settings

    def resolve_output(self, source: Path, label: str, shard_label: str | None) -> str:
        """Return `output`, or by default a path beside `source` that ends in `label`.

        Shards share a default directory, but each default video file also has its `shard_label`.
        """
        if self.output:
            return self.output
        # A glob takes the name of its directory.
        base_path = (source if source.exists() else source.parent).resolve()
        name = f"{base_path.name if base_path.is_dir() else base_path.stem}-{label}"
        if self.kind == "file":
            name += (f"-{shard_label}" if shard_label else "") + self._default_suffix
        return str(base_path.parent / name)

    def create_destination(
        self, output: str, clip: Clip, settings: Settings, config: JobConfig
    ) -> VideoDestination | DirectoryDestination | StreamDestination:
        """Create the destination of the frames of `clip`. `output` is the result of `resolve_output`."""
        if self.kind == "stream":
            return StreamDestination()
        if self.kind == "file":
            return VideoDestination(
                Path(output), clip, config, self.codec, self.crf, self.fps, self.audio, self.no_audio
            )
        suffix = resolve_format(self.format_name, None).suffixes[0]
        return DirectoryDestination(Path(output), clip, config, settings, suffix, self.fps)


def _reject_options(options: Mapping[str, object], required_kind: str) -> None:
    if name := next((name for name, value in options.items() if value), None):
        raise SettingError(f"{name} requires that --output is {required_kind}")
