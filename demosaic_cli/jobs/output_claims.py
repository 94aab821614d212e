"""Selection of the path that each image of a batch is written to, given the files that already exist."""

import os
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from demosaic_cli.errors import FileError
from demosaic_cli.jobs.config import JobConfig
from demosaic_cli.jobs.fingerprint import Fingerprint
from demosaic_cli.jobs.output_paths import normalize_path
from demosaic_cli.jobs.protection import check_image_target
from demosaic_cli.utils.atomic_write import FileIds

NAME_DIGEST_LENGTH = 8


class OutputClaim(NamedTuple):
    path: Path
    is_complete: bool = False
    """Whether `path` already holds this image."""
    overwrite: bool = False
    """Whether `path` holds a file that is to be replaced."""


class OutputRegistry:
    """The owner of each output path of one run. Any thread may claim a path."""

    def __init__(
        self, targets: Iterable[tuple[Path, Path]], input_ids: FileIds, config: JobConfig, can_rename: bool
    ) -> None:
        """Reserve each path in the (source, path) pairs `targets` for its first source.

        `targets` covers all shards, so that they agree. `can_rename` is False if the user named the file.
        """
        self._owners = {normalize_path(path): source for source, path in reversed(list(targets))}
        self._input_ids, self._config, self._can_rename, self._lock = input_ids, config, can_rename, Lock()

    def claim_path(self, source: Path, target: Path, fingerprint: Fingerprint) -> OutputClaim:
        """Claim `target` for an image of `source` or, if that name is taken, an alternative name.

        Raises `FileError` if the image can be neither skipped nor written.
        """
        candidates = [target, *_list_alternatives(target, fingerprint) * self._can_rename]
        existing = {path: Fingerprint.read_from(path) for path in candidates if os.path.lexists(path)}
        for path, stored in existing.items():
            if self._config.skip_existing and stored == fingerprint:
                return OutputClaim(path, is_complete=True)
        with self._lock:
            available = [
                path for path in candidates if self._owners.get(normalize_path(path), source) == source
            ]
            if not available:
                raise FileError(source, f"has the same content and output name, {target}, as other inputs")
            path = self._select_path(available, existing, fingerprint)
            self._owners[normalize_path(path)] = source
        overwrite = self._config.overwrite and path in existing
        if self._config.skip_existing and existing.get(path) and not overwrite:
            raise FileError(path, "was made from another source or with other settings; use --overwrite")
        check_image_target(path, overwrite, self._input_ids)
        return OutputClaim(path, overwrite=overwrite)

    def _select_path(
        self, candidates: list[Path], existing: dict[Path, Fingerprint | None], fingerprint: Fingerprint
    ) -> Path:
        """Select from `candidates`. A path in `existing` is then replaced, or reported as an error."""
        overwrite, skip_existing = self._config.overwrite, self._config.skip_existing
        same_source = [
            path
            for path in candidates
            if (stored := existing.get(path)) and stored.source == fingerprint.source
        ]
        if same_source and (overwrite or not skip_existing):
            return same_source[0]
        if not skip_existing and (overwrite or not existing.get(candidates[0])):
            return candidates[0]
        return next((path for path in candidates if path not in existing), candidates[-1])


def _list_alternatives(target: Path, fingerprint: Fingerprint) -> list[Path]:
    """Derive names from `fingerprint` rather than from a counter, so that every run finds the same ones."""
    source, settings = (digest[:NAME_DIGEST_LENGTH] for digest in fingerprint)
    return [target.with_stem(f"{target.stem}-{tag}") for tag in (source, f"{source}-{settings}")]
