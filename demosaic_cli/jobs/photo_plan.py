"""The outputs of a batch of photos: their paths and fingerprints, and whether they already exist."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from demosaic_cli.core.clip import Clip
from demosaic_cli.jobs.config import JobConfig
from demosaic_cli.jobs.fingerprint import Fingerprint, hash_file
from demosaic_cli.jobs.output_claims import OutputClaim, OutputRegistry
from demosaic_cli.jobs.output_paths import RGB_LABEL, append_frame_number, assign_output_paths, is_file_name
from demosaic_cli.pipeline.input_inference import settle_batch_options
from demosaic_cli.settings import Settings
from demosaic_cli.utils.atomic_write import check_writable, get_file_ids


class PlannedOutput(NamedTuple):
    target: Path
    """The preferred path."""
    fingerprint: Fingerprint


class BatchPlan:
    """The properties of a whole batch, on which all of its shards agree."""

    def __init__(
        self,
        directories: Mapping[Path, Path],
        output: str | None,
        suffix: str,
        settings: Settings,
        config: JobConfig,
    ) -> None:
        """Plan outputs ending in `suffix`. `directories` maps each source to its subdirectory of `output`."""
        self._targets = assign_output_paths(directories, output, config.engine["model"], suffix)
        self._rgb_targets = assign_output_paths(directories, output, RGB_LABEL, suffix)
        self.sources, self.settings = list(self._targets), settings
        self.config = replace(config, input_options=settle_batch_options(self.sources, config.input_options))
        self._settings_digest, self._hash_file = self.config.hash_settings(settings), cache(hash_file)
        self._registry = OutputRegistry(
            [*self._targets.items(), *self._rgb_targets.items()],
            get_file_ids([*self.sources, *config.auxiliary_files]),
            config,
            can_rename=not (output and is_file_name(output)),
        )

    def find_complete_output(self, source: Path) -> Path | None:
        """Return the existing output that lets the job skip `source` without decoding it, if there is one.

        Raises `FileError` if it is already evident that the output cannot be written.
        """
        target, rgb_target = self._targets[source], self._rgb_targets[source]
        stored = self.config.skip_existing and Fingerprint.read_from(rgb_target)
        if stored and stored == self._compute_fingerprint(source):
            return rgb_target
        if not os.path.lexists(target):
            check_writable(target, overwrite=True)
            return None
        claim = self.claim_path(source, PlannedOutput(target, self._compute_fingerprint(source)))
        return claim.path if claim.is_complete else None

    def list_outputs(self, source: Path, clip: Clip) -> list[PlannedOutput]:
        """Return the output of each frame of `clip`, which was opened from `source`."""
        target = (self._rgb_targets if clip.probes[0].is_rgb else self._targets)[source]
        fingerprint = self._compute_fingerprint(source)
        assert clip.length
        if clip.length == 1:
            return [PlannedOutput(target, fingerprint)]
        return [
            PlannedOutput(append_frame_number(target, index), fingerprint.derive_for_frame(index))
            for index in range(clip.length)
        ]

    def claim_path(self, source: Path, output: PlannedOutput) -> OutputClaim:
        return self._registry.claim_path(source, *output)

    def _compute_fingerprint(self, source: Path) -> Fingerprint:
        return Fingerprint(self._hash_file(source), self._settings_digest)
