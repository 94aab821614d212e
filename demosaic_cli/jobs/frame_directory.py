"""A directory of image files, as the destination of a clip's frames."""

import os
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from pathlib import Path

from demosaic_cli.core.clip import Clip, get_probe_indices
from demosaic_cli.core.image import RgbImage
from demosaic_cli.errors import FileError
from demosaic_cli.io.discovery import list_files
from demosaic_cli.io.writers.image import write_image
from demosaic_cli.jobs.config import JobConfig
from demosaic_cli.jobs.fingerprint import Fingerprint, hash_file, hash_values
from demosaic_cli.jobs.output_paths import format_frame_name, normalize_name
from demosaic_cli.jobs.protection import check_image_target
from demosaic_cli.settings import Settings
from demosaic_cli.utils.atomic_write import get_file_ids


@dataclass
class DirectoryDestination:
    path: Path
    clip: Clip
    config: JobConfig
    settings: Settings
    suffix: str
    fps: Fraction | None

    def __post_init__(self) -> None:
        clip, names = self.clip, self.clip.frame_names or ()
        self.notes: tuple[str, ...] = ()
        self._names = names if len(set(map(normalize_name, names))) == len(names) else ()
        if names and not self._names:
            self.notes += ("frames are numbered, since the source names are not unique",)
        settings_digest = hash_values(self.config.hash_settings(self.settings), self.fps)
        self._fingerprint = Fingerprint(_hash_clip(clip), settings_digest)
        self._input_ids = get_file_ids([*clip.files, *self.config.auxiliary_files])
        self._replaced_clips: set[str] = set()

    def select_pending(self, requested: range) -> Sequence[int]:
        """Return the indices in `requested` to be written, or raise `FileError` if one cannot be."""
        input_directories = {path.parent for path in self.clip.files}
        if len(self.clip.files) > 1 and get_file_ids([self.path]) & get_file_ids(input_directories):
            raise FileError(self.path, "contains the input frames; --output must be another directory")
        if self.clip.length is None:
            self._check_frame(requested[0])
            return requested
        return [index for index in requested if self._check_frame(index)]

    def write_images(self, indices: Sequence[int], images: Iterable[RgbImage]) -> None:
        """Write `images`, which are the frames at `indices`. Then delete the stale frames."""
        for image, index in zip(images, indices, strict=False):
            if self.clip.length is None:
                self._check_frame(index)
            frame_rate = self.fps or image.profile.metadata.frame_rate or self.clip.fps
            profile = self._compute_fingerprint(index).store_in(image.profile, frame_rate=frame_rate)
            write_image(
                replace(image, profile=profile),
                self._get_frame_path(index),
                overwrite=self.config.overwrite,
                **asdict(self.config.write_options),
            )
        if self._replaced_clips:
            self._delete_stale_frames()

    def _get_frame_path(self, index: int) -> Path:
        return self.path / ((self._names[index] if self._names else format_frame_name(index)) + self.suffix)

    def _compute_fingerprint(self, index: int) -> Fingerprint:
        has_own_file = len(self.clip.files) == self.clip.length
        return self._fingerprint.derive_for_frame(index, has_own_file and hash_file(self.clip.files[index]))

    def _check_frame(self, index: int) -> bool:
        """Return whether frame `index` is to be written. Raise `FileError` if it is, but cannot be."""
        path = self._get_frame_path(index)
        if os.path.lexists(path) and (stored := Fingerprint.read_from(path)):
            if self.config.skip_existing and stored == self._compute_fingerprint(index):
                return False
            if self.config.skip_existing and not self.config.overwrite:
                raise FileError(path, "was made from another clip or with other settings; use --overwrite")
            self._replaced_clips |= {stored.source} - {self._fingerprint.source}
        check_image_target(path, self.config.overwrite, self._input_ids)
        return True

    def _delete_stale_frames(self) -> None:
        """Delete the remaining frames of each clip that this run has replaced a frame of.

        Names that belong to this clip are left alone, since another shard may be writing them.
        """
        names = {normalize_name(self._get_frame_path(index).name) for index in range(self.clip.length or 0)}
        for path in list_files(self.path) or []:
            if path.suffix == self.suffix and normalize_name(path.name) not in names:
                stored = Fingerprint.read_from(path)
                if (
                    stored
                    and stored.source in self._replaced_clips
                    and not get_file_ids([path]) & self._input_ids
                ):
                    try:
                        path.unlink(missing_ok=True)
                    except OSError as error:
                        raise FileError(path, f"is stale, but cannot be deleted: {error.strerror}") from error


def _hash_clip(clip: Clip) -> str:
    """Return a digest of the length and the probed files of `clip`. A pipe gets a unique one."""
    if clip.length is None:
        return hash_values(secrets.token_hex())
    return hash_values(
        clip.length, [hash_file(clip.files[index]) for index in get_probe_indices(len(clip.files))]
    )
